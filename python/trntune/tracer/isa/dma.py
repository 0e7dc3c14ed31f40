"""Transfers by the DMA engines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from trntune.tracer.isa.constants import GPSIMD, SCALAR, alu, dge_mode, engine_name
from trntune.tracer.isa.rules import require
from trntune.tracer.recording.compound import compound
from trntune.tracer.recording.instruction import Instruction, NkiInstruction, instruction
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values.layout import REGISTER, SBUF
from trntune.tracer.values.tile import Tile

_DGE_TYPES = {dge_mode.swdge: "SWDGE", dge_mode.hwdge: "HWDGE", dge_mode.none: "None"}
_TRANSPOSE_AXES = {2: (1, 0), 3: (2, 1, 0), 4: (3, 1, 2, 0)}


def _descriptors(mode: Any, operands: Sequence[Tile]) -> str | None:
    """Who makes the descriptors. Only GpSimd can follow an index for each row."""
    active = recorder()
    chosen = _DGE_TYPES.get(dge_mode(mode or 0))
    indirections = [tile.layout.indirection for tile in operands if tile.layout.indirection]
    if any(indirection.per_row for indirection in indirections):
        return "SWDGE"
    if chosen is None and active.settings.disable_dge and not indirections:
        return "None"
    return chosen


def _transfer(
    dst: Tile, sources: Sequence[Tile], mode: Any, oob_mode: Any, **fields: Any
) -> Instruction:
    for tile in (dst, *sources):
        require(
            isinstance(tile, Tile) and tile.buffer is not REGISTER,
            f"a DMA moves tensors in HBM and SBUF, not {tile!r}",
            "operand_memory",
        )
        require(
            tile.size == dst.size,
            f"cannot copy the shape {tile.shape} to the shape {dst.shape}",
            "operand_shapes",
        )
    opcode = "DMACopy"
    if "dma_mode" not in fields and dst.layout.on_chip != sources[0].layout.on_chip:
        opcode = "Load" if dst.layout.on_chip else "Save"
    dge = _descriptors(mode, (dst, *sources))
    return Instruction(opcode, [dst], sources, dge=dge, skip_out_of_bounds=bool(oob_mode), **fields)


def _sum(dst: Tile, op: Any, oob_mode: Any, *sources: Tile) -> Instruction:
    require(alu(op) == "add", "a DMA can reduce only by nl.add")
    require(1 <= len(sources) <= 16, "dma_compute takes 1 to 16 sources")
    return _transfer(dst, sources, dge_mode.none, oob_mode, dma_mode="CCE", op0="add")


_reduce = instruction(_sum)


@instruction
def dma_copy(
    dst: Tile,
    src: Tile,
    priority: Any = None,
    oob_mode: Any = 0,
    dge_mode: Any = 0,
    engine: Any = 0,
    dst_rmw_op: Any = None,
    unique_indices: bool = True,
) -> Instruction:
    """Load, Save or DMACopy."""
    if dst_rmw_op is not None:  # of NKI 0.2
        return _sum(dst, dst_rmw_op, oob_mode, dst, src)
    return _transfer(
        dst, [src], dge_mode, oob_mode, engine=engine_name(engine, "SP", "DMA", SCALAR, GPSIMD)
    )


@instruction
def dma_transpose(
    dst: Tile,
    src: Tile,
    axes: Any = None,
    priority: Any = None,
    dge_mode: Any = 0,
    oob_mode: Any = 0,
) -> Instruction:
    """DMACopy, transposing."""
    order = _TRANSPOSE_AXES.get(src.ndim, ())
    require(order and tuple(axes or order) == order, f"cannot transpose {src!r} by the axes {axes}")
    require(dst.buffer is SBUF, f"dst must be a tile in SBUF, not {dst!r}")
    require(dst.itemsize == src.itemsize, f"a DMA cannot convert {src.dtype} while it transposes")
    wanted = tuple(src.shape[axis] for axis in order)
    require(
        dst.shape[0] == wanted[0] and dst.size == src.size,
        f"dst must have the shape {wanted}, not {dst.shape}",
        "operand_shapes",
    )
    return _transfer(dst, [src], dge_mode, oob_mode, dma_mode="Transpose")


@compound
def dma_compute(
    dst: Tile,
    srcs: Sequence[Tile],
    reduce_op: Any,
    scales: Any = None,
    unique_indices: bool = True,
    oob_mode: Any = 0,
    name: object = None,
) -> NkiInstruction:
    """DMACopy, adding."""
    if isinstance(reduce_op, list | tuple):  # before NKI 0.3 the scales came first
        reduce_op, scales = scales, reduce_op
    require(all(scale == 1 for scale in scales or ()), "every scale of dma_compute must be 1.0")
    return _reduce(dst, reduce_op, oob_mode, *srcs)
