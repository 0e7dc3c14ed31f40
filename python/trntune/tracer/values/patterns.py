"""Access patterns that a kernel spells out with `.ap()`."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from trntune.errors import KernelError
from trntune.tracer.values import dtypes
from trntune.tracer.values.indices import Axis, Index
from trntune.tracer.values.layout import Layout
from trntune.tracer.values.symbols import Integer, bounds
from trntune.tracer.values.view import View


class Reach(NamedTuple):
    """How far from its offset a pattern goes, in elements."""

    back: int
    forward: int
    along_partition: int


def over_storage(
    view: View, pattern: Sequence[Sequence[int]], offset: Any, dtype: object
) -> tuple[Sequence[Sequence[int]], Any]:
    """NKI 0.3 also took a pattern that treats some columns of a tile as a tile of their own."""
    itemsize = dtypes.resolve(dtype, view.dtype).itemsize
    (step, partitions), *free = pattern
    if step * itemsize != view.free_size * view.itemsize or not view.is_contiguous():
        return pattern, offset
    pitch = view.layout.extent[1] // itemsize
    return [(pitch, partitions), *free], offset // step * pitch + offset % step


def laid_over(
    base: Layout, pattern: Sequence[Sequence[int]], dtype: object
) -> tuple[Layout, Reach]:
    key = ("ap", dtype, *map(tuple, pattern))
    known: tuple[Layout, Reach] | None = base.views.get(key)
    if known is not None:
        return known
    axes = tuple(Axis(operator.index(count), operator.index(step)) for step, count in pattern)
    if base.on_chip and len(axes) == 1:
        axes += (Axis(1, 1),)
    if not axes or min(axis.size for axis in axes) < 1:
        raise KernelError(f"the access pattern {pattern} has no elements")
    shape, strides, _ = zip(*axes, strict=True)
    kind = dtypes.resolve(dtype, base.dtype)
    layout = base.with_dimensions(shape, strides, dtype=kind, indirection=None)
    base.views[key] = known = (
        layout,
        Reach(*Index(0, axes).bounds(), Index(0, axes[1:]).bounds()[1]),
    )
    return known


def overrun(layout: Layout, reach: Reach, offset: Integer) -> str | None:
    """The error to give if the view is used. Kernels also make views that they do not use."""
    pitch = layout.pitch
    if layout.on_chip and layout.shape[0] > 1 and layout.strides[0] % pitch:
        return (
            f"the first step of a tile's access pattern must be its {pitch} elements "
            f"in a partition, not {layout.strides[0]}"
        )
    low, high = bounds(offset)
    if (
        low + reach.back < 0
        or high + reach.forward >= layout.extent[0] * pitch
        or (layout.on_chip and bounds(offset % pitch)[1] + reach.along_partition >= pitch)
    ):
        pairs = [list(pair) for pair in zip(layout.strides, layout.shape, strict=True)]
        return f"the access pattern {pairs} at offset {high} reaches outside its tensor"
    return None
