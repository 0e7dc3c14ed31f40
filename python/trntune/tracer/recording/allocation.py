"""New tensors: `nl.ndarray`, placement by hand, and constants."""

from __future__ import annotations

import itertools
import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from trntune.errors import KernelError
from trntune.tracer.recording.recorder import ACTIVE, Recorder, recorder
from trntune.tracer.values import dtypes, layout
from trntune.tracer.values.layout import (
    PRIVATE_HBM,
    PSUM,
    SBUF,
    SHARED_HBM,
    Layout,
    MemoryRegion,
)
from trntune.tracer.values.tile import Tile
from trntune.tracer.values.view import Storage

_SEQUENCES = (tuple, list)


class par_dim(int):
    """Marks the partition dimension of a shape. Those before it count separate tiles."""


@dataclass(frozen=True)
class Placement:
    """A legacy `buffer=`: gives a tile its (partition, byte) from its block index and size."""

    memory: MemoryRegion
    place: Callable[[tuple[int, ...], int, int], tuple[int, int]]


def new_tile(shape: Sequence[int], dtype: dtypes.DType, memory: MemoryRegion = SBUF) -> Tile:
    active = recorder()
    whole = layout.whole(active, memory, dtype, tuple(shape))
    return Tile(whole, Storage(active.tensors.add(whole, active.here())), 0)


def _placed(active: Recorder, whole: Layout, site: int, placement: Placement) -> Storage:
    placement = active.placements.setdefault((active.next_placement, site), placement)
    active.next_placement += 1
    tile = layout.whole(active, whole.memory, whole.dtype, whole.shape[whole.blocks :])
    blocks = [
        Storage(active.tensors.add(tile, site, placement.place(index, *whole.extent)))
        for index in itertools.product(*map(range, whole.shape[: whole.blocks]))
    ]
    if not whole.blocks:
        return blocks[0]
    storage = Storage(None)
    storage.placed_blocks = blocks
    return storage


def _shared(active: Recorder, whole: Layout, make: Callable[[], int]) -> Tile:
    """Every program of a launch gets the same tensor from its n-th such call."""
    position = active.launch.next_shared
    active.launch.next_shared += 1
    if position == len(active.launch.shared):
        active.launch.shared.append(Tile(whole, Storage(make()), 0))
    if active.launch.shared[position].layout is not whole:
        raise KernelError("every program of a launch must declare the same tensors in shared HBM")
    return active.launch.shared[position]


def _allocate(
    active: Recorder, site: int, shape: Any, dtype: Any, buffer: Any, address: Any
) -> Tile:
    memory = buffer.memory if isinstance(buffer, Placement) else MemoryRegion(buffer or SBUF)
    if memory is PRIVATE_HBM and ("result", active.sources.places[site]) in active.deoptimized:
        memory = SHARED_HBM
    shape = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    marked = [dim for dim, size in enumerate(shape) if isinstance(size, par_dim)]
    blocks = marked[0] if marked and memory in (SBUF, PSUM) else 0
    sizes = tuple(int(operator.index(size)) for size in shape)
    whole = layout.whole(active, memory, dtypes.resolve(dtype), sizes, blocks)
    if isinstance(buffer, Placement) and not active.ignores_placement:
        return Tile(whole, _placed(active, whole, site, buffer), 0)
    if memory is SHARED_HBM or (
        memory is PRIVATE_HBM and active.legacy and active.launch.cores == 1
    ):
        return _shared(active, whole, lambda: active.tensors.add(whole, site))
    storage = Storage(active.tensors.add(whole, site, address))
    if memory is PRIVATE_HBM:
        storage.declared_at = active.sources.places[site]
    return Tile(whole, storage, 0)


def _allocate_as_asked(active: Recorder, site: int, *args: Any) -> Tile:
    tile = _allocate(active, site, *args)
    if not active.site:
        key = (site, tile.layout if tile.layout.on_chip else tile.storage)
        active.witness(key, site, ndarray, args[:3], {}).result = tile
    return tile


def ndarray(
    shape: Any, dtype: Any, buffer: Any = SBUF, name: str = "", address: Any = None, **_: Any
) -> Tile:
    """No instruction. The backend places the tile, unless it is given an address."""
    active = ACTIVE.get() or recorder()
    site = active.site or active.sources.locate_declaration(sys._getframe(1))
    if address is not None:
        address = tuple(address)
    if not isinstance(shape, _SEQUENCES) or type(buffer) is Placement:
        return _allocate_as_asked(active, site, shape, dtype, buffer, address)
    key = (site, dtype, buffer, address, *shape, active.legacy and tuple(map(type, shape)))
    known = active.plans.get(key)
    if known is not None:
        return Tile(known[0], Storage(active.tape.add_tensor(known[1])), 0)
    tile = _allocate_as_asked(active, site, shape, dtype, buffer, address)
    if tile.layout.on_chip:
        active.plans[key] = (tile.layout, active.tensors.form(tile.layout, site, address))
    return tile


def _bytes_of(values: Any, dtype: dtypes.DType) -> bytes:
    if values.dtype.name == dtype.name:
        return bytes(values.tobytes())
    if dtype is dtypes.BFLOAT16:
        bits = values.astype("float32").view("uint32")
        return bytes(((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("uint16").tobytes())
    if dtype.is_float and dtype.name not in ("float16", "float32", "tfloat32"):
        raise KernelError(f"trntune lacks the conversion of a constant to {dtype}")
    return bytes(values.astype("float32" if dtype.name == "tfloat32" else dtype.name).tobytes())


def identity(n: int, dtype: Any = dtypes.INT8) -> Any:
    """NKI 0.2's `nki.tensor.identity`: values for `shared_constant`."""
    import numpy

    return dtypes.static_cast(numpy.identity(n), dtype)


def shared_constant(constant: Any, dtype: Any = None, **_: Any) -> Tile:
    """A tensor in HBM that holds these values."""
    import numpy

    values = numpy.load(constant) if isinstance(constant, str) else numpy.asarray(constant)
    kind = dtypes.resolve(dtype, dtypes.find(values.dtype) or dtypes.FLOAT32)
    active = recorder()
    whole = layout.whole(active, SHARED_HBM, kind, values.shape)
    data = _bytes_of(values, kind)
    if (whole, data) not in active.plans:
        form = active.tensors.define(whole, active.here(), data=data)
        active.plans[whole, data] = Storage(active.tape.add_tensor(form))
    return Tile(whole, active.plans[whole, data], 0)
