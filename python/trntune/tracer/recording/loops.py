"""Loops on the tape, whose body is traced once with a symbol for its index."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from trntune.tracer.recording.recorder import Recorder
from trntune.tracer.values.symbols import Integer, Loop, Retrace, Symbol


def counted(active: Recorder, site: Hashable, name: str, count: int) -> Iterator[Integer]:
    """Yields a symbol for `range(count)`, or else its values."""
    if count < 2 or site in active.deoptimized:
        yield from range(count)
        return
    loop = Loop(
        site, active.act({"loop": name, "count": count, "source": active.here()}), count - 1
    )
    active.loops.append(loop)
    try:
        yield Symbol({loop: 1}, 0)
    except GeneratorExit:
        loop.left_at = active.tape.instructions + (active.pending is not None)
        return
    finish_loops(active, active.loops.index(loop))


def finish_loops(active: Recorder, depth: int) -> None:
    """Ends the loops deeper than `depth`.

    A `return` at the end of a body leaves every iteration in, as it does for the vendor. If work
    follows a loop that was left early, the loop gets Python's meaning instead.
    """
    while len(active.loops) > depth:
        active.act({"end": True})
        loop = active.loops.pop()
        loop.is_open = False
        if loop.left_at not in (None, active.tape.instructions):
            raise Retrace([loop.site])
