"""`@nki.jit` and its kin, and the launch of a kernel over a grid."""

from __future__ import annotations

import functools
import operator
import re
import sys
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ClassVar

from trntune.errors import KernelError, NeedsChip
from trntune.tracer.recording import loops
from trntune.tracer.recording.recorder import ACTIVE, LaunchedOutsideTrace, Recorder
from trntune.tracer.values.place import is_ours
from trntune.tracer.values.symbols import Retrace


@dataclass(frozen=True)
class GridAxis:
    """`programs` in turn on each of `cores`. The cores take every other id if `interleaved`."""

    programs: int
    cores: int = 1
    interleaved: bool = True

    def __mul__(self, programs: int) -> GridAxis:
        return spmd_dim(self, programs)

    def __rmul__(self, programs: int) -> GridAxis:
        return spmd_dim(programs, self)


def nc(cores: int) -> GridAxis:
    return GridAxis(1, cores)


def spmd_dim(outer: Any, inner: Any = 1) -> GridAxis:
    first, second = _axis(outer), _axis(inner)
    return GridAxis(first.programs * second.programs, first.cores * second.cores, first.cores == 1)


def _axis(value: Any) -> GridAxis:
    axis = value if isinstance(value, GridAxis) else GridAxis(operator.index(value))
    if min(axis.programs, axis.cores) < 1:
        raise KernelError("every axis of a launch grid must be at least 1")
    return axis


def parse_grid(text: str) -> tuple[GridAxis, ...]:
    """`2`, `4,8`, `4x8`, `nc(2)` or `4*nc(2),8`."""
    axes = []
    for part in re.split("[,x]", text.replace(" ", "").lower()):
        factors = [re.fullmatch(r"(nc\()?(\d+)(?(1)\))", factor) for factor in part.split("*")]
        values = [nc(int(found[2])) if found[1] else int(found[2]) for found in factors if found]
        if len(values) != len(factors) or len(values) > 2:
            raise KernelError(f"'{text}' is not a grid such as 2, 4,8 or 4*nc(2)")
        axes.append(spmd_dim(*values))
    return tuple(axes)


# While a kernel's file is loaded, its own launches are tests that nobody has asked for.
LOADING = ContextVar("trntune loading", default=False)


class Kernel:
    """A decorated function. `kernel[grid]` is the same with a launch grid."""

    # What a launch by host code does: `trntune.offered` and `trntune.load` set it.
    simulate: ClassVar[Callable[[Kernel, tuple[Any, ...], dict[str, Any]], Any] | None] = None
    measures = False  # it is launched for its time on a chip

    def __init__(self, func: Callable[..., Any], legacy: bool, grid: Any = ()) -> None:
        if isinstance(func, Kernel):
            grid = grid or func.grid
            vars(self).update(vars(func))
            func = func.func
        functools.update_wrapper(self, func)
        self.func: Callable[..., Any] = func
        self.legacy = legacy
        self.grid: tuple[GridAxis, ...] = tuple(
            map(_axis, grid if isinstance(grid, tuple | list) else [grid])
        )

    def __getitem__(self, grid: Any) -> Kernel:
        return Kernel(self, self.legacy, grid)

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        active = ACTIVE.get()
        if active is None:
            return self._launch_from_host(args, kwargs)
        if self.legacy != active.legacy and not active.tape.instructions:
            raise Retrace(["other generation"])
        caller = sys._getframe(1)
        site = 0 if is_ours(caller) else active.sources.locate(caller)
        active.evidence.launches[self.func, site] = self.grid
        active.hoists &= not getattr(self, "skips_middle_end", False)
        active.ignores_placement |= getattr(self, "ignores_placement", False)
        if not self.grid or active.launch.grid:
            return self.func(*args, **kwargs)
        return _launch(active, self._placed_grid(active), lambda: self.func(*args, **kwargs))

    def _launch_from_host(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if Kernel.simulate is None or LOADING.get():
            raise LaunchedOutsideTrace("a launch is left out while a kernel's file is loaded")
        if self.measures:
            raise NeedsChip("benchmark and profile need a chip; trntune.predict gives a prediction")
        return Kernel.simulate(self, args, kwargs)

    def _placed_grid(self, active: Recorder) -> tuple[GridAxis, ...]:
        grid = self.grid
        if not self.legacy:  # the one number is the LNC
            grid = tuple(nc(axis.programs * axis.cores) for axis in grid)
        cores = functools.reduce(operator.mul, (axis.cores for axis in grid))
        if cores > active.chip.logical_cores:
            raise KernelError(
                f"the launch needs {cores} cores, and a logical core of {active.chip.name} "
                f"has at most {active.chip.logical_cores}"
            )
        active.launch.cores = max(active.launch.cores, cores)
        return grid


def _launch(active: Recorder, grid: tuple[GridAxis, ...], program: Callable[[], Any]) -> Any:
    """Runs this core's programs of the grid."""
    first_shared, result = active.launch.next_shared, None

    def run(ids: tuple[Any, ...]) -> None:
        nonlocal result
        if len(ids) == len(grid):
            active.launch.program_ids, active.launch.next_shared = ids, first_shared
            depth = len(active.loops)
            result = program()
            loops.require_closed(active, depth)
            return
        axis = grid[len(ids)]
        core = active.launch.core % axis.cores
        site, name = ("grid", len(ids)), f"program{len(ids)}"
        for index in loops.counted(active, site, name, axis.programs, active.entry):
            run(
                (
                    *ids,
                    index * axis.cores + core if axis.interleaved else core * axis.programs + index,
                )
            )

    active.launch.grid = tuple(axis.programs * axis.cores for axis in grid)
    run(())
    active.launch.grid = active.launch.program_ids = ()
    return result


def decorator(legacy: bool, measures: bool = False) -> Callable[..., Any]:
    """Takes a function, or only options, which are the vendor's compiler's business."""

    def jit(func: Any = None, *_: Any, **options: Any) -> Any:
        func = func or options.get("kernel") or options.get("fn")
        if func is None:
            return jit
        kernel = Kernel(func, legacy)
        kernel.measures = measures
        return kernel

    return jit


def simulate_kernel(kernel: Any, *args: Any, **kwargs: Any) -> Any:
    legacy = kernel.legacy if isinstance(kernel, Kernel) else True
    return decorator(legacy)(kernel)(*args, **kwargs)
