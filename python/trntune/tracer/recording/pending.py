"""An operation that returns its result is held back until the next one.

If its result is assigned first, as in `tile[...] = nl.exp(x)` or `psum += nl.matmul(a, b)`, it
writes there and needs no tile of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from trntune.tracer.values.layout import MemoryRegion
from trntune.tracer.values.tile import Tile

Emit = Callable[[Tile], object]
Way = Literal["emit", "assigned", "accumulate"]


class Writer(NamedTuple):
    """The ways in which an operation can write its result to a tile."""

    emit: Emit
    memories: Sequence[MemoryRegion]
    rounds: bool  # the kernel asked for the result's type, so a wider tile would change the values
    assigned: Emit | None = None  # where writing to the kernel's own tile differs from `emit`
    accumulate: Emit | None = None  # of a matmul: adds to the tile
    any_dtype: bool = True  # it converts as it writes
    part: Callable[[Tile], Tile | None] | None = None  # under a mask: what it writes of a tile


class Pending:
    __slots__ = ("result", "site", "writer")

    def __init__(self, result: Tile, site: int, writer: Writer) -> None:
        self.result = result
        self.site = site
        self.writer = writer

    def write(self, way: Way, dst: Tile) -> None:
        getattr(self.writer, way)(dst)

    def can_write(self, dst: Tile) -> bool:
        writer, wanted, given = self.writer, self.result.layout, dst.layout
        return (
            given.memory in writer.memories
            and (given.shape[0], given.size) == (wanted.shape[0], wanted.size)
            and (writer.any_dtype or given.dtype is wanted.dtype)
            and not (writer.rounds and given.dtype.itemsize > wanted.dtype.itemsize)
            and not (given.indirection or given.blocks or dst.storage is self.result.storage)
        )
