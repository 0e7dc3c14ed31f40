"""Operations of the tensor engine."""

from __future__ import annotations

from typing import Any

from trntune.tracer.isa.constants import VECTOR, engine_name
from trntune.tracer.isa.rules import require, require_in, require_on_chip
from trntune.tracer.recording.instruction import Instruction, instruction
from trntune.tracer.values.layout import PARTITIONS, PSUM, SBUF
from trntune.tracer.values.tile import Tile

VECTOR_TRANSPOSE_SIZE = 32
_ACCUMULATION = {None: 0, False: 1, True: 4}  # 0 leaves it to the backend


def _tiling(position: Any, size: Any, stationary: Tile, columns_used: int) -> dict[str, int]:
    """The part of the PE array to use."""
    if not size or tuple(size) == (PARTITIONS, PARTITIONS):
        return {}
    (row, column), (rows, columns) = map(int, position or (0, 0)), map(int, size)
    require({rows, columns} <= {32, 64, 128}, f"tile_size must be of 32, 64 or 128, not {size}")
    require(
        row % rows == column % columns == 0 and max(row, column) < PARTITIONS,
        f"tile_position {position} must be a multiple of tile_size {size}, within 128",
    )
    require(
        stationary.shape[0] <= rows and columns_used <= columns,
        f"a stationary tile of shape {stationary.shape} does not fit tile_size {size}",
    )
    return {"tile_rows": rows, "tile_columns": columns, "tile_row": row, "tile_column": column}


def _product(
    dst: Tile,
    stationary: Tile,
    moving: Tile,
    packed: int,
    accumulate: Any,
    position: Any,
    size: Any,
) -> dict[str, int]:
    """Checks what all matmuls share. `packed` elements of a partition lie along the contraction."""
    require_on_chip(dst=dst, stationary=stationary, moving=moving)
    rows, columns = stationary.free_size // packed, moving.free_size // packed
    require(
        stationary.shape[0] == moving.shape[0],
        f"stationary {stationary.shape} and moving {moving.shape} differ in their partitions",
        "operand_shapes",
    )
    require(
        rows <= PARTITIONS,
        f"stationary has {rows} free elements; the limit is {PARTITIONS}",
        "matmul_size",
    )
    require(
        (dst.shape[0], dst.free_size) == (rows, columns),
        f"dst must have the shape {(rows, columns)}, not {dst.shape}",
        "operand_shapes",
    )
    flag = _ACCUMULATION[None if accumulate is None else bool(accumulate)]
    return {"accumulation": flag, **_tiling(position, size, stationary, rows)}


@instruction
def nc_matmul(
    dst: Tile,
    stationary: Tile,
    moving: Tile,
    is_stationary_onezero: bool = False,
    is_moving_onezero: bool = False,
    is_transpose: bool = False,
    accumulate: Any = None,
    tile_position: Any = (),
    tile_size: Any = (),
    perf_mode: Any = None,
) -> Instruction:
    """Matmult."""
    double = "double_row" in str(perf_mode)
    fields = _product(dst, stationary, moving, 1 + double, accumulate, tile_position, tile_size)
    if double:
        require(
            all(tile.shape[1] == 2 for tile in (stationary, moving)),
            "double_row takes tiles whose first free dimension is 2",
            "operand_shapes",
        )
    if is_transpose and moving.shape[0] == moving.free_size:
        fields["accumulation"] = _ACCUMULATION[bool(accumulate)]
        return Instruction("Matmult", [dst], [stationary], is_transpose=True, **fields)
    return Instruction(
        "Matmult",
        [dst],
        [moving, stationary],
        perf_mode=double and "DoubleRow",
        is_stationary_onezero=bool(is_stationary_onezero),
        is_moving_onezero=bool(is_moving_onezero),
        **fields,
    )


@instruction
def nc_matmul_mx(
    dst: Tile,
    stationary: Tile,
    moving: Tile,
    stationary_scale: Tile,
    moving_scale: Tile,
    tile_position: Any = None,
    tile_size: Any = None,
    accumulate: Any = None,
) -> Instruction:
    """MatmultMx."""
    fields = _product(dst, stationary, moving, 1, accumulate, tile_position, tile_size)
    require_in([SBUF], stationary_scale=stationary_scale, moving_scale=moving_scale)
    require(
        all(tile.dtype.name.endswith("_x4") for tile in (stationary, moving)),
        "nc_matmul_mx takes tiles of a packed _x4 type",
    )
    return Instruction(
        "MatmultMx", [dst], [moving, stationary, moving_scale, stationary_scale], **fields
    )


@instruction
def nc_transpose(dst: Tile, data: Tile, engine: Any = 0) -> Instruction:
    """Matmult in transpose mode, or StreamTranspose."""
    require_on_chip(dst=dst, data=data)
    wanted = (data.free_size, data.shape[0])
    require(
        (dst.shape[0], dst.free_size) == wanted,
        f"dst must have the shape {wanted}, not {dst.shape}",
        "operand_shapes",
    )
    suits_tensor_engine = dst.buffer is PSUM and data.buffer is SBUF
    chosen = engine_name(engine, "PE", VECTOR) or ("PE" if suits_tensor_engine else VECTOR)
    if chosen == "PE":
        require(
            suits_tensor_engine, "the tensor engine transposes from SBUF into PSUM", "matmul_memory"
        )
        return Instruction(
            "Matmult", [dst], [data], is_transpose=True, accumulation=_ACCUMULATION[False]
        )
    require(
        max(wanted) <= VECTOR_TRANSPOSE_SIZE,
        f"the vector engine transposes at most 32 by 32; {data.shape} must go from SBUF into PSUM",
    )
    return Instruction("StreamTranspose", [dst], [data])
