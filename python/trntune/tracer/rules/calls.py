"""The arguments of the current API's operations, where an instruction does not show them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any

from trntune.tracer.isa import constants
from trntune.tracer.isa.constants import dge_mode, engine, name_of
from trntune.tracer.recording.allocation import par_dim
from trntune.tracer.recording.evidence import Call
from trntune.tracer.recording.settings import Chip
from trntune.tracer.values import dtypes
from trntune.tracer.values.layout import PARTITIONS, PSUM
from trntune.tracer.values.tile import Tile

Findings = Iterator[tuple[str, str]]  # a rule, and what is wrong

_ENUMERATED = ("engine", "dge_mode", "oob_mode", "reduce_cmd", "dma_engine")
_DATED_PARAMETERS = {
    "mask": "legacy_form",
    "dst_rmw_op": "removed_in_0_3",
    "use_gpsimd_dma": "removed_in_0_3",
    "dma_copy.unique_indices": "removed_in_0_3",
    "register_move.imm": "removed_in_0_3",
    "accumulate": "added_in_0_3",
    "priority": "added_in_0_4",
    "tensor_scalar_reduce.reduce_init": "added_in_0_4",
    "reduce_res_negate": "added_in_0_6",
}
_DATED_OPERATIONS = {
    "activate2": "added_in_0_4",
    "abs_max": "added_in_0_4",
    "abs_min": "added_in_0_4",
    "topk": "added_in_0_6",
    "all_gather_v": "added_in_0_6",
}
_EARLY_LANGUAGE = ("zeros", "shared_identity_matrix", "device_print", "_copy_all")
_UNARY_OPERATORS = ("abs", "square", "relu", "rsqrt", "reciprocal", "invert", "bypass")
_TRANSPOSE_ROWS = 16
_GPSIMD_DMA_ELEMENTS = 256


class Arguments(dict[str, Any]):
    """Those that a call gave, by the names of their parameters."""

    def __init__(self, call: Call, chip: Chip) -> None:
        super().__init__(zip(inspect.signature(call.function).parameters, call.args, strict=False))
        self.update(call.kwargs)
        self.chip = chip
        self.result = call.result
        self.operation: str = call.function.__name__
        self.layer, self.module = call.function.__module__.split(".")[2:4]

    def __missing__(self, name: str) -> None:
        return None


def allocation(given: Arguments) -> Findings:
    """For both generations."""
    shape, tile = given["shape"], given.result
    if not isinstance(tile, Tile):
        return
    if not tile.layout.on_chip and given.operation != "ndarray":
        yield "filled_hbm_tensor", f"nl.{given.operation} cannot make a tensor in HBM"
    if tile.layout.on_chip and not (isinstance(shape, Sequence) and len(shape) > 1):
        yield "tile_rank", f"a tile cannot have the shape {shape}"


def _allocation(given: Arguments) -> Findings:
    yield from allocation(given)
    if isinstance(given["buffer"], str):
        yield "string_for_buffer", f"buffer is the string {given['buffer']!r}"
    if isinstance(given["shape"], Sequence) and par_dim in map(type, given["shape"]):
        yield "legacy_form", "there is no nl.par_dim"


def _dma_copy(given: Arguments) -> Findings:
    is_hardware = given["dge_mode"] == dge_mode.hwdge
    if given["engine"] and not (is_hardware and given["engine"] in (engine.sync, engine.scalar)):
        yield "dma_engine", f"this DMA cannot be given the {engine(given['engine']).name} engine"
    indirections = (given[name].layout.indirection for name in ("dst", "src"))
    if any(indirection and indirection.per_row for indirection in indirections):
        if is_hardware:
            yield "hardware_descriptors", "with hwdge a DMA cannot follow a vector of indices"
        elif given["dge_mode"] == dge_mode.none:
            yield "runtime_address", "with dge_mode.none a DMA cannot follow a vector of indices"


def _hardware_transpose(src: Tile) -> Findings:
    rows, columns = src.shape[0], src.shape[-1]
    whole = rows * src.shape[-2] if src.ndim > 2 else rows
    detail = f"with hwdge a DMA cannot transpose {src!r}"
    if (
        src.itemsize != 2
        or columns > PARTITIONS
        or _TRANSPOSE_ROWS % rows
        or whole % _TRANSPOSE_ROWS
    ):
        yield "hardware_transpose", detail
    elif (rows, columns) != (_TRANSPOSE_ROWS, PARTITIONS):
        yield "hardware_transpose_whole", detail


def _dma_transpose(given: Arguments) -> Findings:
    dst, src, mode = given["dst"], given["src"], given["dge_mode"]
    wanted = (src.shape[-1], *src.shape[1:-1], src.shape[0])
    if dst.shape != wanted:
        yield "dma_transpose_shape", f"dst must have the shape {wanted}, not {dst.shape}"
    indices = src.layout.indirection
    if not (indices and indices.per_row):
        if mode == dge_mode.swdge:
            yield "dma_transpose_mode", "a direct transpose cannot take swdge"
        elif mode == dge_mode.hwdge:
            yield from _hardware_transpose(src)
        return
    if mode in (dge_mode.hwdge, dge_mode.none):
        yield "dma_transpose_mode", f"an indirect transpose cannot take {dge_mode(mode).name}"
    index_type = src.index.dtype
    if src.itemsize != 2 or src.shape[0] % _TRANSPOSE_ROWS or index_type is not dtypes.UINT32:
        yield "indirect_transpose", f"a DMA cannot gather and transpose {src!r} by {index_type}"
    elif len(src.index) % _TRANSPOSE_ROWS or (
        src.index.free_size > 1 and len(src.index) < PARTITIONS
    ):
        yield "indirect_transpose", f"the indices cannot have the shape {src.index.shape}"


def _dma_compute(given: Arguments) -> Findings:
    if isinstance(given["reduce_op"], list | tuple):
        yield "removed_in_0_3", "the scales of dma_compute now follow reduce_op"
    is_indirect = any(tile.is_indirect() for tile in (given["dst"], *given["srcs"]))
    if is_indirect and (len(given["srcs"]) != 2 or not given.get("unique_indices", True)):
        yield "repeated_indices", "this dma_compute cannot follow a vector of indices"


def _memset(given: Arguments) -> Findings:
    dtype, value = given["dst"].dtype, given["value"]
    if isinstance(value, float) and value and not dtype.is_float and "_x4" not in dtype.name:
        yield "memset_float", f"memset cannot fill {dtype} with the float {value}"


def _tensor_scalar(given: Arguments) -> Findings:
    for name in map(name_of, (given["op0"], given["op1"])):
        if name == "relu":
            yield "newer_operator", f"{given.chip.name} has no operator relu"
        elif name in ("power", "divide"):  # BIR would pass x ** 2 for square, 1 / x for reciprocal
            yield "missing_operator", f"this instruction has no operator {name}"
    for step in "01":
        name, operand = name_of(given[f"op{step}"]), given[f"operand{step}"]
        if name in _UNARY_OPERATORS:
            if isinstance(operand, Tile) or operand not in (None, 0):
                yield "operator_operand", f"{name} is unary, and has an operand"
        elif given[f"op{step}"] is not None and operand is None:
            yield "operator_operand", f"{name} has no operand{step}"


def _activation(given: Arguments) -> Findings:
    if given["reduce_op"] is not None and name_of(given["reduce_op"]) != "add":
        yield "reduction_operator", f"activation cannot reduce by {name_of(given['reduce_op'])}"
    if given["bias"] is not None and not isinstance(given["bias"], Tile):
        yield "immediate_bias", f"on {given.chip.name} a bias cannot be a number"


def _reduction(given: Arguments) -> Findings:
    data, axis = given["data"], given["axis"]
    axes = sorted({one % data.ndim for one in (axis if isinstance(axis, Sequence) else [axis])})
    if any(size > 1 for dim, size in enumerate(data.shape) if dim > axes[0] and dim not in axes):
        yield "reduction_axes", f"axis {axis} is not the last of {data!r}"


def _sendrecv(given: Arguments) -> Findings:
    size = given["src"].free_size
    if given["dma_engine"] == constants.dma_engine.gpsimd_dma and size > _GPSIMD_DMA_ELEMENTS:
        yield "gpsimd_dma_size", f"GpSimd cannot send {size} elements in a partition"


def _division(given: Arguments) -> Findings:
    if given.operation != "power" or not isinstance(given["y"], Tile):
        yield "language_division", f"the chip has no instruction for this nl.{given.operation}"


def _matmul(given: Arguments) -> Findings:
    dtype = given["x"].dtype
    if not given["transpose_x"]:
        yield "language_matmul", "nl.matmul fails without transpose_x=True"
    elif dtype.itemsize != 4 and not (dtype is dtypes.BFLOAT16 and given.chip.generation >= 4):
        yield "language_matmul", f"nl.matmul would write {dtype}, which the tensor engine cannot"


def _store(given: Arguments) -> Findings:
    if getattr(given["value"], "buffer", None) is PSUM and not given["dst"].layout.on_chip:
        yield "language_store", "a DMA cannot read this tile, which is in PSUM"


def _copy(given: Arguments) -> Findings:
    if given["x"].buffer is PSUM:
        yield "language_copy", "in this release nl.copy cannot read this tile, which is in PSUM"


def _rsqrt(given: Arguments) -> Findings:
    if given["x"].buffer is PSUM:
        yield "language_rsqrt", "nl.rsqrt runs on GpSimd, which cannot reach PSUM"


def _random_seed(given: Arguments) -> Findings:
    if not isinstance(given["seed"], Tile):
        yield "language_seed", "nl.random_seed cannot take a number"


_JUDGES: dict[str, Callable[[Arguments], Findings]] = {
    **dict.fromkeys(("ndarray", "zeros", "ones", "full"), _allocation),
    **dict.fromkeys(("tensor_scalar", "tensor_scalar_reduce"), _tensor_scalar),
    **dict.fromkeys(("activation", "activation_reduce"), _activation),
    **dict.fromkeys(("divide", "mod", "fmod", "power"), _division),
    **dict.fromkeys(("store", "_copy_all"), _store),
    "dma_copy": _dma_copy,
    "dma_transpose": _dma_transpose,
    "dma_compute": _dma_compute,
    "memset": _memset,
    "tensor_reduce": _reduction,
    "sendrecv": _sendrecv,
    "copy": _copy,
    "matmul": _matmul,
    "rsqrt": _rsqrt,
    "random_seed": _random_seed,
}


def _releases(given: Arguments) -> Findings:
    operation = given.operation
    if operation in _DATED_OPERATIONS:
        yield _DATED_OPERATIONS[operation], f"this release has no `{operation}`"
    if given.layer == "language" and operation not in _EARLY_LANGUAGE:
        yield "added_in_0_3", f"this release cannot call nl.{operation}"
    x, y = given["x"], given["y"]
    if operation != "matmul" and isinstance(x, Tile) and isinstance(y, Tile) and x.shape != y.shape:
        yield (
            "language_broadcast",
            f"in this release {operation} cannot join {x.shape} and {y.shape}",
        )
    for name in given:
        rule = _DATED_PARAMETERS.get(f"{operation}.{name}") or _DATED_PARAMETERS.get(name)
        if rule:
            yield rule, f"in this release {operation} takes no `{name}`"
    if given.layer == "isa" and "dtype" in given:
        yield "removed_in_0_3", f"in this release {operation} takes no `dtype`"


def judge_call(given: Arguments) -> Findings:
    yield from _releases(given)
    for name in _ENUMERATED:
        if isinstance(given[name], int) and not isinstance(given[name], Enum):
            yield "integer_for_enum", f"{name} is the integer {given[name]}"
    if given["priority"] is not None:
        yield "dma_priority", f"{given.chip.name} has no priorities"
    if given.operation in _JUDGES:
        yield from _JUDGES[given.operation](given)
