"""Python's operators on tiles: `a + b`, `tile[...] = value` and `tile += value`."""

from __future__ import annotations

from typing import Any

from trntune.tracer.isa import dma, vector
from trntune.tracer.isa.rules import require
from trntune.tracer.language import creation, elementwise, movement
from trntune.tracer.language.cut import Cut
from trntune.tracer.recording.compound import compound
from trntune.tracer.recording.pending import Pending
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values.layout import PSUM
from trntune.tracer.values.symbols import Symbol
from trntune.tracer.values.tile import Tile


def named(name: str) -> elementwise.Operation:
    operation: elementwise.Operation = getattr(elementwise, name)
    return operation


def _pending_for(dst: Tile, value: Any) -> Pending | None:
    """The operation whose result is `value`, if it can still write that straight to `dst`."""
    active = recorder()
    pending = active.pending
    if pending is None or pending.result is not value or not pending.can_write(dst):
        return None
    return None if active.sources.places[pending.site] in active.deoptimized else pending


def _is_same(dst: Tile, value: Any) -> bool:
    return (
        isinstance(value, Tile)
        and dst.storage is value.storage
        and dst.layout is value.layout
        and dst.offset == value.offset
    )


def note_shared_destination(dst: Tile) -> None:
    """Whether every iteration of a legacy `affine_range` writes these same elements."""
    active, number = dst.layout.context, dst.storage.number
    if not active.legacy or type(number) is not int or dst.is_indirect():
        return
    moving = dst.offset.loops() if isinstance(dst.offset, Symbol) else set()
    tracing = recorder()
    for loop in tracing.loops:
        if loop not in moving and number <= tracing.evidence.parallel_loops.get(loop, 0):
            tracing.note(
                "output_dependency", "every iteration of an affine_range writes these elements"
            )


def assign(dst: Tile, value: Any) -> None:
    if not _is_same(dst, value):  # as it is in the second half of `tile[...] += x`
        note_shared_destination(dst)
        _assign(dst, value)


def _assign(dst: Tile, value: Any) -> None:
    pending = _pending_for(dst, value)
    if pending is not None:
        recorder().redirect_pending("assigned" if pending.writer.assigned else "emit", dst)
    else:
        _copy(dst, value)


def _copy(dst: Tile, value: Any) -> None:
    """A masked operation leaves the rest of `dst` alone, also if it cannot write there itself."""
    pending = recorder().pending
    part = pending.writer.part if pending is not None and pending.result is value else None
    if part is None or dst.shape != value.shape:
        _copy_all(dst, value)
    elif (written := part(dst)) is not None:
        _copy_all(written, part(value))


@compound
def _copy_all(dst: Tile, value: Any) -> None:
    if not isinstance(value, Tile):
        creation.fill(dst, value)
    elif not dst.layout.on_chip:
        movement.store(dst, value)
    elif not value.layout.on_chip:
        dma.dma_copy(dst, value)
    else:
        require(not dst.layout.blocks, f"{dst!r} is several tiles", "block_dimension")
        fits = (value.shape[0], value.size) == (dst.shape[0], dst.size)
        cut = Cut(None, dst.shape, [dst])
        if not cut.is_empty:
            vector.tensor_copy(
                cut.part(dst), cut.read(value if fits else value.broadcast_to(dst.shape))
            )


def update(dst: Tile, operation: str, value: Any) -> None:
    active, pending = recorder(), _pending_for(dst, value)
    if not active.legacy:
        active.note("tile_operator", f"a tile has no operator for {operation}")
    if operation == "add" and dst.buffer is PSUM and pending and pending.writer.accumulate:
        active.redirect_pending("accumulate", dst)
    else:
        if dst.buffer is PSUM:
            active.note(
                "psum_update", "this update of PSUM is no matmul's, and has given wrong values"
            )
        _assign(dst, named(operation)(dst, value))
