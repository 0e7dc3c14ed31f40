"""Loops of the current generation, and directives."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from trntune.tracer.isa.control import VirtualRegister, branch, register_alloc, trip_count
from trntune.tracer.recording.instruction import Instruction, instruction
from trntune.tracer.recording.pace import check_length
from trntune.tracer.recording.recorder import recorder
from trntune.tracer.values.tile import Tile


def unrolled_range(start: Any, stop: Any = None, step: Any = 1, **_: Any) -> range:
    """A loop that is unrolled."""
    return range(start) if stop is None else range(start, stop, step)


def dynamic_range(start: Any, stop: Any = None, step: int = 1) -> Iterator[int]:
    """Unrolled by `--trip-count` unless its bounds are constants, with a barrier at each branch."""
    ends = (0, start) if stop is None else (start, stop)
    first, last = (end.known if isinstance(end, VirtualRegister) else end for end in ends)
    if first is None or last is None or isinstance(last, Tile):
        first = first or 0
        last = first + trip_count() * step
    active, indices = recorder(), range(first, last, step)
    for index in indices:
        before = active.tape.instructions
        branch()
        yield index
        check_length((active.tape.instructions - before) * len(indices))
    branch()


def fori_loop(
    lower: Any, upper: Any, body_fun: Callable[[VirtualRegister], object], step: int = 1
) -> None:
    """As `dynamic_range`."""
    for index in dynamic_range(lower, upper, step):
        body_fun(register_alloc(index))


def while_loop(
    init: VirtualRegister, body_fun: Callable[[VirtualRegister], VirtualRegister]
) -> None:
    """Unrolled by `--trip-count`, with a barrier at each branch."""
    condition = init
    for _ in dynamic_range(0 if init.known == 0 else trip_count()):
        condition = body_fun(condition)


@contextmanager
def no_reorder() -> Iterator[None]:
    """Each engine runs the instructions within in the order written."""
    active = recorder()
    active.flush()
    before, active.keep_order = active.keep_order, True
    yield
    active.flush()
    active.keep_order = before


@instruction
def device_print(print_prefix: str, tensor: Tile, mask: Any = None) -> Instruction:
    """DevicePrint, which prints nothing here."""
    return Instruction("DevicePrint", [], [tensor], engine="SP")
