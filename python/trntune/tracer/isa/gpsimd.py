"""Operations of the GpSimd engine."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from math import prod
from typing import Any

from trntune.tracer.isa.constants import GPSIMD, alu
from trntune.tracer.isa.rules import require, require_alike, require_in, require_rows
from trntune.tracer.recording.instruction import Instruction, NkiInstruction, instruction
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values.layout import SBUF
from trntune.tracer.values.tile import Tile

CORE_PARTITIONS = 16  # those that one of the engine's eight cores reaches


def _counting(
    dst: Tile, pattern: Sequence[Sequence[int]], channel_multiplier: int
) -> dict[str, Any]:
    count = prod(pair[1] for pair in pattern)
    require(len(pattern) <= 4, "a pattern has at most four [step, count] pairs")
    require(
        count == dst.free_size,
        f"the pattern has {count} elements, and dst has {dst.free_size} in a partition",
    )
    return {
        "list": [int(number) for pair in pattern for number in pair],
        "channel_multiplier": int(channel_multiplier),
    }


@instruction
def iota(
    dst: Tile, pattern: Sequence[Sequence[int]], offset: int = 0, channel_multiplier: int = 0
) -> Instruction:
    """Iota."""
    require_in([SBUF], dst=dst)
    return Instruction("Iota", [dst], [offset], **_counting(dst, pattern, channel_multiplier))


@instruction
def _affine_select(
    dst: Tile,
    pattern: Sequence[Sequence[int]],
    channel_multiplier: int,
    on_true_tile: Tile,
    on_false_value: float,
    cmp_op: Any = "equal",
    offset: int = 0,
) -> Instruction:
    require_in([SBUF], dst=dst, on_true_tile=on_true_tile)
    require_alike(dst=dst, on_true_tile=on_true_tile)
    return Instruction(
        "TensorScalarAffineSelect",
        [dst],
        [on_true_tile, offset, on_false_value],
        op0=alu(cmp_op),
        **_counting(dst, pattern, channel_multiplier),
    )


@functools.wraps(_affine_select, assigned=["__module__"])
def affine_select(*args: Any, **kwargs: Any) -> NkiInstruction:
    """TensorScalarAffineSelect."""
    if len(args) > 2 and ("channel_multiplier" in kwargs or any(type(x) is int for x in args[3:4])):
        args, kwargs = (*args[:2], *args[3:]), {**kwargs, "offset": args[2]}  # NKI 0.2's order
        recorder().note(
            "removed_in_0_3", "the offset of affine_select is no longer its third argument"
        )
    return _affine_select(*args, **kwargs)


@instruction
def tensor_partition_reduce(dst: Tile, op: Any, data: Tile) -> Instruction:
    """TensorReduce across partitions."""
    require_in([SBUF], dst=dst, data=data)
    require(
        dst.size == data.free_size,
        f"dst must have the shape {(1, data.free_size)}, not {dst.shape}",
        "operand_shapes",
    )
    return Instruction("TensorReduce", [dst], [data], op0=alu(op), axis="C", engine=GPSIMD)


@instruction
def nc_n_gather(dst: Tile, data: Tile, indices: Tile) -> Instruction:
    """Gather."""
    require_in([SBUF], dst=dst, data=data, indices=indices)
    require_alike(dst=dst, indices=indices)
    require_rows(dst, data.free_size, data=data)
    return Instruction("Gather", [dst], [data, indices])


@instruction
def local_gather(
    dst: Tile,
    src_buffer: Tile,
    index: Tile,
    num_elem_per_idx: int = 1,
    num_valid_indices: int | None = None,
) -> Instruction:
    """IndirectCopy."""
    require_in([SBUF], dst=dst, src_buffer=src_buffer, index=index)
    require(
        src_buffer.shape[0] == index.shape[0] and index.shape[0] % CORE_PARTITIONS == 0,
        "src_buffer and index must have the same partitions, a multiple of 16",
    )
    require(
        num_elem_per_idx in (1, 2, 4, 8, 16, 32), "num_elem_per_idx must be a power of two up to 32"
    )
    valid = num_valid_indices or index.free_size * CORE_PARTITIONS
    require_rows(index, valid * num_elem_per_idx, dst=dst)
    return Instruction("IndirectCopy", [dst], [src_buffer, index], number=int(num_elem_per_idx))


@instruction
def sequence_bounds(dst: Tile, segment_ids: Tile) -> Instruction:
    """GetSequenceBounds."""
    require_in([SBUF], dst=dst, segment_ids=segment_ids)
    require_rows(segment_ids, 2 * segment_ids.free_size, dst=dst)
    return Instruction("GetSequenceBounds", [dst], [segment_ids], engine=GPSIMD)


@instruction
def nonzero_with_count(
    dst: Tile, src: Tile, index_offset: int = 0, padding_val: int = -1
) -> Instruction:
    """NonzeroWithCount."""
    require_in([SBUF], dst=dst, src=src)
    require_rows(src, src.free_size + 1, dst=dst)
    return Instruction("NonzeroWithCount", [dst], [src, index_offset, padding_val])


@instruction
def topk(val_dst: Tile, idx_dst: Tile, src: Tile, n: int) -> Instruction:
    """TopK."""
    require_in([SBUF], val_dst=val_dst, idx_dst=idx_dst, src=src)
    require_alike(val_dst=val_dst, idx_dst=idx_dst)
    require_rows(val_dst, src.free_size, src=src)
    require(
        src.dtype == val_dst.dtype == "bfloat16" and idx_dst.dtype == "uint32",
        "topk takes bfloat16, and gives bfloat16 values and uint32 indices",
    )
    require(len(src) % CORE_PARTITIONS == 0, "topk takes a multiple of 16 partitions")
    least, most = max(8, val_dst.free_size), min(65535, CORE_PARTITIONS * src.free_size)
    require(least <= n <= most, f"n must be from {least} to {most} for these tiles, not {n}")
    return Instruction("TopK", [val_dst, idx_dst], [src], number=int(n))
