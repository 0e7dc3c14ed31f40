"""Proves that every iteration of a loop would do what its body did once, with a symbol.

That holds if the body leaves Python's state as it found it, depends on nothing else, and cannot
tell the symbol from an int. So all that it can get hold of is examined before it runs. Each thing
must be a constant, a container that is compared afterwards, or code that passes the same test.
Whatever is not known to be one of those fails the proof, which costs only time.
"""

from __future__ import annotations

import builtins
import functools
import sys
from collections import namedtuple
from collections.abc import Iterable
from contextlib import suppress
from enum import EnumMeta
from types import BuiltinFunctionType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from trntune.tracer.legacy.bytecode import Body, Uses, uses_of
from trntune.tracer.recording.snapshot import AttributeCopy, Copy, copy_of
from trntune.tracer.values.dtypes import DType
from trntune.tracer.values.indices import Index, Mask
from trntune.tracer.values.place import is_users, module_of
from trntune.tracer.values.symbols import Symbol
from trntune.tracer.values.tile import AnnotatedTile, Tile

_MOST_VALUES = 5000  # beyond this, running the loop is quicker than the proof
_MISSING = object()

_NamedTuple = namedtuple("_NamedTuple", "field")
_CONSTANTS = frozenset(
    [int, float, bool, str, bytes, range, type(None), type(...), type(_NamedTuple.field)]
).union([DType, Index, Mask, Symbol, Tile, AnnotatedTile])
_PURE_BUILTINS = frozenset(
    [abs, all, any, bool, dict, divmod, enumerate, filter, float, format, int, len, list, map, max]
).union([min, pow, print, range, repr, reversed, round, set, slice, sorted, str, sum, tuple, zip])
# Kernels name these as operators. NumPy's ufuncs and types count too.
_PURE_NUMPY = ("amax", "amin", "dtype", "finfo", "iinfo", "max", "mean", "min", "prod", "sum")
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")


class _Unknown(Exception):
    """The body can reach something whose effects are not known."""


def _is_pure_library_value(value: Any) -> bool:
    if isinstance(value, BuiltinFunctionType):
        return value in _PURE_BUILTINS or value.__module__ == "math"
    if type(value) is type and value.__module__ == "builtins":
        return value in _PURE_BUILTINS or issubclass(value, Exception)
    numpy = sys.modules.get("numpy")
    if numpy is None:
        return False
    if callable(value) and any(value is getattr(numpy, name) for name in _PURE_NUMPY):
        return True
    kind = value if isinstance(value, type) else type(value)
    return issubclass(kind, (numpy.ufunc, numpy.number, numpy.bool_, numpy.dtype))


def _is_generated(name: str, member: Any) -> bool:
    """Python's own part of a class. Special methods that the user wrote are not."""
    if name.startswith("__") and isinstance(member, FunctionType):
        written = getattr(member, "__wrapped__", member).__code__.co_filename != "<string>"
        return name in _CONSTRUCTORS or not (written and is_users(member.__module__))
    return name.startswith("__") or name in vars(_NamedTuple)


def _wrapped_by(value: Any) -> list[Any] | None:
    """What a value holds, if it is no more than that."""
    kind = type(value)
    if kind in (tuple, frozenset):
        return list(value)
    if kind is slice:
        return [value.start, value.stop, value.step]
    if kind is MethodType:
        return [value.__self__, value.__func__]
    if kind is functools.partial:
        return [value.func, value.args, value.keywords]
    if kind is property:
        return [value.fget]
    if kind is staticmethod:
        return [value.__func__]
    if module_of(value).startswith("trntune.") and not isinstance(value, Tile):
        return [getattr(value, "__dict__", {}).get("__wrapped__")]  # a register has state
    return [] if _is_pure_library_value(value) else None


@functools.lru_cache(maxsize=1024)
def _is_an_operation(function: FunctionType) -> bool:
    """Ours through all its wrappers. Every proof meets the same few, and they hold nothing."""
    inner = vars(function).get("__wrapped__")
    is_bare = inner is None or (type(inner) is FunctionType and _is_an_operation(inner))
    return is_bare and module_of(function).startswith("trntune.")


