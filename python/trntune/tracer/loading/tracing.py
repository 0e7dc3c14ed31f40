"""Runs a kernel on shapes alone, once for each core, and records what it does."""

from __future__ import annotations

import builtins
import inspect
import io
import math
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from trntune.errors import KernelError
from trntune.tracer.language import movement, operators, staging
from trntune.tracer.loading.arguments import Shape, as_enumeration, replace_tensors
from trntune.tracer.loading.failures import explain
from trntune.tracer.packages import modules
from trntune.tracer.packages.launch import Kernel
from trntune.tracer.recording import loops
from trntune.tracer.recording.allocation import ndarray
from trntune.tracer.recording.marks import marking_loops
from trntune.tracer.recording.pace import Pace
from trntune.tracer.recording.recorder import ACTIVE, Recorder
from trntune.tracer.recording.settings import Settings
from trntune.tracer.recording.silence import Stalled
from trntune.tracer.recording.snapshot import Snapshot
from trntune.tracer.recording.unrolling import differing_loops
from trntune.tracer.recording.watching import Watcher
from trntune.tracer.rules import verdict
from trntune.tracer.values import dtypes, layout
from trntune.tracer.values.place import Place
from trntune.tracer.values.symbols import Retrace
from trntune.tracer.values.tile import Tile
from trntune.tracer.values.view import Storage


def unwrap(kernel: Any) -> Callable[..., Any]:
    """The plain function inside a kernel's decorators, ours or the vendor's."""
    function = kernel
    for _ in range(32):
        inner = getattr(function, "__wrapped__", None) or getattr(function, "func", None)
        if inner is None:
            break
        function = inner
    if not inspect.isfunction(function):
        raise KernelError(f"{kernel!r} is not a kernel function")
    return function


def _entry_of(kernel: Any) -> Place:
    code = unwrap(kernel).__code__
    return Place(code.co_filename, code.co_firstlineno)


def _is_legacy(kernel: Any) -> bool:
    if isinstance(kernel, Kernel):
        return kernel.legacy
    names = unwrap(kernel).__globals__.values()
    used = {value.__name__ for value in names if isinstance(value, modules.Offered)}
    return "neuronxcc.nki.language" in used and "nki.language" not in used


def _parameters(
    active: Recorder, function: Callable[..., Any], args: Any, kwargs: Any
) -> inspect.BoundArguments:
    """The arguments, with a tensor in HBM for each shape."""
    signature = inspect.signature(function)
    try:
        bound = signature.bind(*args, **kwargs)
    except TypeError as error:
        names = ", ".join(signature.parameters)
        raise KernelError(
            f"{function.__name__}({names}): {error}", *active.sources.places[active.site]
        ) from None

    def make(shape: Shape, name: str) -> Tile:
        whole = layout.whole(active, layout.SHARED_HBM, *shape)
        form = active.tensors.define(whole, active.site, tensor=name, input=active.tape.tensors + 1)
        storage = Storage(active.tape.add_tensor(form))
        storage.name = name
        return Tile(whole, storage, 0)

    for name, value in bound.arguments.items():
        value = as_enumeration(value, signature.parameters[name])
        bound.arguments[name] = replace_tensors(value, name, make)
    return bound


def _tensors_in(value: Any) -> list[Tile]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tile for item in value for tile in _tensors_in(item)]
    return [value] if isinstance(value, Tile) else []


def _with_shapes(value: Any) -> Any:
    """A named tuple becomes a plain one."""
    if isinstance(value, dict):
        return {key: _with_shapes(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_with_shapes, value))
    return Shape(value.dtype, value.shape) if isinstance(value, Tile) else value


def _name_results(active: Recorder, returned: Any) -> None:
    tiles, named = _tensors_in(returned), set()
    private = [tile.storage.declared_at for tile in tiles if tile.storage.declared_at]
    if private and active.launch.cores > 1:  # before NKI 0.3, both cores wrote a result in nl.hbm
        raise Retrace(("result", place) for place in private)
    if not active.tape.instructions and active.launch.cores == 1 and not tiles:
        raise KernelError("the function makes no instruction, and returns no tensor")
    active.tape.returned = _with_shapes(returned) if tiles else None
    for tile in tiles:
        is_whole = tile.size * tile.itemsize == tile.layout.extent[1] and tile.is_contiguous()
        if tile.layout.on_chip or not is_whole or tile.storage in named:
            copy = ndarray(tile.shape, tile.dtype, layout.SHARED_HBM)
            movement.store(copy, tile)
            tile = copy
        named.add(tile.storage)
        active.act({"output": tile.storage.number, "shape": tile.shape, "dtype": tile.dtype.bir})


