"""Loops on the tape, whose body is traced once with a symbol for its index.

That must equal running the loop. Where it is not proven ahead, the loop is run, and a later trace
puts it on trial: it stays a loop if the tape then unrolls to the same instructions.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from trntune.tracer.recording.marks import marked
from trntune.tracer.recording.recorder import Recorder
from trntune.tracer.values.symbols import Integer, Loop, Retrace, Symbol, Unproven


def needs_proof(active: Recorder, site: Hashable, count: int) -> bool:
    """False if it is already settled how the loop is traced."""
    return count > 1 and not (
        site in active.deoptimized
        or site in active.on_trial
        or site in active.unproven
        or Unproven(site) in active.deoptimized
    )


def is_traced_once(active: Recorder, site: Hashable, count: int, is_proven: bool = True) -> bool:
    if count < 2 or site in active.deoptimized:
        return False
    if site in active.on_trial or (is_proven and Unproven(site) not in active.deoptimized):
        return True
    active.unproven.add(site)
    return False


def once(active: Recorder, site: Hashable, name: str, count: int, source: int) -> Iterator[Symbol]:
    """Yields the symbol. A body that leaves early leaves the loop open, for `require_closed`."""
    number = active.act({"loop": name, "count": count, "source": source})
    loop = Loop(site, number, count - 1, is_on_trial=site in active.on_trial)
    active.loop_sites[number] = site
    active.loops.append(loop)
    depth = len(active.loops)
    yield Symbol({loop: 1}, 0)
    require_closed(active, depth)
    active.act({"end": True})
    active.loops.pop().is_open = False


def counted(
    active: Recorder, site: Hashable, name: str, count: int, source: int
) -> Iterable[Integer]:
    """For a loop of our own, whose iterations differ only by their index."""
    indices: Iterable[Integer] = range(count)
    if is_traced_once(active, site, count):
        indices = once(active, site, name, count, source)
    return marked(indices, name, source)


def require_closed(active: Recorder, depth: int) -> None:
    """A loop deeper than `depth` was left by `break`, `return` or an exception, so it must run."""
    if len(active.loops) > depth:
        raise Retrace(loop.site for loop in active.loops[depth:])
