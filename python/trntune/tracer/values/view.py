"""A part of a tensor: its storage, where in that it starts, and how it lies there."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from trntune.tracer.values import dtypes
from trntune.tracer.values.layout import Layout, MemoryRegion, row_major
from trntune.tracer.values.place import Place


class Storage:
    """A tensor of the program. `number` is its number in the builder."""

    placed_blocks: Sequence[Storage] = ()  # by hand, so each is a tensor of its own
    name = ""
    declared_at: Place | None = None  # of a tensor in a core's own HBM

    def __init__(self, number: Any) -> None:
        self.number = number


class View:
    __slots__ = ("layout", "offset", "storage")

    def __init__(self, layout: Layout, storage: Storage, offset: Any) -> None:
        self.layout = layout
        self.storage = storage
        self.offset = offset

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)} in {self.buffer}"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.sizes

    @property
    def strides(self) -> tuple[int, ...]:
        return self.layout.strides

    @property
    def dtype(self) -> dtypes.DType:
        return self.layout.dtype

    @property
    def buffer(self) -> MemoryRegion:
        return self.layout.memory

    @property
    def name(self) -> str:
        return self.storage.name

    @property
    def ndim(self) -> int:
        return len(self.layout.shape)

    @property
    def size(self) -> int:
        return self.layout.size

    @property
    def itemsize(self) -> int:
        return self.layout.dtype.itemsize

    @property
    def free_size(self) -> int:
        """Elements in each partition."""
        return self.layout.size // self.layout.shape[0]

    def __len__(self) -> int:
        return self.layout.shape[0]

    def is_contiguous(self) -> bool:
        first = int(self.layout.on_chip)
        rows = zip(self.shape, self.strides, row_major(self.shape), strict=True)
        return all(size == 1 or stride == dense for size, stride, dense in list(rows)[first:])

    def is_indirect(self) -> bool:
        return self.layout.indirection is not None

    def get_pattern(self) -> list[list[int]]:
        return [[stride, size] for stride, size in zip(self.strides, self.shape, strict=True)]
