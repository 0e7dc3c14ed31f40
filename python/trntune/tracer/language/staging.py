"""Brings an operand into a form that an engine can read: in pieces, in SBUF, in every partition."""

from __future__ import annotations

from trntune.tracer.isa import tensor, vector
from trntune.tracer.recording.allocation import new_tile
from trntune.tracer.recording.marks import marked
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values import dtypes
from trntune.tracer.values.layout import PARTITIONS, PSUM, PSUM_BANK_FLOATS, SBUF
from trntune.tracer.values.symbols import Retrace
from trntune.tracer.values.tile import Tile

QUADRANT = 32


def flat(tile: Tile) -> Tile:
    """With one free dimension."""
    return tile if tile.ndim == 2 else tile.reshape((tile.shape[0], tile.free_size))


def columns(tile: Tile, width: int) -> list[Tile]:
    """Pieces of at most `width` elements in each partition."""
    if tile.free_size <= width:
        return [tile]
    total = tile.free_size
    return [flat(tile)[:, start : min(start + width, total)] for start in range(0, total, width)]


def copied(tile: Tile) -> Tile:
    copy = new_tile(tile.shape, tile.dtype)
    vector.tensor_copy(copy, tile)
    return copy


def in_sbuf(tile: Tile) -> Tile:
    return copied(tile) if tile.buffer is PSUM else tile


def row_of_ones(dtype: dtypes.DType) -> Tile:
    """Made once for each core, outside every loop."""
    active = recorder()
    key = ("ones", dtype.name)
    if key not in active.constants:
        if active.loops or active.unproven:
            raise Retrace([key])
        active.constants[key] = new_tile((1, PARTITIONS), dtype)
        vector.memset(active.constants[key], 1.0)
    return active.constants[key]


def _spread_into(dst: Tile, row: Tile) -> None:
    """Copies one partition to many, on the tensor engine as the vendor's compiler does."""
    partitions = dst.shape[0]
    if not row.dtype.is_float:  # a matmul would round it
        for start in range(0, partitions, QUADRANT):
            vector.nc_stream_shuffle(
                dst[start : min(start + QUADRANT, partitions)], row, [0] * QUADRANT
            )
        return
    ones = row_of_ones(row.dtype)[:, :partitions]
    pieces = zip(columns(dst, PSUM_BANK_FLOATS), columns(row, PSUM_BANK_FLOATS), strict=True)
    for piece, source in marked(pieces, "piece"):
        direct = piece.buffer is PSUM and piece.dtype is dtypes.FLOAT32
        product = piece if direct else new_tile(piece.shape, dtypes.FLOAT32, PSUM)
        tensor.nc_matmul(product, ones, source, is_stationary_onezero=True, accumulate=False)
        if not direct:
            vector.tensor_copy(piece, product)


def spread(view: Tile) -> Tile:
    """The values of a view that is broadcast across partitions."""
    sizes = [size if step else 1 for size, step in zip(view.shape, view.strides, strict=True)]
    row = view.seen_as(view.layout.with_dimensions(sizes, (view.layout.pitch, *view.strides[1:])))
    row = in_sbuf(row)
    stays = row.dtype is dtypes.FLOAT32 and row.free_size <= PSUM_BANK_FLOATS and recorder().legacy
    copies = new_tile((view.shape[0], *sizes[1:]), row.dtype, PSUM if stays else SBUF)
    _spread_into(copies, row)
    return copies.broadcast_to(view.shape)
