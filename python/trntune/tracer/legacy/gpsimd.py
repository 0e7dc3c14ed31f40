"""The legacy `nki.isa`: operations of the GpSimd engine."""

from __future__ import annotations

import operator
from typing import Any

from trntune.tracer.isa import gpsimd
from trntune.tracer.isa.rules import require
from trntune.tracer.language.cut import Cut
from trntune.tracer.language.results import by_rows, like, masked, produce
from trntune.tracer.recording.compound import compound
from trntune.tracer.values import dtypes
from trntune.tracer.values.indices import UNIT, Axis, Index, Mask, broadcast
from trntune.tracer.values.layout import SBUF
from trntune.tracer.values.tile import Tile


@compound
def tensor_partition_reduce(
    op: Any, data: Tile, *, mask: Any = None, dtype: Any = None, **_: Any
) -> Tile:
    """TensorReduce across partitions."""

    def emit(dst: Tile, cut: Cut) -> None:
        gpsimd.tensor_partition_reduce(dst, op, cut.read_sbuf(data))

    return produce(
        (1, *data.shape[1:]), dtype, data.dtype, masked(emit, Cut(mask, data.shape, [data])), [SBUF]
    )


def _counting(expression: Index, cut: Cut) -> dict[str, Any]:
    """The arguments of an iota that gives the expression's values over what the cut leaves."""
    axes = expression.axes + (UNIT,) * (len(cut.shape) - len(expression.axes))
    axes = broadcast(axes, [Axis(size, 0) for size in cut.shape])
    spans = [cut.ranges.get(dim, range(axis.size)) for dim, axis in enumerate(axes)]
    start = sum(span.start * axis.step for span, axis in zip(spans, axes, strict=True))
    pattern = [[axis.step, len(span)] for span, axis in zip(spans, axes, strict=True)]
    return {
        "pattern": pattern[1:] or [[0, 1]],
        "offset": operator.index(expression.base) + start,
        "channel_multiplier": axes[0].step,
    }


@compound
def iota(expr: Any, dtype: Any, *, mask: Any = None, **_: Any) -> Tile:
    """Iota."""
    values = expr if isinstance(expr, Index) else Index(operator.index(expr), (UNIT, UNIT))
    emit = masked(
        lambda dst, cut: gpsimd.iota(dst, **_counting(values, cut)), Cut(mask, values.shape)
    )
    return produce(values.shape, dtype, dtypes.INT32, emit, [SBUF])


@compound
def affine_select(
    pred: Any,
    on_true_tile: Tile,
    on_false_value: float,
    *,
    mask: Any = None,
    dtype: Any = None,
    **_: Any,
) -> Tile:
    """TensorScalarAffineSelect."""
    if not isinstance(pred, Mask):
        pred = Mask((Index(0 if pred else -1, (UNIT,)),))
    require(
        len(pred.conditions) == 1 or pred.comparison != "greater_equal",
        "the predicate must be a single comparison",
    )

    def emit(dst: Tile, cut: Cut) -> None:
        gpsimd.affine_select(
            dst,
            on_true_tile=cut.read_sbuf(on_true_tile),
            on_false_value=on_false_value,
            cmp_op=pred.comparison,
            **_counting(pred.conditions[0], cut),
        )

    return like(on_true_tile, dtype, mask, emit, memories=[SBUF])


@compound
def local_gather(
    src_buffer: Tile,
    index: Tile,
    num_elem_per_idx: int = 1,
    num_valid_indices: int | None = None,
    *,
    mask: Any = None,
) -> Tile:
    """IndirectCopy."""

    def emit(dst: Tile, cut: Cut) -> None:
        gpsimd.local_gather(
            dst,
            cut.read_sbuf(src_buffer),
            cut.read_sbuf(index, [0]),
            num_elem_per_idx,
            num_valid_indices,
        )

    count = num_valid_indices or index.free_size * gpsimd.CORE_PARTITIONS
    return by_rows(src_buffer, [count, num_elem_per_idx], None, mask, emit, memories=[SBUF])


@compound
def sequence_bounds(*, segment_ids: Tile, dtype: Any = None) -> Tile:
    """GetSequenceBounds."""

    def emit(dst: Tile, cut: Cut) -> None:
        gpsimd.sequence_bounds(dst, cut.read_sbuf(segment_ids))

    return by_rows(segment_ids, [2, segment_ids.free_size], dtype, None, emit, memories=[SBUF])
