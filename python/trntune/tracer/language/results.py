"""Helpers for operations that return their result, which `pending` holds back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from trntune.tracer.isa.rules import require
from trntune.tracer.language.cut import Cut
from trntune.tracer.recording.pending import Pending, Writer
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values import dtypes, layout
from trntune.tracer.values.layout import PSUM, SBUF, MemoryRegion
from trntune.tracer.values.tile import Tile
from trntune.tracer.values.view import Storage


def produce(
    shape: Sequence[int],
    dtype: Any,
    natural: dtypes.DType,
    emit: Callable[[Tile], object],
    memories: Sequence[MemoryRegion] = (SBUF, PSUM),
    **extras: Any,
) -> Tile:
    """The result that `emit` will write. It is of type `dtype`, or else `natural`."""
    active = recorder()
    active.flush()
    whole = layout.whole(active, memories[0], dtypes.resolve(dtype, natural), tuple(shape))
    result = Tile(whole, Storage(None), 0)
    if isinstance(emit, masked):
        extras["part"] = emit.cut.written(emit.dims)
    writer = Writer(emit, memories, dtype is not None, **extras)
    active.pending = Pending(result, active.here(), writer)
    return result


class masked:
    """`emit` on what the cut leaves of its destination, if it leaves anything."""

    def __init__(
        self,
        emit: Callable[[Tile, Cut], object],
        cut: Cut,
        dims: Sequence[int | None] | None = None,
    ) -> None:
        self._emit, self.cut, self.dims = emit, cut, dims

    def __call__(self, dst: Tile) -> object:
        return self.cut.is_empty or self._emit(self.cut.part(dst, self.dims), self.cut)


def like(
    data: Tile,
    dtype: Any,
    mask: Any,
    emit: Callable[[Tile, Cut], object],
    *others: Any,
    natural: dtypes.DType | None = None,
    memories: Sequence[MemoryRegion] = (SBUF, PSUM),
) -> Tile:
    """A result with the shape of `data`."""
    require_tile(data)
    cut = Cut(mask, data.shape, (data, *others))
    return produce(data.shape, dtype, natural or data.dtype, masked(emit, cut), memories)


def by_rows(
    data: Tile,
    free: Sequence[int],
    dtype: Any,
    mask: Any,
    emit: Callable[[Tile, Cut], object],
    **extras: Any,
) -> Tile:
    """A result with the partitions of `data`, and free dimensions of its own."""
    require_tile(data)
    cut = Cut(mask, data.shape, [data])
    return produce((data.shape[0], *free), dtype, data.dtype, masked(emit, cut, [0]), **extras)


def shares_storage(dst: Tile, operand: Any) -> bool:
    """Whether a result that is written in several steps could overwrite the operand."""
    return isinstance(operand, Tile) and operand.storage.number == dst.storage.number


def require_tile(value: Any) -> None:
    require(isinstance(value, Tile), f"expected a tile, not {value!r}")
    require(not value.layout.blocks, f"{value!r} is several tiles", "block_dimension")
    require(
        value.size, getattr(value, "overrun", None) or f"{value!r} has no elements", "out_of_bounds"
    )
