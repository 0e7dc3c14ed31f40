"""Operations of the vector engine. Copies and simple arithmetic can also run on other engines."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from trntune.tracer.isa import constants
from trntune.tracer.isa.constants import (
    FLOAT32_MIN,
    GPSIMD,
    SCALAR,
    VECTOR,
    alu,
    engine_name,
    reduction,
    scalar_step,
)
from trntune.tracer.isa.rules import (
    require,
    require_alike,
    require_in,
    require_on_chip,
    require_rows,
)
from trntune.tracer.recording.instruction import Instruction, instruction
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values.layout import SBUF
from trntune.tracer.values.tile import Tile

_RESET_REDUCE = constants.reduce_cmd.reset_reduce
_LOAD_REDUCE = constants.reduce_cmd.load_reduce


@instruction
def tensor_copy(dst: Tile, src: Tile, engine: Any = 0) -> Instruction:
    """TensorCopy; with a run-time index, TensorCopyDynamicSrc or -Dst."""
    require_alike(dst=dst, src=src)
    dynamic = "DynamicSrc" if src.is_indirect() else "DynamicDst" if dst.is_indirect() else ""
    chosen = engine_name(engine, VECTOR, SCALAR, GPSIMD)
    return Instruction("TensorCopy" + dynamic, [dst], [src], engine=chosen)


tensor_copy_dynamic_src = tensor_copy_dynamic_dst = tensor_copy  # before NKI 0.4


@instruction
def memset(dst: Tile, value: Any, engine: Any = 0) -> Instruction:
    """Memset."""
    require_on_chip(dst=dst)
    require(not isinstance(value, Tile), "the value of memset must be a number")
    return Instruction("Memset", [dst], [value], engine=engine_name(engine, VECTOR, GPSIMD))


@instruction
def tensor_copy_predicated(
    dst: Tile, src: Any, predicate: Tile, reverse_pred: bool = False
) -> Instruction:
    """CopyPredicated."""
    require_alike(dst=dst, predicate=predicate, **({"src": src} if isinstance(src, Tile) else {}))
    return Instruction(
        "CopyPredicated", [dst], [src, predicate], reverse_predicate=bool(reverse_pred)
    )


@instruction
def tensor_tensor(dst: Tile, data1: Tile, data2: Tile, op: Any, engine: Any = 0) -> Instruction:
    """TensorTensor."""
    operands = (dst, data1, data2)
    require_alike(dst=dst, data1=data1, data2=data2)
    name = alu(op) or ""
    if recorder().legacy:
        has_integer_form = name in ("add", "subtract", "mult")
    else:
        has_integer_form = "bitwise" not in name and "shift" not in name
    exact = has_integer_form and all(
        tile.buffer is SBUF and tile.dtype.name in ("int32", "uint32") for tile in operands
    )
    if not engine and (exact or alu(op) == "pow"):
        engine = constants.engine.gpsimd
    chosen = engine_name(engine, VECTOR, GPSIMD)
    return Instruction("TensorTensor", [dst], [data1, data2], op0=alu(op), engine=chosen)


@instruction
def tensor_scalar(
    dst: Tile,
    data: Tile,
    op0: Any,
    operand0: Any = None,
    reverse0: bool = False,
    op1: Any = None,
    operand1: Any = None,
    reverse1: bool = False,
    engine: Any = 0,
) -> Instruction:
    """TensorScalarPtr."""
    require_alike(dst=dst, data=data)
    require_rows(data, 1, operand0=operand0, operand1=operand1)
    op0, operand0, reverse0 = scalar_step(op0, operand0, reverse0)
    op1, operand1, reverse1 = scalar_step(op1, operand1, reverse1)
    return Instruction(
        "TensorScalarPtr",
        [dst],
        [data, operand0, None if op1 is None else operand1],
        op0=op0,
        op1=op1,
        reverse0=reverse0,
        reverse1=reverse1,
        engine=engine_name(engine, VECTOR, SCALAR, GPSIMD),
    )


@instruction
def scalar_tensor_tensor(
    dst: Tile,
    data: Tile,
    op0: Any,
    operand0: Any,
    op1: Any,
    operand1: Tile,
    reverse0: bool = False,
    reverse1: bool = False,
) -> Instruction:
    """TensorScalarPtr."""
    require_alike(dst=dst, data=data, operand1=operand1)
    require_rows(data, 1, operand0=operand0)
    return Instruction(
        "TensorScalarPtr",
        [dst],
        [data, operand0, operand1],
        op0=alu(op0),
        op1=alu(op1),
        reverse0=bool(reverse0),
        reverse1=bool(reverse1),
        is_scalar_tensor_tensor=True,
        engine=VECTOR,
    )


@instruction
def tensor_tensor_scan(
    dst: Tile,
    data0: Tile,
    data1: Tile,
    initial: Any,
    op0: Any,
    op1: Any,
    reverse0: bool = False,
    reverse1: bool = False,
) -> Instruction:
    """TensorScalarPtr."""
    require_alike(dst=dst, data0=data0, data1=data1)
    require_rows(data0, 1, initial=initial)
    return Instruction(
        "TensorScalarPtr",
        [dst],
        [data0, initial, data1],
        op0=alu(op0),
        op1=alu(op1),
        reverse0=bool(reverse0),
        reverse1=bool(reverse1),
        is_tensor_tensor_scan=True,
        engine=VECTOR,
    )


@instruction
def tensor_scalar_reduce(
    dst: Tile,
    data: Tile,
    op0: Any,
    operand0: Any,
    reduce_op: Any,
    reduce_res: Tile | None = None,
    reverse0: bool = False,
    reduce_cmd: Any = _RESET_REDUCE,
    reduce_init: Any = None,
    reduce_res_negate: bool = False,
) -> Instruction:
    """TensorScalarPtr."""
    require_alike(dst=dst, data=data)
    require_rows(data, 1, operand0=operand0, reduce_res=reduce_res, reduce_init=reduce_init)
    require(
        (reduce_cmd == _LOAD_REDUCE) == (reduce_init is not None),
        "reduce_init goes with load_reduce",
    )
    op0, operand0, reverse0 = scalar_step(op0, operand0, reverse0)
    return Instruction(
        "TensorScalarPtr",
        [dst, reduce_res],
        [data, operand0, reduce_init],
        op0=op0,
        reverse0=reverse0,
        negate=bool(reduce_res_negate),
        engine=VECTOR,
        **reduction(reduce_cmd, reduce_op, reduce_res),
    )


@instruction
def tensor_scalar_cumulative(
    dst: Tile,
    src: Tile,
    op0: Any,
    op1: Any,
    imm0: Any,
    imm1: Any = None,
    reduce_cmd: Any = _RESET_REDUCE,
) -> Instruction:
    """TensorScalarCache."""
    require_alike(dst=dst, src=src)
    require_rows(src, 1, imm0=imm0, imm1=imm1)
    inputs = [src, imm0, imm1 if reduce_cmd == _LOAD_REDUCE else None]
    return Instruction(
        "TensorScalarCache", [dst], inputs, op0=alu(op0), **reduction(reduce_cmd, op1, dst)
    )


def reduced_axes(data: Tile, axis: Any) -> list[int]:
    listed = axis if isinstance(axis, Sequence) else [axis]
    require(all(-data.ndim <= one < data.ndim for one in listed), f"{data!r} has no axis {axis}")
    axes = sorted({one % data.ndim for one in listed})
    require(
        axes and axes[0] > 0,
        "the partition axis cannot be reduced here: see tensor_partition_reduce",
    )
    return axes


@instruction
def tensor_reduce(
    dst: Tile, op: Any, data: Tile, axis: Any, negate: bool = False, keepdims: bool = False
) -> Instruction:
    """TensorReduce."""
    require_on_chip(dst=dst, data=data)
    axes = reduced_axes(data, axis)
    require(len(axes) <= 4, "at most four axes can be reduced")
    if axes == [1] and not recorder().legacy and dst.free_size * data.shape[1] != data.free_size:
        axes = [data.ndim - 1]  # NKI 0.2 called the last axis 1
    kept = [dim for dim in range(data.ndim) if dim not in axes]
    require_rows(data, prod(data.shape[dim] for dim in kept[1:]), dst=dst)
    return Instruction(
        "TensorReduce",
        [dst],
        [data.permute(kept + axes)],
        op0=alu(op),
        axis="XYZW"[: len(axes)],
        negate=bool(negate),
        engine=VECTOR,
    )


@instruction
def reciprocal(dst: Tile, data: Tile) -> Instruction:
    """Reciprocal."""
    require_alike(dst=dst, data=data)
    return Instruction("Reciprocal", [dst], [data])


@instruction
def exponential(
    dst: Tile,
    src: Tile,
    max_value: Any = 0.0,
    reduce_res: Tile | None = None,
    reduce_cmd: Any = 0,
    reduce_init: Any = 0.0,
) -> Instruction:
    """Exponential."""
    require_alike(dst=dst, src=src)
    require_rows(src, 1, max_value=max_value, reduce_res=reduce_res, reduce_init=reduce_init)
    inputs = [src, max_value, reduce_init if reduce_cmd == _LOAD_REDUCE else None]
    return Instruction(
        "Exponential", [dst, reduce_res], inputs, **reduction(reduce_cmd, None, reduce_res)
    )


@instruction
def bn_stats(dst: Tile, data: Tile) -> Instruction:
    """BNStats."""
    require_on_chip(data=data)
    require_rows(data, 6, dst=dst)
    return Instruction("BNStats", [dst], [data])


@instruction
def bn_aggr(dst: Tile, data: Tile) -> Instruction:
    """BNStatsAggregate."""
    require_on_chip(data=data)
    require_rows(data, 2, dst=dst)
    require(data.free_size % 3 == 0, "bn_aggr takes a multiple of 3 elements")
    return Instruction("BNStatsAggregate", [dst], [data])


@instruction
def nc_stream_shuffle(dst: Tile, src: Tile, shuffle_mask: Sequence[int]) -> Instruction:
    """StreamShuffle."""
    require_on_chip(dst=dst, src=src)
    require(
        dst.free_size == src.free_size,
        f"dst {dst.shape} and src {src.shape} differ in free elements",
        "operand_shapes",
    )
    rows = [int(row) for row in shuffle_mask]
    require(
        len(rows) == 32 and all(0 <= row < 32 or row == 255 for row in rows),
        "shuffle_mask must hold 32 numbers, each below 32 or 255",
    )
    return Instruction("StreamShuffle", [dst], [src], list=rows)


@instruction
def select_reduce(
    dst: Tile,
    predicate: Tile,
    on_true: Tile,
    on_false: Any,
    reduce_res: Tile | None = None,
    reduce_cmd: Any = 0,
    reduce_op: Any = "maximum",
    reverse_pred: bool = False,
) -> Instruction:
    """Select."""
    require_alike(dst=dst, predicate=predicate, on_true=on_true)
    require_rows(dst, 1, on_false=on_false, reduce_res=reduce_res)
    return Instruction(
        "Select",
        [dst, reduce_res],
        [predicate, on_true, on_false],
        reverse_predicate=bool(reverse_pred),
        **reduction(reduce_cmd, reduce_op, reduce_res),
    )


@instruction
def range_select(
    dst: Tile,
    on_true_tile: Tile,
    comp_op0: Any,
    comp_op1: Any,
    bound0: Tile,
    bound1: Tile,
    reduce_cmd: Any = _RESET_REDUCE,
    reduce_res: Tile | None = None,
    reduce_op: Any = "maximum",
    range_start: int = 0,
    on_false_value: float = FLOAT32_MIN,
) -> Instruction:
    """RangeSelect."""
    require_alike(dst=dst, on_true_tile=on_true_tile)
    require_rows(dst, 1, bound0=bound0, bound1=bound1, reduce_res=reduce_res)
    return Instruction(
        "RangeSelect",
        [dst, reduce_res],
        [on_true_tile, bound0, bound1, range_start, on_false_value],
        op0=alu(comp_op0),
        op1=alu(comp_op1),
        **reduction(reduce_cmd, reduce_op, reduce_res),
    )


@instruction
def max8(dst: Tile, src: Tile) -> Instruction:
    """Max."""
    require_on_chip(src=src)
    require_rows(src, 8, dst=dst)
    return Instruction("Max", [dst], [src])


@instruction
def nc_find_index8(dst: Tile, data: Tile, vals: Tile) -> Instruction:
    """MaxIndex."""
    require_on_chip(data=data)
    require_rows(data, 8, dst=dst, vals=vals)
    return Instruction("MaxIndex", [dst], [data, vals])


@instruction
def nc_match_replace8(
    dst: Tile, data: Tile, vals: Tile, imm: float, dst_idx: Tile | None = None
) -> Instruction:
    """MatchReplace or MaxIndexAndMatchReplace."""
    require_on_chip(data=data)
    require_alike(dst=dst, data=data)
    require_rows(data, 8, vals=vals, dst_idx=dst_idx)
    opcode = "MatchReplace" if dst_idx is None else "MaxIndexAndMatchReplace"
    return Instruction(opcode, [dst, dst_idx], [data, vals, imm])


@instruction
def quantize_mx(dst: Tile, src: Tile, dst_scale: Tile) -> Instruction:
    """QuantizeMx."""
    require_in([SBUF], dst=dst, src=src, dst_scale=dst_scale)
    require(
        src.itemsize == 2 and dst.itemsize == 4,
        "quantize_mx turns 16-bit floats into an 8-bit _x4 type",
    )
    require(
        (dst.shape[0], dst.free_size * 4) == (src.shape[0], src.free_size),
        f"dst {dst.shape} must have a quarter of the free elements of src {src.shape}",
    )
    return Instruction("QuantizeMx", [dst, dst_scale], [src])
