"""The state of one trace, which every operation finds through `recorder()`."""

from __future__ import annotations

import sys
from collections.abc import Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol

from trntune.errors import KernelError, broken
from trntune.tracer.recording.evidence import Call, Evidence
from trntune.tracer.recording.pace import Pace
from trntune.tracer.recording.pending import Pending, Way
from trntune.tracer.recording.settings import Settings
from trntune.tracer.recording.sources import Sources
from trntune.tracer.recording.tape import Tape
from trntune.tracer.recording.tensors import Tensors
from trntune.tracer.values.context import Operators
from trntune.tracer.values.symbols import Loop, Retrace
from trntune.tracer.values.tile import Tile


class LaunchedOutsideTrace(KernelError):
    """Host code ran a kernel or one of its operations."""


class Watching(Protocol):
    """Follows what some source lines write."""

    def watches(self, site: int) -> bool: ...

    def show(self, site: int, tile: Tile) -> None: ...


@dataclass
class Launch:
    """Which program of the launch grid is running, and on which core."""

    core: int = 0
    cores: int = 1
    grid: tuple[int, ...] = ()
    program_ids: tuple[Any, ...] = ()
    shared: list[Tile] = field(default_factory=list)  # HBM tensors that every program sees
    next_shared: int = 0


class Recorder:
    def __init__(
        self,
        settings: Settings,
        operators: Operators,
        pace: Pace,
        legacy: bool,
        deoptimized: frozenset[Hashable],
        on_trial: frozenset[Hashable],
    ) -> None:
        self.settings = settings
        self.chip = settings.chip
        self.operators = operators
        self.legacy = legacy
        self.deoptimized = deoptimized  # sites where an earlier trace's shortcut did not hold
        self.on_trial = on_trial  # sites of loops to trace once without a proof
        self.unproven: set[Hashable] = set()  # those of loops that ran in full for lack of one

        self.tape = Tape()
        self.sources = Sources(self.tape)
        self.tensors = Tensors(self.chip, self.tape, self.sources)
        self.pace = pace
        self.launch = Launch()
        self.evidence = Evidence()

        self.entry = 0  # the source of the kernel's function
        self.site = 0  # inside a compound operation, its source
        self.pending: Pending | None = None
        self.watcher: Watching | None = None
        self.watched: Pending | None = None  # to be shown once it has written its result
        self.held_marks: list[int] = []  # those that come after the pending operation
        self.loops: list[Loop] = []  # those that are open
        self.loop_sites: dict[int, Hashable] = {}  # of all, by their definitions
        self.proves_loops = True
        self.keep_order = False
        self.hoists = legacy  # the vendor's legacy compiler moves invariant work out of loops
        self.ignores_placement = False
        self.placements: dict[tuple[int, int], Any] = {}  # legacy ones, by turn and source
        self.next_placement = 0
        self.constants: dict[Hashable, Tile] = {}  # of this core

        self.layouts: dict[Hashable, Any] = {}
        self.plans: dict[Hashable, Any] = {}  # what operations have worked out before

    def here(self) -> int:
        return self.site or self.sources.locate(sys._getframe(1))

    def note(self, rule: str, detail: str) -> None:
        """The kernel's own code breaks that rule here, if it holds."""
        if not self.site:
            self.evidence.breaches.setdefault((rule, self.here()), detail)

    def witness(self, key: Hashable, site: int, function: Any, args: Any, kwargs: Any) -> Call:
        return self.evidence.calls.setdefault(key, Call(function, args, kwargs, site))

    def act(self, description: dict[str, Any]) -> int:
        """A definition that takes effect here, after the instructions so far."""
        self.end_words()
        return self.tape.define(description)

    def mark(self, form: int) -> None:
        (self.tape.words if self.pending is None else self.held_marks).append(form)

    def end_words(self) -> None:
        self.flush()
        self.pace.check(self.tape.instructions)
        self.tape.end_words()

    def holds_back(self, tile: object) -> bool:
        return self.pending is not None and self.pending.result is tile

    def flush(self) -> None:
        """Lets the operation that is held back write to a tile of its own."""
        if self.pending is not None:
            self.write_pending("emit", self.pending.result)

    def redirect_pending(self, way: Way, dst: Tile) -> None:
        """A kernel that uses the result again after this is traced anew without it."""
        assert self.pending is not None
        self.pending.result.storage.number = Retrace([self.sources.places[self.pending.site]])
        self.write_pending(way, dst)

    def write_pending(self, way: Way, dst: Tile) -> None:
        pending, self.pending = self.pending, None
        assert pending is not None
        outer, self.site = self.site, pending.site
        marks, self.held_marks = self.held_marks, []
        try:
            if dst.storage.number is None:
                dst.storage.number = self.tensors.add(dst.layout, pending.site)
            pending.write(way, dst)
            self.flush()
            if self.watcher is not None and pending is self.watched:
                self.watcher.show(pending.site, dst)
            self.tape.words += marks
        except KernelError as error:
            error.file, error.line = self.sources.places[pending.site]
            raise
        finally:
            self.site = outer

    def require_generation(self, generation: int, what: str) -> None:
        if self.chip.generation < generation:
            chip = {3: "trn2", 4: "trn3"}[generation]
            raise broken(
                "newer_chip", f"{what} needs {chip} or later, and the target is {self.chip.name}"
            )


ACTIVE: ContextVar[Recorder | None] = ContextVar("trntune recorder", default=None)


def recorder() -> Recorder:
    active = ACTIVE.get()
    if active is None:
        raise LaunchedOutsideTrace("an operation of NKI runs only inside a kernel that is launched")
    return active
