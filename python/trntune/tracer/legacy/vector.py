"""The legacy `nki.isa`: operations of the vector engine."""

from __future__ import annotations

import operator
from typing import Any

from trntune.tracer.isa import constants, random, vector
from trntune.tracer.language import movement, reductions
from trntune.tracer.language.cut import Cut
from trntune.tracer.language.results import by_rows, like, masked, produce, require_tile
from trntune.tracer.legacy.operands import rows_of, wider
from trntune.tracer.recording.compound import compound
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values import dtypes
from trntune.tracer.values.layout import PSUM
from trntune.tracer.values.tile import Tile


@compound
def tensor_copy(
    src: Tile, *, mask: Any = None, dtype: Any = None, engine: Any = 0, **_: Any
) -> Tile:
    """TensorCopy; with a run-time index, TensorCopyDynamicSrc."""
    require_tile(src)
    if not engine and src.buffer is PSUM and recorder().chip.generation == 2:
        engine = constants.engine.vector  # that scalar engine has no true copy, and GpSimd no PSUM
    return movement.copy(src, dtype, mask=mask, engine=engine)


tensor_copy_dynamic_src = tensor_copy


@compound
def tensor_copy_dynamic_dst(
    *, dst: Tile, src: Tile, mask: Any = None, engine: Any = 0, **_: Any
) -> None:
    """TensorCopyDynamicDst."""
    cut = Cut(mask, dst.shape, [dst, src])
    if not cut.is_empty:
        vector.tensor_copy(cut.part(dst), cut.read(src), engine)


@compound
def tensor_copy_predicated(
    *, src: Any, dst: Tile, predicate: Tile, reverse_pred: bool = False, mask: Any = None, **_: Any
) -> None:
    """CopyPredicated."""
    cut = Cut(mask, dst.shape, [dst, src, predicate])
    if not cut.is_empty:
        vector.tensor_copy_predicated(cut.read(dst), *cut.read_pair(src, predicate), reverse_pred)


@compound
def memset(
    shape: Any, value: Any, dtype: Any, *, mask: Any = None, engine: Any = 0, **_: Any
) -> Tile:
    """Memset."""
    sizes = [int(size) for size in shape]
    emit = masked(lambda dst, _: vector.memset(dst, value, engine), Cut(mask, sizes))
    return produce(sizes, None, dtypes.resolve(dtype), emit)


@compound
def tensor_tensor(
    data1: Tile,
    data2: Tile,
    op: Any,
    *,
    dtype: Any = None,
    mask: Any = None,
    engine: Any = 0,
    **_: Any,
) -> Tile:
    """TensorTensor."""
    natural = wider(data1, data2)
    require_tile(data2)
    if data1.size < data2.size:
        data1 = data1.broadcast_to(data2.shape)
    elif data2.size < data1.size:
        data2 = data2.broadcast_to(data1.shape)

    def emit(dst: Tile, cut: Cut) -> None:
        vector.tensor_tensor(dst, *cut.read_pair(data1, data2), op, engine)

    return like(data1, dtype, mask, emit, data2, natural=natural)


@compound
def tensor_scalar(
    data: Tile,
    op0: Any,
    operand0: Any = None,
    reverse0: bool = False,
    op1: Any = None,
    operand1: Any = None,
    reverse1: bool = False,
    *,
    dtype: Any = None,
    mask: Any = None,
    engine: Any = 0,
    **_: Any,
) -> Tile:
    """TensorScalarPtr."""

    def emit(dst: Tile, cut: Cut) -> None:
        first, second = rows_of(cut, data, operand0), rows_of(cut, data, operand1)
        vector.tensor_scalar(
            dst, cut.read(data), op0, first, reverse0, op1, second, reverse1, engine
        )

    return like(data, dtype, mask, emit)


@compound
def scalar_tensor_tensor(
    *,
    data: Tile,
    op0: Any,
    operand0: Any,
    op1: Any,
    operand1: Tile,
    reverse0: bool = False,
    reverse1: bool = False,
    dtype: Any = None,
    mask: Any = None,
    **_: Any,
) -> Tile:
    """TensorScalarPtr."""

    def emit(dst: Tile, cut: Cut) -> None:
        first, second = cut.read_pair(data, operand1)
        vector.scalar_tensor_tensor(
            dst, first, op0, rows_of(cut, data, operand0), op1, second, reverse0, reverse1
        )

    return like(data, dtype, mask, emit, operand1, natural=wider(data, operand1))


@compound
def tensor_tensor_scan(
    data0: Tile,
    data1: Tile,
    initial: Any,
    op0: Any,
    op1: Any,
    reverse0: bool = False,
    reverse1: bool = False,
    *,
    dtype: Any = None,
    mask: Any = None,
    **_: Any,
) -> Tile:
    """TensorScalarPtr."""

    def emit(dst: Tile, cut: Cut) -> None:
        start = rows_of(cut, data0, initial)
        vector.tensor_tensor_scan(
            dst, *cut.read_pair(data0, data1), start, op0, op1, reverse0, reverse1
        )

    return like(data0, dtype, mask, emit, data1, natural=wider(data0, data1))


