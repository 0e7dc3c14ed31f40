"""Copies of the Python state that a kernel can reach.

A kernel is ordinary Python, and may keep an allocator or a list of tiles. A copy tells whether a
loop's body changed such a thing, and puts it back before the kernel is traced again.
"""

from __future__ import annotations

import functools
import gc
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import IOBase
from operator import is_, length_hint
from types import (
    CellType,
    FunctionType,
    GeneratorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from trntune.tracer.values.place import is_users, module_of

_ATOMS = (int, float, str, bytes, type(None))
_LARGEST_ARRAY = 1 << 20  # bytes; a larger one is taken for test data, which is slow to copy
_GENERATORS = (("random", "Random"), ("numpy", "Generator"), ("numpy", "RandomState"))
_WRAPPERS = (tuple, frozenset, MethodType, functools.partial, property, staticmethod, classmethod)


class Copy:
    """Of the items of a list, set, deque or bytearray."""

    def __init__(self, holder: Any) -> None:
        self.holder = holder
        self.items = self._read()

    def _read(self) -> list[Any]:
        return list(self.holder)

    def has_changed(self) -> bool:
        now = self._read()
        return len(now) != len(self.items) or not all(map(is_, now, self.items))

    def restore(self) -> None:
        self.holder.clear()
        (self.holder.update if isinstance(self.holder, set) else self.holder.extend)(self.items)


class _DictCopy(Copy):
    def _read(self) -> list[Any]:
        return [part for item in self.holder.items() for part in item]

    def _saved(self) -> dict[Any, Any]:
        return dict(zip(self.items[::2], self.items[1::2], strict=True))

    def restore(self) -> None:
        self.holder.clear()
        for key, value in self._saved().items():
            self.holder[key] = value


class AttributeCopy(_DictCopy):
    """Of what is in no dictionary that can be written: a class's attributes, slots, a cell."""

    def _attributes(self) -> dict[str, Any]:
        if isinstance(self.holder, type):
            return dict(vars(self.holder))
        found = {}
        for name in _slots(self.holder.__class__):
            with suppress(AttributeError, ValueError):  # it has no value yet
                found[name] = getattr(self.holder, name)
        return found

    def _read(self) -> list[Any]:
        return [part for item in self._attributes().items() for part in item]

    def restore(self) -> None:
        owner: Any = type if isinstance(self.holder, type) else object
        now, saved = self._attributes(), self._saved()
        for name in now.keys() - saved.keys():
            owner.__delattr__(self.holder, name)
        for name, value in saved.items():
            if name not in now or now[name] is not value:
                owner.__setattr__(self.holder, name, value)


class _ArrayCopy(Copy):
    def __init__(self, holder: Any) -> None:
        self.holder, self.items, self._values = holder, [], holder.copy()

    def has_changed(self) -> bool:
        return bool(self.holder.tobytes() != self._values.tobytes())

    def restore(self) -> None:
        self.holder[...] = self._values


class _RandomCopy(Copy):
    """Of a generator of random numbers, Python's or NumPy's."""

    def __init__(self, holder: Any) -> None:
        self.holder, self.items = getattr(holder, "bit_generator", holder), []
        self._state = self.holder.__getstate__()

    def has_changed(self) -> bool:
        return True

    def restore(self) -> None:
        self.holder.__setstate__(self._state)


def _shared_generators() -> list[Any]:
    """Those behind `random.random` and `numpy.random.random`."""
    modules = (sys.modules.get(name) for name in ("random", "numpy.random"))
    return [getattr(getattr(module, "random", None), "__self__", None) for module in modules]


@functools.lru_cache(maxsize=256)
def _slots(kind: Any) -> list[str]:
    if kind is CellType:
        return ["cell_contents"]
    members = (item for base in kind.__mro__ for item in vars(base).items())
    return [name for name, member in members if type(member) is MemberDescriptorType]


def copy_of(value: Any) -> Copy | None:
    """None if the value is no container that can be copied."""
    if isinstance(value, list | set | deque | bytearray):
        return Copy(value)
    if isinstance(value, dict):
        return _DictCopy(value)
    if isinstance(value, CellType):
        return AttributeCopy(value)
    is_array = type(value) is getattr(sys.modules.get("numpy"), "ndarray", None)
    if is_array and value.nbytes <= _LARGEST_ARRAY and not value.dtype.hasobject:
        return _ArrayCopy(value)
    if (type(value).__module__.partition(".")[0], type(value).__name__) in _GENERATORS:
        return _RandomCopy(value)
    return None


def _children(value: Any) -> list[Any]:
    """What leads on to the user's state. A library's own state is not looked into."""
    if isinstance(value, FunctionType):
        if not is_users(module_of(value)):
            return [getattr(value, "__wrapped__", None)]
        defaults = (value.__defaults__, value.__kwdefaults__)
        return [*(value.__closure__ or ()), *defaults, vars(value), value.__globals__]
    if isinstance(value, ModuleType):
        return [vars(value)] if is_users(value.__name__) else []
    if isinstance(value, type):
        return list(value.__bases__)
    if is_users(type(value).__module__) or isinstance(value, SimpleNamespace):
        return [getattr(value, "__dict__", None), type(value), *gc.get_referents(value)]
    if isinstance(value, _WRAPPERS):
        return gc.get_referents(value)
    return [vars(value).get("__wrapped__")] if hasattr(value, "__dict__") else []


def _position(iterator: Iterator[Any]) -> object:
    """As much as shows of how far it has come."""
    if isinstance(iterator, GeneratorType):
        frame = iterator.gi_frame
        return frame and (frame.f_lasti, [*map(id, frame.f_locals.values())])
    return length_hint(iterator), repr(iterator), [*map(id, gc.get_referents(iterator))]


class Snapshot:
    """Of all that `roots` lead to. Iterators, which cannot be put back, are only watched."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self._copies: list[Copy] = []
        self._iterators: list[tuple[Iterator[Any], object]] = []
        seen: dict[int, Any] = {}
        stack = [*roots, *_shared_generators()]
        while stack:
            value = stack.pop()
            if type(value) not in _ATOMS and id(value) not in seen:
                seen[id(value)] = value
                stack += self._save(value)

    def _save(self, value: Any) -> list[Any]:
        """Returns what the value leads to."""
        if type(value) is dict and "__build_class__" in value:  # the builtins
            return []
        is_own = is_users(module_of(value)) and not isinstance(value, FunctionType)
        copy = copy_of(value) or (AttributeCopy(value) if is_own else None)
        if copy is not None:
            self._copies.append(copy)
            return copy.items + (_children(value) if is_own else [])
        if isinstance(value, Iterator) and not isinstance(value, IOBase):
            self._iterators.append((value, _position(value)))
        return _children(value)

    def has_iterators(self) -> bool:
        return bool(self._iterators)

    def moved_iterator(self) -> object | None:
        return next((one for one, start in self._iterators if _position(one) != start), None)

    def restore(self) -> None:
        for copy in self._copies:
            if copy.has_changed():
                copy.restore()
