"""Loads, stores, transposes and broadcasts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from trntune.tracer.isa import dma, gpsimd, tensor, vector
from trntune.tracer.isa.rules import require
from trntune.tracer.language import creation
from trntune.tracer.language.cut import Cut
from trntune.tracer.language.results import like, masked, produce, require_tile
from trntune.tracer.language.staging import columns
from trntune.tracer.recording.allocation import new_tile
from trntune.tracer.recording.compound import compound
from trntune.tracer.recording.marks import marked
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values import dtypes
from trntune.tracer.values.layout import PARTITIONS, PSUM, SBUF
from trntune.tracer.values.tile import Tile


@compound
def broadcast_to(x: Tile, shape: Sequence[int], dtype: Any = None, **_: Any) -> Tile:
    """Across partitions, a Matmult with a row of ones; else a view."""
    require_tile(x)
    view = x.broadcast_to(shape)
    if view.shape[0] != x.shape[0]:
        view = Cut(None, view.shape).read(view)
    return view if dtypes.resolve(dtype, x.dtype) is x.dtype else copy(view, dtype)


@compound
def load(src: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """Load."""
    require(
        isinstance(src, Tile) and not src.layout.on_chip,
        f"nl.load reads a tensor in HBM, not {src!r}",
        "operand_memory",
    )
    return like(
        src, dtype, mask, lambda dst, cut: dma.dma_copy(dst, cut.part(src)), memories=[SBUF]
    )


@compound
def store(dst: Tile, value: Any, *, mask: Any = None, **_: Any) -> None:
    """Save; from PSUM, after a TensorCopy."""
    require(
        isinstance(dst, Tile) and not dst.layout.on_chip,
        f"nl.store writes a tensor in HBM, not {dst!r}",
        "operand_memory",
    )
    if not isinstance(value, Tile):
        value = creation.full(dst.shape, value, dst.dtype)
    if value.size < dst.size:
        value = value.broadcast_to(dst.shape)
    cut = Cut(mask, dst.shape, [dst, value])
    if not cut.is_empty:
        dma.dma_copy(cut.part(dst), cut.read_sbuf(value))


@compound
def atomic_rmw(dst: Tile, value: Tile, op: Any, *, mask: Any = None, **_: Any) -> None:
    """DMACopy, adding."""
    cut = Cut(mask, dst.shape, [dst, value])
    if not cut.is_empty:
        dma.dma_compute(cut.part(dst), [cut.part(dst), cut.read_sbuf(value)], op)


@compound
def copy(x: Tile, dtype: Any = None, *, mask: Any = None, engine: Any = 0, **_: Any) -> Tile:
    """TensorCopy."""
    return like(x, dtype, mask, lambda dst, cut: vector.tensor_copy(dst, cut.read(x), engine))


def _transpose_dtype(data: Tile) -> dtypes.DType:
    """Before trn2 a transpose is a plain matmul, whose result is float32."""
    return data.dtype if recorder().chip.generation >= 3 else dtypes.FLOAT32


def transpose_into(dst: Tile, data: Tile) -> None:
    if dst.buffer is PSUM:
        tensor.nc_transpose(dst, data)
        return
    product = new_tile(dst.shape, _transpose_dtype(data), PSUM)
    tensor.nc_transpose(product, data)
    vector.tensor_copy(dst, product)


@compound
def transpose(x: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """Matmult in transpose mode."""
    require_tile(x)
    cut = Cut(mask, x.shape, [x])
    emit = masked(lambda dst, cut: transpose_into(dst, cut.read_sbuf(x)), cut, [1, 0])
    same = dtypes.resolve(dtype, x.dtype) is x.dtype
    return produce(
        (x.free_size, x.shape[0]), dtype, x.dtype, emit, (PSUM, SBUF) if same else (SBUF,)
    )


@compound
def load_transpose2d(src: Tile, dtype: Any = None, *, mask: Any = None, **_: Any) -> Tile:
    """For each 128 rows: Load, Matmult in transpose mode, TensorCopy."""
    require(isinstance(src, Tile) and src.ndim == 2, f"expected a matrix in HBM, not {src!r}")

    def emit(dst: Tile, cut: Cut) -> None:
        source = cut.part(src)
        for number, piece in enumerate(marked(columns(dst, PARTITIONS), "piece")):
            rows = new_tile((piece.free_size, piece.shape[0]), dst.dtype)
            start = number * PARTITIONS
            dma.dma_copy(
                rows, source if rows.size == source.size else source[start : start + len(rows)]
            )
            transpose_into(piece, rows)

    return produce(
        src.shape[::-1], dtype, src.dtype, masked(emit, Cut(mask, src.shape, [src]), [1, 0]), [SBUF]
    )


def expand_dims(x: Tile, axis: int | Sequence[int]) -> Tile:
    """A view."""
    return x.expand_dims(axis)


@compound
def gather_flattened(
    data: Tile, indices: Tile, axis: int = 0, dtype: Any = None, *, mask: Any = None, **_: Any
) -> Tile:
    """Gather."""

    def emit(dst: Tile, cut: Cut) -> None:
        gpsimd.nc_n_gather(dst, cut.read_sbuf(data, [0]), cut.read_sbuf(indices))

    return like(indices, dtype, mask, emit, natural=data.dtype, memories=[SBUF])
