"""Marks on the tape where each loop of a kernel starts, iterates and ends.

The loops run as Python runs them, and src/kernel/roll.h makes a loop program of what they did. The
interpreter reports each line that runs, so it does not matter what a loop iterates over.
"""

from __future__ import annotations

import ast
import inspect
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeVar

from trntune.tracer.recording.recorder import Recorder, recorder
from trntune.tracer.recording.syntax import Loop, loops_in
from trntune.tracer.values.place import Place, is_users

Item = TypeVar("Item")


class _Marks(NamedTuple):
    """Definitions of the builder, in the order of `roll_mark`."""

    enter: int
    iterate: int
    leave: int


def _marks(active: Recorder, source: int, index: str) -> _Marks:
    key = ("marks", source, index)
    if key not in active.plans:
        kinds = ({"mark": kind, "index": index, "source": source} for kind in range(3))
        active.plans[key] = _Marks(*map(active.tape.define, kinds))
    known: _Marks = active.plans[key]
    return known


def _marking(active: Recorder, items: Iterable[Item], marks: _Marks) -> Iterator[Item]:
    active.mark(marks.enter)
    for item in items:
        active.mark(marks.iterate)
        yield item
    active.mark(marks.leave)


def marked(items: Iterable[Item], index: str, source: int = 0) -> Iterable[Item]:
    """For a loop of our own."""
    active = recorder()
    if not active.settings.marks_loops:
        return items
    return _marking(active, items, _marks(active, source or active.here(), index))


def _index_name(loop: Loop) -> str:
    if isinstance(loop, ast.While):
        return "step"
    names = [node.id for node in ast.walk(loop.target) if isinstance(node, ast.Name)]
    name = names[0] if names and names[0].strip("_") else "i"
    callee = ast.unparse(loop.iter.func) if isinstance(loop.iter, ast.Call) else ""
    return name if name == "i" or callee.endswith(("range", "enumerate")) else f"{name}_index"


class _WatchedLoop(NamedTuple):
    body_line: int
    marks: _Marks


_Nests = dict[int, tuple[_WatchedLoop, ...]]  # the loops around each line, outermost first


def _nests_of(active: Recorder, frame: FrameType) -> _Nests:
    """A generator's loops take turns with its caller's, and a loop on one line shows no head."""
    code = frame.f_code
    if code.co_flags & inspect.CO_GENERATOR or not is_users(frame.f_globals.get("__name__")):
        return {}
    nests: _Nests = {}
    for loop in loops_in(frame):
        if loop.body[0].lineno == loop.lineno:
            continue
        source = active.sources.source_at(Place(code.co_filename, loop.lineno), code.co_name)
        watched = _WatchedLoop(loop.body[0].lineno, _marks(active, source, _index_name(loop)))
        for line in range(loop.lineno, (loop.body[-1].end_lineno or 0) + 1):
            nests[line] = (*nests.get(line, ()), watched)
    return nests


def _follower(active: Recorder, nests: _Nests) -> Callable[..., Any]:
    """The trace function of one frame. An iteration starts where a head leads to its body."""
    running: tuple[_WatchedLoop, ...] = ()
    is_in_head = False

    def follow(frame: FrameType, event: str, _: object) -> Callable[..., Any]:
        nonlocal running, is_in_head
        if event == "exception":
            return follow
        line = frame.f_lineno
        around = nests.get(line, ()) if event == "line" else ()
        while running != around[: len(running)]:
            active.mark(running[-1].marks.leave)
            running, is_in_head = running[:-1], False
        if is_in_head and line >= running[-1].body_line:
            active.mark(running[-1].marks.iterate)
        for loop in around[len(running) :]:
            active.mark(loop.marks.enter)
        running, is_in_head = around, bool(around) and line < around[-1].body_line
        return follow

    return follow


@contextmanager
def marking_loops(active: Recorder) -> Iterator[None]:
    """Marks the loops of the user's functions that are called within, if the settings ask."""
    if not active.settings.marks_loops:
        yield
        return
    known: dict[int, _Nests] = {}
    kept: list[CodeType] = []  # keeps the ids in `known` unique

    def on_call(frame: FrameType, _event: str, _: object) -> Callable[..., Any] | None:
        nests = known.get(id(frame.f_code))
        if nests is None:
            kept.append(frame.f_code)
            nests = known[id(frame.f_code)] = _nests_of(active, frame)
        return _follower(active, nests) if nests else None

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        with redirect_stdout(io.StringIO()):  # the plain trace has printed it
            yield
    finally:
        sys.settrace(before)
