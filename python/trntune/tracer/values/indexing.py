"""What `tensor[...]` means: slices, integers, index expressions, masks and run-time indices."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trntune.errors import KernelError, broken
from trntune.tracer.values.indices import (
    UNIT,
    Axis,
    DividedIndex,
    Grid,
    GridOrigin,
    Index,
    RuntimeSlice,
    broadcast,
    refuse_uneven_steps,
)
from trntune.tracer.values.layout import Layout
from trntune.tracer.values.symbols import Integer, Symbol, bounds, integer
from trntune.tracer.values.view import Storage, View


@dataclass
class RuntimeIndex:
    """`tile + nl.arange(...)`, as a subscript."""

    value: View
    rest: Index


@dataclass
class _Selection:
    """The view so far. Index expressions broadcast together into `group`; slices do not."""

    source: View
    offset: Integer
    axes: list[Axis] = field(default_factory=list)
    group: tuple[Axis, ...] = ()
    group_at: int | None = None
    blocks: int = 0
    overrun: str | None = None
    runtime: tuple[View, int] | None = None
    rows: int = 0  # of a run-time index for each row
    quotients: Counter[Hashable] = field(default_factory=Counter)  # in the offset; must cancel

    def check(self, dim: int, low: int, high: int) -> None:
        if low >= 0 and high < self.source.shape[dim]:
            return
        self.overrun = (
            f"index {low if low < 0 else high} is outside dimension {dim} of {self.source!r}"
        )
        if not self.source.layout.context.legacy:
            raise broken("out_of_bounds", self.overrun)

    def take_slice(self, dim: int, item: slice) -> None:
        size, stride = self.source.shape[dim], self.source.strides[dim]
        ends = (item.start, item.stop, item.step)
        start: Integer
        if self.source.layout.context.legacy and not any(type(e) is int and e < 0 for e in ends):
            start, step = integer(0 if item.start is None else item.start), item.step or 1
            stop = size if item.stop is None else integer(item.stop)
            count = len(range(0, stop - start, step))  # a mask may cut what lies past the end
            low, high = bounds(start)
            self.check(dim, low, high + (count - 1) * step)
        else:
            start, stop, step = item.indices(size)
            count = len(range(start, stop, step))
        if count == 0:  # an error only if it is used: a core may have no share of the work
            self.overrun = (
                f"{item.start}:{item.stop} selects nothing of dimension {dim} of {self.source!r}"
            )
        self.offset += start * stride
        self.axes.append(Axis(count, step * stride))
        self.blocks += dim < self.source.layout.blocks

    def take_scalar(self, dim: int, item: Any) -> None:
        if not hasattr(item, "__index__"):
            raise KernelError(f"a tensor cannot be indexed by {item!r}")
        position = integer(item)
        if not isinstance(position, Symbol) and position < 0:
            position += self.source.shape[dim]
        self.check(dim, *bounds(position))
        self.offset += position * self.source.strides[dim]

    def take_index(self, dim: int, item: Index | DividedIndex) -> None:
        stride = self.source.strides[dim]
        if isinstance(item, DividedIndex):
            self.check(dim, *item.ends)
            self.quotients.update((item * stride).quotients)
            item = item.affine
        else:
            self.check(dim, *item.bounds())
        self.offset += item.base * stride
        self.join([Axis(size, step * stride, origin) for size, step, origin in item.axes])

    def take_runtime(self, dim: int, value: View) -> None:
        if self.runtime is not None:
            raise KernelError("a view can have only one run-time index")
        self.runtime = (value, self.source.strides[dim])
        if value.size > 1:
            self.rows = len(value)
            self.join([])

    def join(self, axes: list[Axis]) -> None:
        self.group = broadcast(self.group, axes) if self.group else tuple(axes)
        if self.group_at is None:
            self.group_at = len(self.axes)

    def dimensions(self) -> list[Axis]:
        if self.group_at is None:
            return self.axes
        joined = (Axis(self.rows, 0), *self.group[1:]) if self.rows else self.group
        group = [axis for axis in joined if axis.size > 1 or not self.axes]
        return [*self.axes[: self.group_at], *group, *self.axes[self.group_at :]]


def _spelled_out(source: View, key: Any) -> list[Any]:
    """One item for each dimension, and the Nones."""
    items: list[Any] = []
    for item in key if isinstance(key, tuple) else (key,):
        items += item if isinstance(item, Grid) else [item]
    missing = source.ndim - sum(item is not None and item is not Ellipsis for item in items)
    if missing < 0:
        raise KernelError(f"too many indices for {source!r}")
    at = next((i for i, item in enumerate(items) if item is Ellipsis), len(items))
    return [*items[:at], *[slice(None)] * missing, *items[at + 1 :]]


def _note_legacy_breaches(source: View, key: tuple[Any, ...]) -> None:
    note = source.layout.context.note
    indices = [item for item in key if isinstance(item, Index)]
    if source.layout.on_chip and indices and all(len(index.axes) == 1 for index in indices):
        note("index_rank", "this arange has one dimension")
    if indices and any(isinstance(item, slice) for item in key):
        note("mixed_indexing", "this subscript has both a slice and an arange")
    for before, item in enumerate(key):
        if isinstance(item, View) and item.size > 1 and not source.layout.on_chip:
            spans = any(isinstance(other, slice | Index) for other in key[:before])
            axes = (axis for index in indices for axis in index.axes)
            if spans or item.free_size > 1 or any(type(a.origin) is GridOrigin for a in axes):
                note("indirect_access", "these run-time indices vary along a free dimension")


def _select(source: View, items: list[Any]) -> _Selection:
    selection = _Selection(source, source.offset)
    has_group = any(isinstance(item, Index | DividedIndex) for item in items)
    dim = 0
    for item in items:
        if item is None:
            selection.axes.append(UNIT)
            continue
        if isinstance(item, slice):
            selection.take_slice(dim, item)
        elif isinstance(item, Index | DividedIndex):
            selection.take_index(dim, item)
        elif isinstance(item, View):
            selection.take_runtime(dim, item)
        elif isinstance(item, RuntimeSlice):
            selection.take_slice(dim, slice(item.size))
            selection.take_runtime(dim, item.start)
        elif isinstance(item, RuntimeIndex):
            selection.take_runtime(dim, item.value)
            selection.take_index(dim, item.rest)
        else:
            selection.take_scalar(dim, item)
            if source.layout.on_chip and dim == source.layout.blocks and not has_group:
                selection.axes.append(Axis(1, source.strides[dim]))
        dim += 1
    if any(selection.quotients.values()):
        refuse_uneven_steps()
    return selection


def _with_partitions_first(source: View, axes: list[Axis]) -> list[Axis]:
    pitch = source.layout.pitch
    if not axes or (axes[0].size > 1 and axes[0].step % pitch):
        axes = [UNIT, *axes]
    if any(axis.size > 1 and axis.step and axis.step % pitch == 0 for axis in axes[1:]):
        raise KernelError(
            "the partition index must vary along the first axis, as nl.arange(n)[:, None]"
        )
    if axes[0].size == 1:
        axes[0] = Axis(1, pitch, axes[0].origin)
    return axes if len(axes) > 1 else [*axes, Axis(1, 1)]


def _stored(source: View, layout: Layout, offset: Any) -> tuple[Storage, Any]:
    """Each block that was placed by hand is a tensor of its own."""
    blocks = source.storage.placed_blocks
    if not blocks or layout.blocks:
        return source.storage, offset
    block, offset = divmod(offset, layout.extent[0] * layout.pitch)
    return blocks[operator.index(block) % len(blocks)], offset


def _axes_of(source: View, selection: _Selection) -> list[Axis]:
    axes = selection.dimensions() or [Axis(1, 1)]
    if source.layout.on_chip and not selection.blocks:
        return _with_partitions_first(source, axes)
    return axes


def origins(source: View, key: Any) -> tuple[object, ...]:
    """The `arange` behind each dimension of `source[key]`."""
    axes = _axes_of(source, _select(source, _spelled_out(source, key)))
    return tuple(axis.origin for axis in axes)


class Part(NamedTuple):
    layout: Layout
    storage: Storage
    offset: Integer
    has_group: bool  # index expressions chose it
    overrun: str | None
    runtime: tuple[Any, int] | None  # a tile that holds an index, and the step for each unit


def part(source: View, key: tuple[Any, ...]) -> Part:
    if source.layout.context.legacy:
        _note_legacy_breaches(source, key)
    selection = _select(source, _spelled_out(source, key))
    shape, strides, _ = zip(*_axes_of(source, selection), strict=True)
    layout = source.layout.with_dimensions(shape, strides, blocks=selection.blocks)
    storage, offset = _stored(source, layout, selection.offset)
    has_group = bool(selection.group)
    return Part(layout, storage, offset, has_group, selection.overrun, selection.runtime)


def usual_part(source: View, key: tuple[Any, ...]) -> tuple[Layout, Storage, Any, bool] | None:
    """The first fields of `part`, quickly, for a key of plain numbers that stays in bounds."""
    layout, offset, has_group = source.layout, source.offset, False
    kinds: list[Any] = [len(key)]
    for item, size, stride in zip(key, layout.shape, layout.strides):  # noqa: B905
        kind = type(item)
        if kind is slice:
            start, stop = item.start, item.stop
            start, stop = 0 if start is None else start, size if stop is None else stop
            step = item.step or 1
            if not (type(start) is type(stop) is int and 0 <= start < stop <= size and step > 0):
                return None
            kinds.append((stop - start, step))
        elif kind is int and 0 <= item < size:
            start = item
            kinds.append(None)
        elif kind is Index and type(item.base) is int:
            start, has_group = item.base, True
            pairs, back, forward = item.form
            if start + back < 0 or start + forward >= size:
                return None
            kinds.append(pairs)
        elif item is Ellipsis:
            return usual_part(source, tuple(_spelled_out(source, key)))
        else:
            return None
        offset += start * stride
    known = layout.views.get(tuple(kinds))
    if known is None:
        if layout.indirection is not None or len(key) > len(layout.shape):
            return None
        known = layout.views[tuple(kinds)] = part(source, key).layout
    if layout.blocks:
        return known, *_stored(source, known, offset), has_group
    return known, source.storage, offset, has_group