class _Reach:
    """Examines all that some code can get hold of, and copies the containers among it."""

    def __init__(self) -> None:
        self.copies: list[Copy] = []
        self._stack: list[Any] = []
        self._seen: dict[int, Any] = {}
        self._attributes: set[str] = set()  # that the code found so far reads
        self._unread: dict[str, list[Any]] = {}  # objects' other attributes, by name

    def add_code(self, uses: Uses, namespace: dict[str, Any], variables: dict[str, Any]) -> None:
        if not uses.is_safe:
            raise _Unknown
        for name, *attributes in uses.globals:
            self._add_path(namespace.get(name, vars(builtins).get(name)), attributes)
        for name, *attributes in uses.locals:
            self._add_path(variables.get(name), attributes)
        self._add_names(uses.attributes)

    def _add_path(self, value: Any, attributes: list[str]) -> None:
        """Of a module, only the attribute that is read."""
        while attributes and isinstance(value, ModuleType):
            value = vars(value).get(attributes.pop(0), value)
        self._stack.append(value)
        self._add_names(attributes)

    def _add_names(self, attributes: Iterable[str]) -> None:
        for name in attributes:
            self._attributes.add(name)
            self._stack += self._unread.pop(name, ())

    def explore(self) -> None:
        while self._stack:
            value = self._stack.pop()
            if type(value) not in _CONSTANTS and id(value) not in self._seen:
                self._seen[id(value)] = value
                self._examine(value)
            if len(self._stack) + len(self._seen) > _MOST_VALUES:
                raise _Unknown

    def _examine(self, value: Any) -> None:
        kind = type(value)
        if kind is FunctionType and _is_an_operation(value):
            return
        if (kind in (list, dict, set) or kind.__module__ == "numpy") and (copy := copy_of(value)):
            self.copies.append(copy)
            self._stack += copy.items
        elif (parts := _wrapped_by(value)) is not None:
            self._stack += parts
        elif kind is FunctionType:
            self._add_function(value)
        elif isinstance(value, EnumMeta):
            self._stack += value
        elif is_users(kind.__module__) and not isinstance(value, type):
            self._add_object(value)
        else:
            raise _Unknown

    def _add_function(self, function: FunctionType) -> None:
        variables = {}
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            self.copies.append(AttributeCopy(cell))
            with suppress(ValueError):  # it has no value yet
                variables[name] = cell.cell_contents
        self.add_code(uses_of(function.__code__), function.__globals__, variables)
        self._stack += (function.__defaults__, function.__kwdefaults__)
        self._add_attributes(vars(function).items())

    def _add_object(self, value: Any) -> None:
        """Its attributes need no copy, since no safe code sets one."""
        self._stack += value if isinstance(value, tuple) else ()
        self._add_attributes(getattr(value, "__dict__", {}).items())
        for base in type(value).__mro__:
            if is_users(base.__module__):
                self._add_attributes(
                    item for item in vars(base).items() if not _is_generated(*item)
                )
            elif base.__module__ != "enum" and base not in (object, tuple, int, str):
                raise _Unknown

    def _add_attributes(self, attributes: Iterable[tuple[str, Any]]) -> None:
        for name, member in attributes:
            is_special = name.startswith("__") and isinstance(member, FunctionType)
            if name in self._attributes or is_special or name == "_value_":
                self._stack.append(member)
            else:
                self._unread.setdefault(name, []).append(member)


class Proof:
    """Begun by `attempt` as the loop starts. It holds if `is_complete` once the body has run."""

    def __init__(self, frame: FrameType, body: Body) -> None:
        self._frame, self._body = frame, body
        variables = frame.f_locals
        self._inputs = {name: variables[name] for name in body.inputs if name in variables}
        reach = _Reach()
        reach.add_code(body.uses, frame.f_globals, self._inputs)
        reach.explore()
        self._copies = reach.copies

    @classmethod
    def attempt(cls, frame: FrameType, body: Body) -> Proof | None:
        try:
            return cls(frame, body)
        except _Unknown:
            return None

    def is_complete(self) -> bool:
        """Nothing is carried to the next iteration, and only tiles to the code after the loop."""
        variables = self._frame.f_locals
        return (
            all(variables.get(name, _MISSING) is old for name, old in self._inputs.items())
            and all(isinstance(variables.get(name), Tile | None) for name in self._body.outputs)
            and not any(copy.has_changed() for copy in self._copies)
        )
