"""How a view lies in memory, apart from where it starts.

Layouts are interned, so an instruction that was checked once is known again by their identity.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from enum import Enum
from math import prod
from typing import Any, NamedTuple

from trntune.errors import KernelError
from trntune.tracer.values.context import Context
from trntune.tracer.values.dtypes import DType

PARTITIONS = 128
PSUM_BANKS = 8
PSUM_BANK_BYTES = 2048
PSUM_BANK_FLOATS = PSUM_BANK_BYTES // 4
MOST_DIMENSIONS = 8


class MemoryRegion(Enum):
    sbuf = "sbuf"
    psum = "psum"
    private_hbm = "private_hbm"
    shared_hbm = "shared_hbm"
    register = "register"

    __hash__ = object.__hash__

    def __str__(self) -> str:
        return self.value

    @classmethod
    def _missing_(cls, value: object) -> MemoryRegion | None:
        return cls.private_hbm if value == "hbm" else None


SBUF = MemoryRegion.sbuf
PSUM = MemoryRegion.psum
PRIVATE_HBM = MemoryRegion.private_hbm
SHARED_HBM = MemoryRegion.shared_hbm
REGISTER = MemoryRegion.register


class Indirection(NamedTuple):
    """A run-time index, which moves an access by `step` elements for each unit."""

    indices: Layout
    step: int
    per_row: bool


class Sizes(tuple[int, ...]):
    """A tensor's `shape`. It also equals a list, as in AWS's `assert x.shape == [128, 512]`."""

    __slots__ = ()
    __hash__ = tuple.__hash__

    def __eq__(self, other: object) -> bool:
        return tuple.__eq__(self, tuple(other) if type(other) is list else other)

    def __ne__(self, other: object) -> bool:
        return not self == other


class Layout:
    """On chip, `blocks` dimensions that choose a tile come first, then the partition dimension."""

    def __init__(
        self,
        context: Context,
        memory: MemoryRegion,
        dtype: DType,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        extent: tuple[int, int],
        blocks: int,
        indirection: Indirection | None,
    ) -> None:
        self.context = context
        self.memory = memory
        self.dtype = dtype
        self.shape = shape
        self.sizes = Sizes(shape)
        self.strides = strides
        self.extent = extent  # the storage's partitions, and the bytes in each
        self.blocks = blocks
        self.indirection = indirection
        self.size = prod(shape)
        self.on_chip = memory in (SBUF, PSUM)
        self.pitch = extent[1] // dtype.itemsize
        self.views: dict[Hashable, Any] = {}  # what earlier subscripts and reshapes gave

    def replace(self, **changes: Any) -> Layout:
        fields = ("memory", "dtype", "shape", "strides", "extent", "blocks", "indirection")
        return intern(self.context, *(changes.get(name, getattr(self, name)) for name in fields))

    def with_dimensions(
        self, shape: Sequence[int], strides: Sequence[int], **changes: Any
    ) -> Layout:
        return self.replace(shape=tuple(shape), strides=tuple(strides), **changes)

    def pattern(self) -> list[list[int]]:
        """The [step, count] pairs, with as few dimensions as the chip needs to be told."""
        pairs = [[step, count] for step, count in zip(self.strides, self.shape, strict=True)]
        if self.on_chip and self.shape[0] == 1:
            pairs[0][0] = self.pitch
        if len(pairs) > MOST_DIMENSIONS:
            pairs[1:] = [pair for pair in pairs[1:] if pair[1] != 1]
        if len(pairs) > MOST_DIMENSIONS:
            raise KernelError(f"an access of shape {self.shape} has too many dimensions")
        return pairs if len(pairs) > 1 else [*pairs, [1, 1]]


def intern(context: Context, *fields: Any) -> Layout:
    layout: Layout | None = context.layouts.get(fields)
    if layout is None:
        layout = context.layouts[fields] = Layout(context, *fields)
    return layout


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(prod(shape[position + 1 :]) for position in range(len(shape)))


def whole(
    context: Context, memory: MemoryRegion, dtype: DType, shape: tuple[int, ...], blocks: int = 0
) -> Layout:
    """The layout of all of a new tensor."""
    if any(size < 1 for size in shape):
        raise KernelError(f"a tensor cannot have the shape {shape}")
    if memory not in (SBUF, PSUM):
        shape = shape or (1,)
        extent = (1, prod(shape) * dtype.itemsize)
    else:
        shape += (1,) * (blocks + 2 - len(shape))
        extent = (shape[blocks], prod(shape[blocks + 1 :]) * dtype.itemsize)
    return intern(context, memory, dtype, shape, row_major(shape), extent, blocks, None)


def reshaped_strides(
    shape: Sequence[int], strides: Sequence[int], wanted: Sequence[int]
) -> list[int]:
    """Strides that visit the same elements in the same order, in another shape."""
    if prod(shape) != prod(wanted):
        raise KernelError(f"cannot reshape {tuple(shape)} to {tuple(wanted)}")
    runs: list[list[int]] = []  # [count, step] of each evenly spaced run
    for count, step in zip(shape, strides, strict=True):
        if count > 1 and runs and runs[-1][1] == count * step:
            runs[-1] = [runs[-1][0] * count, step]
        elif count > 1:
            runs.append([count, step])
    result: list[int] = []
    step = 1
    for count in reversed(wanted):
        if count == 1:
            result.append(step)
            continue
        left, step = runs.pop()
        if left % count:
            raise KernelError(
                f"cannot reshape {tuple(shape)} to {tuple(wanted)}: the view is not contiguous"
            )
        result.append(step)
        step *= count
        if left > count:
            runs.append([left // count, step])
    return result[::-1]
