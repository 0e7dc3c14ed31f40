"""Applies legacy masks to an operation's operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from trntune.errors import KernelError
from trntune.tracer.language import staging
from trntune.tracer.values import indices
from trntune.tracer.values.layout import PSUM
from trntune.tracer.values.tile import AnnotatedTile, Tile


class Cut:
    """What an operation's masks leave of its operands: a range for some dimensions of `shape`."""

    def __init__(self, mask: Any, shape: Sequence[int], operands: Sequence[Any] = ()) -> None:
        annotated = [tile for tile in operands if isinstance(tile, AnnotatedTile)]
        limits = indices.limits([mask, *(tile.mask for tile in annotated)])
        self.shape = tuple(shape)
        self.ranges: dict[int, range] = {}
        self.is_empty = limits is None
        for limit in limits or ():
            self.narrow(self._dimension(limit, annotated), limit)

    def narrow(self, dim: int, limit: indices.Limit) -> None:
        old = self.ranges.get(dim, range(self.shape[dim]))
        self.ranges[dim] = range(max(old.start, limit.start), min(old.stop, limit.stop))
        self.is_empty |= not self.ranges[dim]

    def _dimension(self, limit: indices.Limit, operands: Sequence[AnnotatedTile]) -> int:
        same = [
            t.origins.index(limit.axis.origin) for t in operands if limit.axis.origin in t.origins
        ]
        for dim in (*same, limit.position, limit.position + len(self.shape) - limit.rank):
            if 0 <= dim < len(self.shape) and self.shape[dim] == limit.axis.size:
                return dim
        raise KernelError(
            f"the mask has an axis of {limit.axis.size}, which fits none of {self.shape}"
        )

    def as_mask(self) -> indices.Mask | bool:
        """The same cut by position alone, for the later steps of an operation."""
        grid = indices.GridMaker()[tuple(slice(size) for size in self.shape)]
        mask: indices.Mask | bool = not self.is_empty
        for dim, kept in self.ranges.items():
            mask &= (grid[dim] >= kept.start) & (grid[dim] < kept.stop)
        return mask

    def part(self, tile: Any, dims: Sequence[int | None] | None = None) -> Any:
        """The part to write or read. `dims` says which of ours each of the tile's dimensions is."""
        if not isinstance(tile, Tile):
            return tile
        if dims is None:
            dims = range(tile.ndim if tile.ndim == len(self.shape) else 1)
        shape, offset = list(tile.shape), tile.offset
        for own, dim in enumerate(dims):
            if dim in self.ranges and shape[own] == self.shape[dim]:
                shape[own] = len(self.ranges[dim])
                offset += self.ranges[dim].start * tile.strides[own]
        if tuple(shape) == tile.shape:
            return tile
        trimmed = tile.layout.replace(shape=tuple(shape))
        if isinstance(tile, AnnotatedTile) and tile.index is not None and trimmed.indirection:
            _, step, per_row = trimmed.indirection
            plain = Tile(trimmed.replace(indirection=None), tile.storage, offset)
            return plain.indexed(self.part(tile.index, [0]), step, per_row)
        return Tile(trimmed, tile.storage, offset)

    def written(self, dims: Sequence[int | None] | None) -> Callable[[Tile], Tile | None] | None:
        """Gives the part of a result that gets a value. None if all of it does."""
        if self.is_empty:
            return lambda _: None
        return (lambda tile: self.part(tile, dims)) if self.ranges else None

    def read(self, tile: Any, dims: Sequence[int | None] | None = None) -> Any:
        """The part, in a form that a compute engine can read."""
        part = self.part(tile, dims)
        if not isinstance(part, Tile):
            return part
        if part.layout.on_chip and part.shape[0] > 1 and part.strides[0] == 0:
            return staging.spread(part)
        return part

    def read_sbuf(self, tile: Any, dims: Sequence[int | None] | None = None) -> Any:
        part = self.read(tile, dims)
        return staging.in_sbuf(part) if isinstance(part, Tile) else part

    def read_pair(self, first: Any, second: Any) -> tuple[Any, Any]:
        """Two operands of which only one may be in PSUM."""
        first = self.read(first)
        in_psum = isinstance(first, Tile) and first.buffer is PSUM
        return first, self.read_sbuf(second) if in_psum else self.read(second)
