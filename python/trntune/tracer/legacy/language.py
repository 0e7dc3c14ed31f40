"""What the legacy `nki.language` has and the current one lacks."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from math import prod
from typing import Any

from trntune.errors import KernelError
from trntune.tracer.isa import control, vector
from trntune.tracer.isa.constants import FLOAT32_MIN
from trntune.tracer.isa.rules import require
from trntune.tracer.language import movement, operators
from trntune.tracer.language.control import dynamic_range
from trntune.tracer.language.cut import Cut
from trntune.tracer.language.results import like, masked, produce, require_tile
from trntune.tracer.legacy import loops
from trntune.tracer.recording.allocation import new_tile
from trntune.tracer.recording.compound import compound, stateful
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values import dtypes, indices
from trntune.tracer.values.layout import REGISTER
from trntune.tracer.values.symbols import Retrace
from trntune.tracer.values.tile import Tile


@dataclass(frozen=True)
class Limits:
    min: float
    max: float


fp32 = Limits(FLOAT32_MIN, -FLOAT32_MIN)
bfp16 = Limits(-3.3895313892515355e38, 3.3895313892515355e38)


def finfo(dtype: Any) -> Any:
    import numpy

    kind = dtypes.resolve(dtype)
    return bfp16 if kind is dtypes.BFLOAT16 else numpy.finfo(kind.dtype)


@stateful
def scalar(value: Any) -> control.VirtualRegister:
    """TensorLoad or RegisterMove, for the condition or the bound of a run-time loop."""
    if isinstance(value, Tile) and not value.layout.on_chip and value.buffer is not REGISTER:
        value = movement.load(value)
    return control.register_alloc(value)


@functools.wraps(movement.store)
def store(dst: Tile, *args: Any, **kwargs: Any) -> None:
    if isinstance(dst, Tile):
        operators.note_shared_destination(dst)
    movement.store(dst, *args, **kwargs)


def affine_range(*limits: Any, **options: Any) -> Iterable[Any]:
    """A loop that is unrolled once the work that its index does not affect has been moved out."""
    return sequential_range(*limits, is_parallel=True, **options)


def sequential_range(*limits: Any, **options: Any) -> Iterable[Any]:
    """A loop that is unrolled once the work that its index does not affect has been moved out."""
    if any(isinstance(limit, control.VirtualRegister) for limit in limits):
        return dynamic_range(*limits)
    return loops.TracedOnce(*limits, **options)


@compound
def all_reduce(
    x: Tile, op: Any, program_axes: Any, *, dtype: Any = None, mask: Any = None, **_: Any
) -> Tile:
    """Between two cores, CollectiveCompute and TensorTensor; in one program, TensorCopy."""
    active = recorder()
    if prod(active.launch.grid) == 1:
        return movement.copy(x, dtype, mask=mask)
    if prod(active.launch.grid) != active.launch.cores:
        raise KernelError("trntune lacks nl.all_reduce between programs that share a core")

    def emit(dst: Tile, cut: Cut) -> None:
        own, peer = cut.read_sbuf(x), 1 - active.launch.core
        theirs = new_tile(own.shape, own.dtype)
        control.sendrecv(own, theirs, peer, peer, pipe_id=0)
        vector.tensor_tensor(dst, own, theirs, op)

    return like(x, dtype, mask, emit)


def gemm_grid() -> Any:
    return indices.GridMaker()[0:128, 0:512]


def gemm_stationary_grid() -> Any:
    return indices.GridMaker()[0:128, 0:128]


@dataclass
class _Totals:
    """The tensors of one `loop_reduce`: one for each call that it gets with the same indices."""

    numbers: list[int]
    indices: tuple[int, ...] = ()
    calls: int = 0


def _running_total(fresh: Tile, indices: tuple[int, ...], is_first: bool) -> int:
    active = recorder()
    if active.loops:  # a tile that is made in a loop traced once does not outlive its iteration
        raise Retrace(loop.site for loop in active.loops)
    totals: _Totals = active.plans.setdefault(("totals", active.site), _Totals([]))
    if indices != totals.indices:
        totals.indices, totals.calls = indices, 0
    if is_first:
        totals.numbers[totals.calls :] = [fresh.storage.number]
    require(totals.calls < len(totals.numbers), "the indices of nl.loop_reduce must start at 0")
    totals.calls += 1
    return totals.numbers[totals.calls - 1]


@stateful
def loop_reduce(
    x: Tile, op: Any, loop_indices: Any, *, dtype: Any = None, mask: Any = None, **_: Any
) -> Tile:
    """TensorCopy where every index is 0, and TensorTensor after."""
    require_tile(x)
    listed = loop_indices if isinstance(loop_indices, list | tuple) else [loop_indices]
    is_first = all(index == 0 for index in listed)

    def combine(dst: Tile, cut: Cut) -> None:
        if is_first:
            vector.tensor_copy(dst, cut.read(x))
        else:
            vector.tensor_tensor(dst, *cut.read_pair(dst, cut.part(x)), op)

    def into_own_tile(dst: Tile) -> None:
        dst.storage.number = _running_total(dst, tuple(listed), is_first)
        assigned(dst)

    assigned = masked(combine, Cut(mask, x.shape, [x]))
    return produce(x.shape, None, dtypes.resolve(dtype, x.dtype), into_own_tile, assigned=assigned)