def _record(active: Recorder, kernel: Any, args: Any, kwargs: Any, state: Snapshot) -> None:
    function = unwrap(kernel)
    entry = active.entry = active.site = active.sources.source_at(
        _entry_of(kernel), function.__name__
    )
    bound = _parameters(active, function, args, kwargs)
    watcher = None
    if active.settings.watched_lines:
        lines, own_file = active.settings.watched_lines, function.__code__.co_filename
        watcher = active.watcher = Watcher(active, lines, own_file)
    while active.launch.core < active.launch.cores:  # the launch sets the number of cores
        state.restore()
        active.act({"core": active.launch.core})
        active.constants.clear()
        active.site, active.launch.next_shared = entry, 0
        for dtype in dtypes.ALL:
            if ("ones", dtype.name) in active.deoptimized:
                staging.row_of_ones(dtype)
        active.site = 0
        returned = kernel(*bound.args, **bound.kwargs)
        loops.require_closed(active, 0)
        active.site = entry
        if active.launch.core == 0:
            active.evidence.arguments = bound.arguments
            active.evidence.results = _tensors_in(returned)
            _name_results(active, returned)
        active.launch.core += 1
    active.act({"hoist": active.hoists, "legacy": active.legacy})
    if watcher is not None:
        watcher.require_all_seen()


@contextmanager
def _math_built_in() -> Iterator[None]:
    """The vendor's parser knows `math` without an import, and some of its own kernels use that."""
    added = "math" not in vars(builtins)
    vars(builtins).setdefault("math", math)
    try:
        yield
    finally:
        if added:
            vars(builtins).pop("math", None)


class _Tracer:
    """Traces one call of a kernel, as often as it takes to find the shortcuts that hold."""

    def __init__(self, kernel: Any, args: Any, kwargs: Any, settings: Settings, grid: Any) -> None:
        self._state = Snapshot([kernel, args, kwargs])
        self._legacy = _is_legacy(kernel)
        self._kernel = Kernel(kernel, self._legacy, grid) if grid else kernel
        self._args, self._kwargs, self._settings = args, kwargs, settings
        self._deoptimized: frozenset[Hashable] = frozenset()

    def _recorder(self, on_trial: frozenset[Hashable] = frozenset()) -> Recorder:
        legacy = self._legacy != ("other generation" in self._deoptimized)
        pace = Pace(sys._getframe(1))
        active = Recorder(self._settings, operators, pace, legacy, self._deoptimized, on_trial)
        # A proof can fail after its body has run, and an iterator cannot go back for another try.
        active.proves_loops = not self._state.has_iterators()
        return active

    def _run(self, active: Recorder) -> None:
        token = ACTIVE.set(active)
        try:
            with active.pace.timed(lambda: active.tape.instructions), marking_loops(active):
                _record(active, self._kernel, self._args, self._kwargs, self._state)
        finally:
            ACTIVE.reset(token)
            self._state.restore()

    def reference(self) -> Recorder:
        """Traces again, with fewer shortcuts, until none has turned out wrong."""
        while True:
            active = self._recorder()
            try:
                self._run(active)
                return active
            except Retrace as retrace:
                sites = retrace.sites
                if sites <= self._deoptimized:
                    raise KernelError("a kernel cannot mix nki with neuronxcc.nki") from None
            except (Exception, SystemExit) as error:
                # A symbol may be to blame, and a message is clearer with numbers in it.
                sites = frozenset(loop.site for loop in active.loops)
                if not sites:
                    raise explain(error, _entry_of(self._kernel)) from error
            if (moved := self._state.moved_iterator()) is not None:
                raise KernelError(
                    f"the kernel must be traced again, but has used up part of {moved!r}: "
                    "make that iterator inside the kernel",
                    *_entry_of(self._kernel),
                )
            self._deoptimized |= sites

    def with_more_loops(self, reference: Recorder) -> Recorder:
        """Keeps as loops those that ran in full for lack of a proof, where that changes nothing."""
        on_trial = frozenset(reference.unproven)
        while on_trial:
            active = self._recorder(on_trial)
            try:
                with redirect_stdout(io.StringIO()):
                    self._run(active)
                tried = {n: site for n, site in active.loop_sites.items() if site in on_trial}
                blamed = {tried[n] for n in differing_loops(reference.tape, active.tape, tried)}
                if tried and not blamed:
                    return active
            except Retrace as retrace:
                blamed = set(retrace.sites)
            except (Exception, SystemExit, Stalled):
                blamed = {loop.site for loop in active.loops}
            on_trial -= on_trial & blamed or on_trial
        return reference


def record(
    kernel: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    settings: Settings,
    grid: Any = None,
) -> Recorder:
    tracer = _Tracer(kernel, args, kwargs, settings, grid)
    with modules.offered(), _math_built_in():
        try:
            recorded = tracer.reference()
        except Stalled as stalled:
            raise stalled.error from None
        if not settings.marks_loops:
            recorded = tracer.with_more_loops(recorded)
    verdict.judge(recorded, unwrap(kernel))
    return recorded
