"""Reductions along free axes, and what is made of them."""

from __future__ import annotations

from math import prod as product
from typing import Any

from trntune.tracer.isa import vector
from trntune.tracer.language import elementwise
from trntune.tracer.language.cut import Cut
from trntune.tracer.language.results import by_rows, require_tile
from trntune.tracer.recording.compound import compound
from trntune.tracer.values import dtypes
from trntune.tracer.values.tile import Tile


def reduce(
    op: Any, x: Tile, axis: Any, dtype: Any, mask: Any, keepdims: bool, negate: bool = False
) -> Tile:
    require_tile(x)
    axes = vector.reduced_axes(x, axis)
    kept = [dim for dim in range(x.ndim) if keepdims or dim not in axes]
    free = [1 if dim in axes else x.shape[dim] for dim in kept[1:]]

    def emit(dst: Tile, cut: Cut) -> None:
        dst = cut.part(dst, [None, *(None if dim in axes else dim for dim in kept[1:])])
        vector.tensor_reduce(dst, op, cut.read(x), axes, negate)

    return by_rows(x, free, dtype, mask, emit)


def _reduction(name: str, op: str) -> elementwise.Operation:
    def operation(
        x: Tile, axis: Any, dtype: Any = None, keepdims: bool = False, *, mask: Any = None, **_: Any
    ) -> Tile:
        """TensorReduce."""
        return reduce(op, x, axis, dtype, mask, keepdims)

    operation.__name__ = operation.__qualname__ = name
    return compound(operation)


sum = _reduction("sum", "add")
prod = _reduction("prod", "multiply")
max = _reduction("max", "maximum")
min = _reduction("min", "minimum")
all = _reduction("all", "logical_and")


@compound
def mean(
    x: Tile, axis: Any, dtype: Any = None, keepdims: bool = False, *, mask: Any = None, **_: Any
) -> Tile:
    """TensorReduce, then TensorScalarPtr. It divides by the count of what its mask keeps."""
    total = reduce("add", x, axis, dtypes.FLOAT32, mask, keepdims)
    kept = Cut(mask, x.shape, [x]).part(x)
    count = product(kept.shape[dim] for dim in vector.reduced_axes(x, axis)) or 1
    return elementwise.divide(
        total, count, dtypes.resolve(dtype, x.dtype if x.dtype.is_float else total.dtype)
    )


@compound
def var(
    x: Tile, axis: Any, dtype: Any = None, keepdims: bool = False, *, mask: Any = None, **_: Any
) -> Tile:
    """`mean`, `subtract`, `square` and `mean`."""
    mask = Cut(mask, x.shape, [x]).as_mask()
    centred = elementwise.subtract(x, mean(x, axis, dtypes.FLOAT32, True, mask=mask), mask=mask)
    squares = elementwise.square(centred, mask=mask)
    return mean(squares, axis, dtypes.resolve(dtype, x.dtype), keepdims, mask=mask)


@compound
def softmax(
    x: Tile,
    axis: Any = -1,
    dtype: Any = None,
    *,
    compute_dtype: Any = None,
    mask: Any = None,
    **_: Any,
) -> Tile:
    """`max`, `subtract`, `exp`, `sum` and `divide`."""
    mask = Cut(mask, x.shape, [x]).as_mask()
    largest = reduce("maximum", x, axis, dtypes.FLOAT32, mask, True)
    powers = elementwise.exp(elementwise.subtract(x, largest, mask=mask), mask=mask)
    total = reduce("add", powers, axis, None, mask, True)
    return elementwise.divide(
        powers, total, dtypes.resolve(dtype or compute_dtype, x.dtype), mask=mask
    )


@compound
def rms_norm(
    x: Tile,
    w: Tile,
    axis: Any,
    n: int,
    epsilon: float = 1e-6,
    dtype: Any = None,
    compute_dtype: Any = None,
    *,
    mask: Any = None,
    **_: Any,
) -> Tile:
    """`square`, `sum`, `rsqrt` and `multiply`."""
    mask = Cut(mask, x.shape, [x]).as_mask()
    total = reduce("add", elementwise.square(x, dtypes.FLOAT32, mask=mask), axis, None, mask, True)
    normed = elementwise.multiply(x, elementwise.rsqrt(total / n + epsilon), mask=mask)
    return elementwise.multiply(
        normed, w, dtypes.resolve(dtype or compute_dtype, x.dtype), mask=mask
    )
