"""Loops whose body is traced once, as the vendor's legacy front end does.

That is right only if every iteration would do the same but for its index. So a loop is run in full
after all if its body needs the index's value, carries a variable on, or changes a Python object.
"""

from __future__ import annotations

import dis
import operator
import sys
from collections.abc import Hashable, Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

from trntune.tracer.recording.loops import counted
from trntune.tracer.recording.recorder import Recorder, recorder
from trntune.tracer.recording.snapshot import Snapshot
from trntune.tracer.values.symbols import Integer, Retrace, integer

# Looking at Python's state is slow, and a loop entered again nearly always behaves the same.
_ENTRIES_WATCHED = 2


class _Body(NamedTuple):
    index_name: str
    carried: frozenset[str]  # variables that it reads before it sets them


def _accesses(step: dis.Instruction) -> list[tuple[str, str]]:
    """("LOAD" or "STORE", variable) for each variable that a bytecode touches."""
    words = step.opname.split("_")
    if not {"FAST", "DEREF", "NAME", "GLOBAL"}.intersection(words) or step.opname == "IMPORT_NAME":
        return []
    names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
    return list(zip((word for word in words if word in ("LOAD", "STORE")), names, strict=False))


def _body_at(steps: list[dis.Instruction], offset: int) -> _Body | None:
    """The body of the `for` statement that asks for its iterator at `offset`, if there is one."""
    ahead = [step for step in steps if step.offset >= offset and step.opname != "EXTENDED_ARG"]
    if [step.opname for step in ahead[:2]] != ["GET_ITER", "FOR_ITER"]:
        return None
    accesses = [a for step in ahead[2:] if step.offset < ahead[1].argval for a in _accesses(step)]
    first = {name: kind for kind, name in reversed(accesses)}
    carried = (name for kind, name in accesses if kind == "STORE" and first[name] == "LOAD")
    return _Body(accesses[0][1], frozenset(carried))


def _body(active: Recorder, code: CodeType, offset: int) -> _Body | None:
    if (code, offset) not in active.plans:
        if code not in active.plans:
            active.plans[code] = list(dis.get_instructions(code))
        active.plans[code, offset] = _body_at(active.plans[code], offset)
    body: _Body | None = active.plans[code, offset]
    return body


def _with_the_same_placements(active: Recorder, indices: Iterator[Integer]) -> Iterator[Integer]:
    """For a body with a counter. If that hands out addresses, kernels rely on it moving once."""
    first = active.next_placement
    for index in indices:
        active.next_placement = first
        yield index


def _watched(
    frame: FrameType, body: _Body, site: Hashable, indices: Iterator[Integer]
) -> Iterator[Integer]:
    variables = {**frame.f_globals, **frame.f_locals}
    state = Snapshot([*variables.values(), frame.f_globals])
    yield from indices
    after = {**frame.f_globals, **frame.f_locals}
    if state.has_changed() or any(
        after.get(name) is not variables.get(name) for name in body.carried
    ):
        raise Retrace([site])


class TracedOnce:
    """A legacy `affine_range` or `sequential_range`."""

    def __init__(self, *limits: Any, directives: Any = (), **_: Any) -> None:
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
        active = recorder()
        frame = sys._getframe(1)
        site = (frame.f_code, frame.f_lasti)
        body = _body(active, *site)
        indices: Iterator[Integer] = iter(range(self._count))
        if body is not None and self._count > 1 and site not in active.deoptimized:
            indices = counted(active, site, body.index_name, self._count)
            entries = active.plans["entries", site] = active.plans.get(("entries", site), 0) + 1
            if entries <= _ENTRIES_WATCHED:
                indices = _watched(frame, body, site, indices)
        elif body is not None and any(type(frame.f_locals.get(n)) is int for n in body.carried):
            indices = _with_the_same_placements(active, indices)
        return self._values(active, site, indices)

    def _values(
        self, active: Recorder, site: Hashable, indices: Iterator[Integer]
    ) -> Iterator[Integer]:
        before = active.keep_order
        active.keep_order |= any(getattr(d, "keeps_order", False) for d in self._directives)
        for index in indices:
            yield self._start + index * self._step
        active.flush()
        active.keep_order = before
