"""The legacy `nki.isa`: operations of the tensor engine."""

from __future__ import annotations

import operator
from typing import Any

from trntune.tracer.isa import constants, tensor
from trntune.tracer.isa.rules import require
from trntune.tracer.language import matmul, movement, staging
from trntune.tracer.language.cut import Cut
from trntune.tracer.language.results import masked, produce, require_tile, shares_storage
from trntune.tracer.recording.compound import compound
from trntune.tracer.recording.marks import marked
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values.tile import Tile


@compound
def nc_matmul(
    stationary: Tile,
    moving: Tile,
    *,
    is_stationary_onezero: bool = False,
    is_moving_onezero: bool = False,
    is_transpose: bool = False,
    tile_position: Any = (),
    tile_size: Any = (),
    perf_mode: Any = None,
    mask: Any = None,
    **_: Any,
) -> Tile:
    """Matmult. `psum += ...` accumulates in place."""
    require_tile(moving)
    limit = recorder().chip.matmul_moving_limit * (2 if perf_mode else 1)
    require(
        moving.free_size <= limit,
        f"moving has {moving.free_size} free elements; the limit is {limit}",
        "matmul_size",
    )
    return matmul.product(
        stationary,
        moving,
        True,
        mask,
        is_stationary_onezero=is_stationary_onezero,
        is_moving_onezero=is_moving_onezero,
        is_transpose=is_transpose,
        tile_position=tuple(map(operator.index, tile_position)),
        tile_size=tile_size,
        perf_mode=perf_mode,
    )


@compound
def nc_transpose(
    data: Tile, *, mask: Any = None, dtype: Any = None, engine: Any = 0, **_: Any
) -> Tile:
    """Matmult in transpose mode; on the vector engine, StreamTranspose for each 32 by 32."""
    require_tile(data)
    shape = (data.free_size, len(data))
    if engine == constants.engine.tensor or (
        not engine and max(shape) > tensor.VECTOR_TRANSPOSE_SIZE
    ):
        return movement.transpose(data, dtype, mask=mask)

    def emit(dst: Tile, cut: Cut) -> None:
        source, size = cut.read(data), tensor.VECTOR_TRANSPOSE_SIZE
        if shares_storage(dst, source) and max(source.shape[0], source.free_size) > size:
            source = staging.copied(source)
        for column, piece in enumerate(marked(staging.columns(source, size), "column")):
            rows = dst[column * size : column * size + piece.free_size]
            for row, block in enumerate(marked(staging.columns(rows, size), "row")):
                part = piece[row * size : row * size + block.free_size]
                tensor.nc_transpose(block, part, constants.engine.vector)

    return produce(shape, dtype, data.dtype, masked(emit, Cut(mask, data.shape, [data]), [1, 0]))
