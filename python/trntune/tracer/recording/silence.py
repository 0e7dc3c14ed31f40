"""Stops a loop that runs on and makes no instruction, whatever decides its end."""

from __future__ import annotations

import ast
import time
from collections.abc import Callable, Sequence
from types import FrameType

from trntune.errors import KernelError
from trntune.tracer.recording.syntax import Loop, loops_around
from trntune.tracer.values.place import Place

LIMIT_SECONDS = 10.0  # of CPU time


class Stalled(BaseException):
    """No `except Exception` of the kernel's catches it, and no trace is tried again after it."""

    def __init__(self, place: Place) -> None:
        self.error = KernelError(
            f"this loop has run for {LIMIT_SECONDS:g} s and made no instruction: if it does end,"
            " compute what it finds outside the kernel",
            *place,
        )


class Silence:
    """`instructions` tells how many the trace has made."""

    def __init__(self, instructions: Callable[[], int]) -> None:
        self._instructions = instructions
        self._count, self._since = -1, 0.0
        self._running: list[tuple[FrameType, Loop]] = []  # the loops that every look has found

    def look(self, frames: Sequence[FrameType]) -> None:
        """`frames` are the kernel's, outermost first."""
        if self._instructions() != self._count:
            self._count, self._running = self._instructions(), []
            return
        running = [(frame, loop) for frame in frames for loop in loops_around(frame)]
        self._running = [loop for loop in self._running if loop in running]
        if not self._running:
            self._running, self._since = running, time.process_time()
        elif time.process_time() - self._since > LIMIT_SECONDS:
            whiles = [found for found in self._running if isinstance(found[1], ast.While)]
            frame, loop = (whiles or self._running)[-1]
            raise Stalled(Place(frame.f_code.co_filename, loop.lineno))
