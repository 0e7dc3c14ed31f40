"""Decides how often a run-time loop is unrolled.

At first that is `--trip-count`. Each branch records what it assumed of its register, so a run with
values can tell what the registers really held. The kernel is then traced again with those, until
every assumption holds. src/driver/follow.c is the other side.
"""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass

from trntune.errors import KernelError
from trntune.tracer.recording.pace import check_length
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.recording.settings import Observations
from trntune.tracer.values.symbols import Retrace

_GROWTH = 4  # of a `while` that was still going when its last trace ended
_ENDLESS = 100_000  # instructions


def read_observations(text: str | bytes) -> Observations:
    """From [[core, line, entry, value], ...], in the order of the program."""
    values = defaultdict(list)
    for core, line, entry, value in json.loads(text):
        values[core, line, entry].append(value)
    return dict(values)


def _trip_count() -> int:
    count = recorder().settings.trip_count
    if count is None:
        raise KernelError(
            "this loop's length is known only on the chip: state it with --trip-count"
        )
    return count


@dataclass
class RunTimeLoop:
    """One entry into a loop, which is told from the others on its line by `entry`."""

    entry: int
    seen: list[int]  # what its branches found in the last run
    start: int  # the instructions before it
    branches: int = 0
    iterations: int = 0

    @classmethod
    def enter(cls) -> RunTimeLoop:
        active = recorder()
        observations = active.settings.observations
        if observations is not None and active.loops:  # their iterations may differ
            raise Retrace(loop.site for loop in active.loops)
        line = (active.launch.core, active.sources.places[active.here()].line)
        entry = active.plans["entries", line] = active.plans.get(("entries", line), 0) + 1
        return cls(entry, (observations or {}).get((*line, entry), []), active.tape.instructions)

    def _next_seen(self) -> int | None:
        self.branches += 1
        return self.seen[self.branches - 1] if self.branches <= len(self.seen) else None

    def lower_bound(self, upper: object, step: int) -> int:
        seen = self._next_seen()
        if seen is not None:
            return seen
        return max(upper - _trip_count() * step, 0) if isinstance(upper, int) else 0

    def upper_bound(self, lower: int, step: int) -> int:
        seen = self._next_seen()
        return lower + _trip_count() * step if seen is None else seen

    def goes_on(self) -> bool:
        seen, stated = self._next_seen(), _trip_count()
        length = recorder().tape.instructions - self.start
        if self.iterations == 1:
            check_length(length * stated)
        if seen is None:
            may_grow = self.branches <= _GROWTH * len(self.seen) and length <= _ENDLESS
            return self.iterations < stated or may_grow
        if seen and length > _ENDLESS and self.iterations >= stated:
            raise KernelError(
                f"with these inputs, this loop has not ended after {self.iterations} iterations;"
                " if it does end, give a --trip-count that is at least its length"
            )
        return seen != 0
