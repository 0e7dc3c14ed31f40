"""Legacy loops, whose body is traced once as by the vendor's front end, where that is the same."""

from __future__ import annotations

import ast
import operator
import sys
from collections.abc import Hashable, Iterator
from types import FrameType
from typing import Any

from trntune.errors import KernelError
from trntune.tracer.legacy.bytecode import Body, body_at
from trntune.tracer.legacy.purity import Proof
from trntune.tracer.recording import loops
from trntune.tracer.recording.recorder import Recorder, recorder
from trntune.tracer.recording.syntax import loops_around
from trntune.tracer.values.symbols import Integer, Retrace, Symbol, Unproven, integer


def _with_the_same_placements(active: Recorder, indices: Iterator[Integer]) -> Iterator[Integer]:
    """For a body with a counter. If that hands out addresses, kernels rely on it moving once."""
    first = active.next_placement
    for index in indices:
        active.next_placement = first
        yield index


def _confirmed(proof: Proof, site: Hashable, indices: Iterator[Integer]) -> Iterator[Integer]:
    yield from indices
    if not proof.is_complete():
        raise Retrace([Unproven(site)])


def _refuse_final_return(frame: FrameType) -> None:
    around = loops_around(frame)
    if around and isinstance(around[-1].body[-1], ast.Return):
        raise KernelError(
            "a `return` ends this loop's body. Python would run one iteration, and AWS's compiler "
            "may run all: move the `return` after the loop, or drop the loop"
        )


def _indices(active: Recorder, frame: FrameType, body: Body, count: int) -> Iterator[Integer]:
    site = (frame.f_code.co_filename, frame.f_code, frame.f_lasti)
    if count > 1 and not body.repeats:
        _refuse_final_return(frame)
        return iter(range(count))
    proof = None
    if active.proves_loops and loops.needs_proof(active, site, count):
        proof = Proof.attempt(frame, body)
    if loops.is_traced_once(active, site, count, proof is not None):
        symbol = loops.once(active, site, body.index_name, count, active.sources.locate(frame))
        return symbol if proof is None else _confirmed(proof, site, symbol)
    if body.carried and any(type(frame.f_locals.get(name)) is int for name in body.carried):
        return _with_the_same_placements(active, iter(range(count)))
    return iter(range(count))


class TracedOnce:
    """A legacy `affine_range` or `sequential_range`."""

    def __init__(
        self, *limits: Any, directives: Any = (), is_parallel: bool = False, **_: Any
    ) -> None:
        self._is_parallel = is_parallel
        start, stop, step = (0, limits[0], 1) if len(limits) == 1 else (*limits, 1)[:3]
        self._start = integer(start)
        self._step = operator.index(step)
        self._count = len(range(0, stop - start, step))
        self._directives = directives if isinstance(directives, list | tuple) else (directives,)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, position: int) -> Integer:
        return self._start + range(self._count)[position] * self._step

    def __iter__(self) -> Iterator[Integer]:
        active, frame = recorder(), sys._getframe(1)
        body = body_at(frame.f_code, frame.f_lasti)
        if body is None:
            return self._values(active, iter(range(self._count)))
        return self._values(active, _indices(active, frame, body, self._count))

    def _values(self, active: Recorder, indices: Iterator[Integer]) -> Iterator[Integer]:
        before = active.keep_order
        active.keep_order |= any(getattr(d, "keeps_order", False) for d in self._directives)
        try:
            for index in indices:
                if self._is_parallel and isinstance(index, Symbol):
                    active.evidence.parallel_loops[active.loops[-1]] = active.tape.tensors
                yield self._start + index * self._step
            active.flush()
        finally:
            active.keep_order = before
