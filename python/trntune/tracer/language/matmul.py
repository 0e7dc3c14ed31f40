"""Matrix products that return their result."""

from __future__ import annotations

from functools import partial
from typing import Any

from trntune.errors import KernelError
from trntune.tracer.isa import tensor, vector
from trntune.tracer.language import movement, staging
from trntune.tracer.language.cut import Cut
from trntune.tracer.language.results import produce, require_tile
from trntune.tracer.recording.allocation import new_tile
from trntune.tracer.recording.compound import compound
from trntune.tracer.recording.marks import marked
from trntune.tracer.values import dtypes, indices
from trntune.tracer.values.layout import PSUM, PSUM_BANK_FLOATS
from trntune.tracer.values.tile import AnnotatedTile, Tile

# The dimensions of a product: the result's rows and columns, and the contraction.
_ROWS, _COLUMNS, _DEPTH = range(3)


def _cut(mask: Any, sizes: list[int], operands: list[tuple[Tile, tuple[int, int]]]) -> Cut:
    """A mask's axis is the dimension that the same `arange` indexes, or else goes by position."""
    cut = Cut(None, sizes)
    annotated = [(tile, dims) for tile, dims in operands if isinstance(tile, AnnotatedTile)]
    masks = [(mask, operands)] + [(tile.mask, [(tile, dims)]) for tile, dims in annotated]
    for one, owners in masks:
        limits = indices.limits([one])
        cut.is_empty |= limits is None
        for limit in limits or ():
            origin, position = limit.axis.origin, min(limit.position, 1)
            same = [d[min(t.origins.index(origin), 1)] for t, d in annotated if origin in t.origins]
            placed = [dims[position] for _, dims in reversed(owners)] + [position]
            fitting = [dim for dim in (*same, *placed) if sizes[dim] == limit.axis.size]
            if not fitting:
                raise KernelError(
                    f"the mask has an axis of {limit.axis.size}, which fits no operand"
                )
            cut.narrow(fitting[0], limit)
    return cut


def product(left: Tile, moving: Tile, transposed: bool, mask: Any, **options: Any) -> Tile:
    """`left` is [K, M] if `transposed`, and else [M, K]."""
    require_tile(left)
    require_tile(moving)
    packed = 2 if options.get("perf_mode") else 1
    left_dims = (_DEPTH, _ROWS) if transposed else (_ROWS, _DEPTH)
    sizes = [
        left.free_size // packed if transposed else len(left),
        moving.free_size // packed,
        len(moving),
    ]
    cut = _cut(mask, sizes, [(left, left_dims), (moving, (_DEPTH, _COLUMNS))])
    is_transpose = options.get("is_transpose", False)

    def emit(dst: Tile, accumulate: bool | None) -> None:
        if cut.is_empty:
            return
        dst = cut.part(dst, [_ROWS, _COLUMNS])
        stationary, right = (
            cut.read_sbuf(left, left_dims),
            cut.read_sbuf(moving, [_DEPTH, _COLUMNS]),
        )
        if not transposed:
            rows, stationary = (
                stationary,
                new_tile((stationary.free_size, len(stationary)), left.dtype),
            )
            movement.transpose_into(stationary, rows)
        if not is_transpose:
            stationary, right = _widened(stationary, right), _widened(right, stationary)
        pieces = (
            staging.columns(dst, PSUM_BANK_FLOATS),
            staging.columns(right, PSUM_BANK_FLOATS * packed),
        )
        for piece, source in marked(zip(*pieces, strict=True), "piece"):
            tensor.nc_matmul(piece, stationary, source, accumulate=accumulate, **options)

    # A matmul writes float32 unless it transposes, so no other type of tile can take its place.
    return produce(
        sizes[:2],
        None,
        dtypes.FLOAT32,
        partial(emit, accumulate=False),
        [PSUM],
        accumulate=partial(emit, accumulate=None),
        any_dtype=is_transpose,
        part=cut.written([_ROWS, _COLUMNS]),
    )


def _widened(tile: Tile, other: Tile) -> Tile:
    """The tensor engine cannot mix float32 with a narrower type, and takes no integers."""
    if tile.dtype.is_float and (tile.itemsize == 4 or other.itemsize < 4):
        return tile
    wide = new_tile(tile.shape, other.dtype if other.dtype.is_float else dtypes.FLOAT32)
    vector.tensor_copy(wide, tile)
    return wide


@compound
def matmul(x: Tile, y: Tile, transpose_x: bool = False, *, mask: Any = None, **_: Any) -> Tile:
    """Matmult for each 512 columns; without `transpose_x`, after a transpose and a TensorCopy."""
    return product(x, y, transpose_x, mask)
