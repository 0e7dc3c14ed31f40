"""Foresees that a kernel will pass the limit of instructions, which takes minutes to reach.

Python's own loops cannot be asked how far they have come. So the source of each running `for` over
a range is evaluated again, and its variable looked up.
"""

from __future__ import annotations

import ast
import math
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import NamedTuple

from trntune.errors import KernelError
from trntune.tracer.recording.endless import refuse_endless_loops
from trntune.tracer.recording.silence import Silence
from trntune.tracer.recording.syntax import Loop, loops_around
from trntune.tracer.values.place import is_ours

INSTRUCTION_LIMIT = 50_000_000
_INTERVAL = 100_000  # instructions
_INTERVAL_SECONDS = 0.3  # of CPU time, between looks at `while` loops
_MARGIN = 2  # a triangular nest starts at twice its mean pace

_RANGE = re.compile(r"(\w+\.)*(affine_|sequential_|static_)?range")
_HARMLESS_CALL = re.compile(r"(\w+\.)*(len|min|max|int|cdiv|\w*ceil\w*)")


class Iteration(NamedTuple):
    loop: Hashable
    position: int
    length: int


class Progress(NamedTuple):
    instructions: int
    nest: list[Iteration]  # outermost first, as far in as the loops are understood


def _iteration(loop: Loop, frame: FrameType) -> Iteration | None:
    if not isinstance(loop, ast.For) or any(
        isinstance(node, ast.Break | ast.Return) for node in ast.walk(loop)
    ):
        return None
    calls = [ast.unparse(node.func) for node in ast.walk(loop.iter) if isinstance(node, ast.Call)]
    if not isinstance(loop.iter, ast.Call) or not _RANGE.fullmatch(calls[0]):
        return None
    if not all(map(_HARMLESS_CALL.fullmatch, calls[1:])):
        return None
    text = ", ".join(map(ast.unparse, [loop.target, *loop.iter.args]))
    try:
        index, *limits = eval(text, frame.f_globals, frame.f_locals)
        if all(type(number) is int for number in (index, *limits)):
            return Iteration(loop, range(*limits).index(index), len(range(*limits)))
    except Exception:  # the body has changed what the loop's head read
        pass
    return None


def _progress(instructions: int, frames: list[FrameType]) -> Progress:
    """`frames` are the kernel's, outermost first."""
    nest: list[Iteration] = []
    for frame in frames:
        for loop in loops_around(frame):
            iteration = _iteration(loop, frame)
            if iteration is None:
                return Progress(instructions, nest)
            nest.append(iteration)
        nest.append(Iteration((frame.f_code, frame.f_lasti), 0, 1))
    return Progress(instructions, nest)


def _foreseen(earlier: Progress, later: Progress) -> int:
    """The instructions at the end of the loops that ran at both times, if they keep their pace."""
    before, after, iterations = 0, 0, 1  # of the innermost such loop, over the whole nest
    for old, new in zip(earlier.nest, later.nest, strict=False):
        if (old.loop, old.length) != (new.loop, new.length):
            break
        iterations *= new.length
        before, after = before * new.length + old.position, after * new.length + new.position
    if after < before:
        return later.instructions
    # Each time may lie anywhere within its iteration, so this is the slowest pace that fits.
    made, begun = later.instructions - earlier.instructions, after - before + 1
    return later.instructions + made * (iterations - after - 1) // begun


def check_length(instructions: int) -> None:
    if instructions > INSTRUCTION_LIMIT:
        raise KernelError("the loops unroll to more than the limit of 50 M instructions")


class Pace:
    """Watches the frames that `caller` starts."""

    def __init__(self, caller: FrameType) -> None:
        self._caller = id(caller)
        self._progress = Progress(0, [])
        self._next_look = 0.0

    def _frames(self, frame: FrameType) -> list[FrameType]:
        """The kernel's, outermost first."""
        frames = []
        while frame.f_back is not None and id(frame) != self._caller:
            frames += [] if is_ours(frame) else [frame]
            frame = frame.f_back
        return frames[::-1]

    def check(self, instructions: int) -> None:
        if instructions <= self._progress.instructions + _INTERVAL:
            return
        frames = self._frames(sys._getframe())
        earlier, self._progress = self._progress, _progress(instructions, frames)
        check_length(max(instructions, _foreseen(earlier, self._progress) // _MARGIN))
        self._look_at_while_loops()

    def _look_at_while_loops(self) -> None:
        start = time.process_time()
        if start < self._next_look:
            return
        self._next_look = math.inf  # the timer may go off again meanwhile
        refuse_endless_loops(self._frames(sys._getframe()))
        self._next_look = start + 10 * (time.process_time() - start)  # so looking costs a tenth

    @contextmanager
    def timed(self, instructions: Callable[[], int]) -> Iterator[None]:
        """Also looks while no instruction is made, where the timer of CPU time is free to use."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGVTALRM) != signal.SIG_DFL:
            yield
            return
        silence = Silence(instructions)

        def look(*_: object) -> None:
            silence.look(self._frames(sys._getframe()))
            self._look_at_while_loops()
            signal.setitimer(signal.ITIMER_VIRTUAL, _INTERVAL_SECONDS)  # so looks never nest

        signal.signal(signal.SIGVTALRM, look)
        signal.setitimer(signal.ITIMER_VIRTUAL, _INTERVAL_SECONDS)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
