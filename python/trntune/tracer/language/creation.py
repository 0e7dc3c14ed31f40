"""New tiles that are filled with a constant or with random numbers."""

from __future__ import annotations

from math import prod
from typing import Any

from trntune.tracer.isa import constants, dma, random, vector
from trntune.tracer.recording import loops
from trntune.tracer.recording.allocation import ndarray, new_tile, shared_constant
from trntune.tracer.recording.compound import compound
from trntune.tracer.recording.marks import marked
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values import dtypes
from trntune.tracer.values.layout import PARTITIONS, PSUM, SBUF
from trntune.tracer.values.tile import Tile


def fill(dst: Tile, value: Any) -> None:
    active = recorder()
    if not dst.layout.on_chip:
        rows = dst.reshape((-1, dst.shape[-1]))
        source = full((min(len(rows), PARTITIONS), rows.shape[1]), value, dst.dtype)
        for start in marked(range(0, len(rows), PARTITIONS), "piece"):
            count = min(PARTITIONS, len(rows) - start)
            dma.dma_copy(rows[start : start + count], source[:count])
    elif dst.layout.blocks:
        site = ("fill", active.sources.places[active.here()])
        for block in loops.counted(active, site, "block", len(dst), active.here()):
            fill(dst[block], value)
    else:
        vector.memset(dst, value)


@compound
def full(
    shape: Any, fill_value: Any, dtype: Any, buffer: Any = None, name: str = "", **_: Any
) -> Tile:
    """Memset. The backend drops one of zeros in PSUM if matmuls write there first."""
    tile = ndarray(shape, dtype, buffer)
    fill(tile, fill_value)
    return tile


@compound
def zeros(
    shape: Any,
    dtype: Any,
    buffer: Any = None,
    name: str = "",
    lazy_initialization: bool = False,
    **_: Any,
) -> Tile:
    """As `full`."""
    tile = ndarray(shape, dtype, buffer)
    if not (lazy_initialization and tile.buffer is PSUM):  # the kernel says that matmuls fill it
        fill(tile, 0)
    return tile


@compound
def ones(shape: Any, dtype: Any, buffer: Any = None, name: str = "", **_: Any) -> Tile:
    """As `full`."""
    return full(shape, 1, dtype, buffer)


@compound
def empty_like(x: Tile, dtype: Any = None, buffer: Any = None, name: str = "", **_: Any) -> Tile:
    """As `ndarray`."""
    return ndarray(x.shape, dtypes.resolve(dtype, x.dtype), buffer or x.buffer)


@compound
def zeros_like(x: Tile, dtype: Any = None, buffer: Any = None, name: str = "", **_: Any) -> Tile:
    """As `full`."""
    return full(x.shape, 0, dtypes.resolve(dtype, x.dtype), buffer or SBUF)


@compound
def shared_identity_matrix(
    n: int, dtype: Any = dtypes.UINT8, dst: Tile | None = None, **_: Any
) -> Tile:
    """Load of a constant; in the legacy API, the constant in HBM."""
    import numpy

    kind = dtypes.resolve(dtype) if dst is None else dst.dtype
    stored = dtypes.UINT8 if kind.itemsize == 1 else kind
    source = shared_constant(numpy.identity(n), stored)
    if recorder().legacy:
        return source
    dst = new_tile((n, n), kind) if dst is None else dst
    dma.dma_copy(dst, source)
    return dst


@compound
def rand(
    shape: Any, dtype: Any = dtypes.FLOAT32, buffer: Any = None, name: str = "", **_: Any
) -> Tile:
    """Rng, then TensorScalarPtr."""
    result = ndarray(shape, dtype, buffer)
    bits = new_tile((len(result), prod(result.shape[1:])), dtypes.UINT16)
    random.rng(bits)
    vector.tensor_scalar(result, bits, "multiply", 2.0**-16, engine=constants.engine.vector)
    return result


@compound
def random_seed(seed: Any, **_: Any) -> None:
    """SetRandState."""
    random.set_rng_seed(seed if isinstance(seed, Tile) else full((1, 1), seed, dtypes.INT32))