@compound
def tensor_scalar_reduce(
    *,
    data: Tile,
    op0: Any,
    operand0: Any,
    reduce_op: Any,
    reduce_res: Tile,
    reverse0: bool = False,
    dtype: Any = None,
    mask: Any = None,
    **_: Any,
) -> Tile:
    """TensorScalarPtr."""

    def emit(dst: Tile, cut: Cut) -> None:
        operand, reduced = rows_of(cut, data, operand0), cut.part(reduce_res, [0])
        vector.tensor_scalar_reduce(dst, cut.read(data), op0, operand, reduce_op, reduced, reverse0)

    return like(data, dtype, mask, emit)


@compound
def tensor_reduce(
    op: Any,
    data: Tile,
    axis: Any,
    *,
    mask: Any = None,
    dtype: Any = None,
    negate: bool = False,
    keepdims: bool = False,
    **_: Any,
) -> Tile:
    """TensorReduce."""
    return reductions.reduce(op, data, axis, dtype, mask, keepdims, negate)


@compound
def reciprocal(data: Tile, *, dtype: Any = None, mask: Any = None, **_: Any) -> Tile:
    """Reciprocal."""
    return like(data, dtype, mask, lambda dst, cut: vector.reciprocal(dst, cut.read(data)))


@compound
def dropout(data: Tile, prob: Any, *, mask: Any = None, dtype: Any = None, **_: Any) -> Tile:
    """Dropout."""
    return like(
        data,
        dtype,
        mask,
        lambda dst, cut: random.dropout(dst, cut.read(data), rows_of(cut, data, prob)),
    )


@compound
def bn_stats(data: Tile, *, mask: Any = None, dtype: Any = None, **_: Any) -> Tile:
    """BNStats."""
    return by_rows(data, [6], dtype, mask, lambda dst, cut: vector.bn_stats(dst, cut.read(data)))


@compound
def bn_aggr(data: Tile, *, mask: Any = None, dtype: Any = None, **_: Any) -> Tile:
    """BNStatsAggregate."""
    return by_rows(data, [2], dtype, mask, lambda dst, cut: vector.bn_aggr(dst, cut.read(data)))


@compound
def max8(*, src: Tile, mask: Any = None, dtype: Any = None, **_: Any) -> Tile:
    """Max."""
    return by_rows(src, [8], dtype, mask, lambda dst, cut: vector.max8(dst, cut.read(src)))


@compound
def nc_find_index8(
    *, data: Tile, vals: Tile, mask: Any = None, dtype: Any = None, **_: Any
) -> Tile:
    """MaxIndex."""

    def emit(dst: Tile, cut: Cut) -> None:
        vector.nc_find_index8(dst, cut.read(data), cut.read(vals, [0]))

    return by_rows(data, [8], dtypes.resolve(dtype, dtypes.UINT32), mask, emit)


@compound
def nc_match_replace8(
    *,
    data: Tile,
    vals: Tile,
    imm: float,
    dst_idx: Tile | None = None,
    mask: Any = None,
    dtype: Any = None,
    **_: Any,
) -> Tile:
    """MatchReplace or MaxIndexAndMatchReplace."""

    def emit(dst: Tile, cut: Cut) -> None:
        vector.nc_match_replace8(
            dst, cut.read(data), cut.read(vals, [0]), imm, cut.part(dst_idx, [0])
        )

    return like(data, dtype, mask, emit)


@compound
def nc_stream_shuffle(
    src: Tile, dst: Tile, shuffle_mask: Any, *, mask: Any = None, **_: Any
) -> None:
    """StreamShuffle."""
    cut = Cut(mask, dst.shape, [dst])
    if not cut.is_empty:
        source = cut.read(src, [None, *range(1, src.ndim)])
        vector.nc_stream_shuffle(
            cut.part(dst), source, [operator.index(row) for row in shuffle_mask]
        )


@compound
def select_reduce(
    *,
    dst: Tile,
    predicate: Tile,
    on_true: Tile,
    on_false: Any,
    reduce_res: Tile | None = None,
    mask: Any = None,
    dtype: Any = None,
    **options: Any,
) -> None:
    """Select."""
    cut = Cut(mask, dst.shape, [dst, predicate, on_true])
    if not cut.is_empty:
        pair, otherwise = cut.read_pair(predicate, on_true), rows_of(cut, dst, on_false)
        vector.select_reduce(cut.part(dst), *pair, otherwise, cut.part(reduce_res, [0]), **options)


@compound
def range_select(
    *,
    on_true_tile: Tile,
    bound0: Tile,
    bound1: Tile,
    reduce_cmd: Any = 0,
    reduce_res: Tile | None = None,
    mask: Any = None,
    dtype: Any = None,
    **options: Any,
) -> Tile:
    """RangeSelect."""

    def emit(dst: Tile, cut: Cut) -> None:
        bounds = {
            "bound0": rows_of(cut, on_true_tile, bound0),
            "bound1": rows_of(cut, on_true_tile, bound1),
        }
        reduced = cut.part(reduce_res, [0])
        vector.range_select(
            dst,
            cut.read(on_true_tile),
            reduce_cmd=reduce_cmd,
            reduce_res=reduced,
            **bounds,
            **options,
        )

    return like(on_true_tile, dtype, mask, emit)
