"""Operations that are made of others.

Like an `@instruction`, a `@compound` function depends only on the layouts of its tiles and on its
plain arguments. So once a call has been seen a few times, a recipe takes the function's place.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Hashable
from enum import Enum
from typing import Any, TypeVar, cast

from trntune.tracer.recording.pending import Pending, Way, Writer
from trntune.tracer.recording.recipes import Recipe, stand_in, watch
from trntune.tracer.recording.recorder import ACTIVE, Recorder, Watching, recorder
from trntune.tracer.values import indices
from trntune.tracer.values.dtypes import DType
from trntune.tracer.values.tile import AnnotatedTile, Tile
from trntune.tracer.values.view import Storage

Function = TypeVar("Function", bound=Callable[..., Any])
Call = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]

_PLAIN = (int, float, str, type(None), type, DType, Enum)
_TILES = (Tile, AnnotatedTile)


class _Unusual(Exception):
    """An argument that no recipe can stand for."""


def _signature(value: Any, tiles: list[Tile]) -> Hashable:
    """Equal for arguments that an operation treats alike."""
    kind = type(value)
    if kind is AnnotatedTile and value.index is None and value.mask is None:
        tiles.append(value)
        return value.layout if value.overrun is None else (value.layout, "overrun")
    if isinstance(value, _PLAIN) or callable(value):
        return kind, value
    if isinstance(value, tuple | list) and all(isinstance(item, int) for item in value):
        return (*value, *map(type, value))
    raise _Unusual


def _mask_signature(mask: Any, tiles: list[Tile]) -> Hashable:
    limits = indices.limits([mask])
    if not limits:
        return limits is None
    origins = [getattr(tile, "origins", ()) for tile in tiles]
    places = [{origin: dim for dim, origin in enumerate(own)} for own in origins]
    return tuple(
        (position, rank, axis.size, start, stop, *(dims.get(axis.origin) for dims in places))
        for position, rank, axis, start, stop in limits
    )


def _call(_: Recorder, call: Call) -> Any:
    return call[0](*call[1], **call[2])


def _on_stand_ins(call: Call) -> Any:
    function, args, kwargs = call
    count = 0

    def replaced(value: Any) -> Any:
        nonlocal count
        if type(value) not in _TILES:
            return value
        count += 1
        return stand_in(value, count - 1)

    positional = [replaced(value) for value in args]
    return function(*positional, **{key: replaced(item) for key, item in kwargs.items()})


def _are_plain(tiles: list[Tile]) -> bool:
    return all(type(tile.storage.number) is int and not tile.layout.blocks for tile in tiles)


class _Habit:
    """What the first of a set of like calls returned, and the recipes learnt since."""

    def __init__(self, result: Tile | None, writer: Writer | None) -> None:
        self.result = result
        self.writer = writer
        self.recipe: Recipe | None = None  # of a call that does its work at once
        self.writes: dict[Hashable, Recipe | None] = {}  # of one that is held back

    def repeat(self, active: Recorder, call: Call, tiles: list[Tile]) -> Any:
        if self.writer is not None:
            assert self.result is not None
            result = Tile(self.result.layout, Storage(None), 0)
            active.pending = held = _Repeated(result, active.site, self.writer)
            held.writes, held.call, held.tiles = self.writes, call, tiles
            return result
        number = active.tape.tensors + 1
        if self.recipe is not None:
            self.recipe.follow(active, tiles)
        elif _are_plain(tiles):
            self.recipe = watch(active, tiles, lambda: _on_stand_ins(call))
        else:
            return _call(active, call)
        return None if self.result is None else Tile(self.result.layout, Storage(number), 0)


class _Repeated(Pending):
    """Its `writer` is an earlier call's, and tells only where the result may go."""

    __slots__ = ("call", "tiles", "writes")
    call: Call
    tiles: list[Tile]
    writes: dict[Hashable, Recipe | None]

    def write(self, way: Way, dst: Tile) -> None:
        active, tiles = recorder(), [*self.tiles, dst]
        key: Hashable = dst.layout
        if dst is not self.result:
            shared = (tile.storage is dst.storage for tile in self.tiles)
            key = (way, dst.layout, getattr(dst, "overrun", None), *shared)
        recipe = self.writes.get(key)
        if recipe is not None:
            recipe.follow(active, tiles)
        elif _are_plain(tiles):
            _on_stand_ins(self.call)
            twin = stand_in(dst, len(self.tiles))
            self.writes[key] = watch(active, tiles, lambda: active.write_pending(way, twin))
        else:
            _call(active, self.call)
            active.write_pending(way, dst)


def _witnessed(active: Recorder, key: Hashable, call: Call) -> Any:
    site, result = active.site, _call(active, call)
    active.witness(key, site, *call).result = result
    return result


def _first_call(active: Recorder, key: Hashable, call: Call) -> Any:
    tensors, instructions = active.tape.tensors, active.tape.instructions
    result = _witnessed(active, key, call)
    pending, habit = active.pending, None
    if pending is not None:
        if pending.result is result and (tensors, instructions) == (
            active.tape.tensors,
            active.tape.instructions,
        ):
            habit = _Habit(result, pending.writer)
    elif result is None or (
        type(result) is Tile
        and result.layout.on_chip
        and (result.storage.number, result.offset) == (tensors + 1, 0)
    ):
        habit = _Habit(result, None)
    active.plans[key] = habit or False
    return result


def _dispatch(active: Recorder, call: Call) -> Any:
    function, args, kwargs = call
    key: list[Hashable] = [function, active.site, active.launch.core, active.keep_order]
    tiles: list[Tile] = []
    try:
        for value in args:
            if type(value) is Tile:
                tiles.append(value)
                key.append(value.layout)
            else:
                key.append(_signature(value, tiles))
        for name, value in kwargs.items():
            if type(value) is Tile:
                tiles.append(value)
                key += (name, value.layout)
            elif name != "mask" and name != "name":
                key += (name, _signature(value, tiles))
    except _Unusual:
        return _witnessed(active, (function, active.site), call)
    if "mask" in kwargs:
        key.append(_mask_signature(kwargs["mask"], tiles))
    habit = active.plans.get(tuple(key))
    if habit is None:
        return _first_call(active, tuple(key), call)
    return habit.repeat(active, call, tiles) if habit else function(*args, **kwargs)


def _watched(active: Recorder, watcher: Watching, call: Call) -> Any:
    """Shows the operation's result or, if it returns none, its first tile."""
    instructions, result = active.tape.instructions, _call(active, call)
    if active.holds_back(result):
        active.watched = active.pending
    elif active.tape.instructions > instructions:
        tiles = [one for one in (result, *call[1], *call[2].values()) if isinstance(one, Tile)]
        if tiles:
            watcher.show(active.site, tiles[0])
    return result


def _at_callers_line(function: Function, run: Callable[[Recorder, Call], Any]) -> Function:
    get_frame, get_active = sys._getframe, ACTIVE.get

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        active = get_active() or recorder()
        if active.site:
            return function(*args, **kwargs)
        if active.pending is not None:
            active.flush()
        active.site = active.sources.locate(get_frame(1))
        try:
            if active.watcher is not None and active.watcher.watches(active.site):
                return _watched(active, active.watcher, (function, args, kwargs))
            return run(active, (function, args, kwargs))
        finally:
            active.site = 0

    return cast(Function, call)


def compound(function: Function) -> Function:
    """Whatever the function emits gets the source line of its caller."""
    return _at_callers_line(function, _dispatch)


def stateful(function: Function) -> Function:
    """The same, for a function that also depends on the calls before."""
    return _at_callers_line(function, _call)
