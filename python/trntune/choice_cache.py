"""Remembers the choices of `@autotune` across processes, one small file for each.

A choice is found again only if the kernel's source, the call and the cost model are all the same.
It is used only if what the search read is unchanged, and baseline and winner score as they did.
"""

from __future__ import annotations

import functools
import hashlib
import inspect
import json
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from ctypes import c_char_p
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from trntune import binding
from trntune.errors import KernelError
from trntune.tracer import unwrap
from trntune.tracer.loading import dependencies
from trntune.tracer.values.place import is_users

_VERSION = 2


def _plain(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"{type(value).__name__}({', '.join(map(_plain, value))})"
    if isinstance(value, set | frozenset):
        return str(sorted(map(_plain, value)))
    if isinstance(value, Mapping):
        return str(sorted((str(name), _plain(item)) for name, item in value.items()))
    if hasattr(value, "tobytes") and not inspect.isclass(value):  # a long array prints in part
        return repr(value) + hashlib.sha256(value.tobytes()).hexdigest()
    if not any("__repr__" in vars(kind) for kind in type(value).__mro__[:-1]):
        return type(value).__qualname__ + _plain(getattr(value, "__dict__", {}))
    return re.sub(" at 0x[0-9a-f]+", "", repr(value))


def _names_used(code: Any) -> set[str]:
    nested = (_names_used(part) for part in code.co_consts if inspect.iscode(part))
    return set(code.co_names).union(*nested)


def _references(function: Any) -> Iterator[Any]:
    """What a function can read besides its arguments, also through the user's own modules."""
    names = sorted(_names_used(function.__code__))
    namespaces = [function.__globals__]
    for namespace in namespaces:
        for value in (namespace[name] for name in names if name in namespace):
            if not inspect.ismodule(value):
                yield value
            elif is_users(value.__name__) and not any(vars(value) is seen for seen in namespaces):
                namespaces.append(vars(value))
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            yield cell.cell_contents
    yield from (function.__defaults__, function.__kwdefaults__)


def _code_text(code: Any) -> str:
    constants = [_code_text(part) if inspect.iscode(part) else part for part in code.co_consts]
    return _plain([code.co_code, code.co_names, constants])


def _parts(value: Any) -> list[Any] | None:
    """What decides how an object behaves, if that may be the user's code; else None."""
    if inspect.isclass(value):
        if not is_users(value.__module__):
            return None
        members = sorted(vars(value).items())
        own = [item for item in members if callable(item[1]) or not item[0].startswith("__")]
        return [*value.__bases__, *chain(*own)]
    if isinstance(value, list | tuple | dict):
        return [type(value), *(chain(*value.items()) if isinstance(value, dict) else value)]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, classmethod | functools.cached_property):
        return [value.__func__ if isinstance(value, classmethod) else value.func]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if is_users(type(value).__module__) and hasattr(value, "__dict__"):
        return [type(value), *chain(*vars(value).items())]
    return None


def _source(value: Any, seen: dict[int, Any]) -> Iterator[str]:
    """The code of a kernel and of all that it calls. Bytecode serves notebooks too."""
    if id(value) in seen:
        yield f"as {list(seen).index(id(value))}"
        return
    parts = _parts(value)
    if parts is not None:
        seen[id(value)] = value
        yield f"{type(value).__name__} of {len(parts)}"
        for part in parts:
            yield from _source(part, seen)
        if isinstance(value, list | tuple | dict):  # equal ones read alike, shared or not
            del seen[id(value)]
        return
    try:
        function = unwrap(value) if callable(value) else None
    except KernelError:
        function = None
    if function is None or not is_users(function.__module__):
        yield _plain(value)
        return
    seen[id(value)] = value
    yield _code_text(function.__code__)
    for reference in _references(function):
        yield from _source(reference, seen)


def describe(value: Any) -> str:
    """Text that is the same in every process for equal values, with the code that they hold."""
    return json.dumps(list(_source(value, {})))


@functools.lru_cache(maxsize=1024)
def _file_digest(path: str, _version: tuple[int, ...]) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def _digest(dependency: str) -> str | None:
    kind, _, name = dependency.partition(" ")
    if kind == "variable":
        value = os.environb.get(os.fsencode(name))
        return None if value is None else hashlib.sha256(value).hexdigest()
    if not os.path.isfile(name):
        return None
    status = os.stat(name)
    return _file_digest(name, (status.st_ino, status.st_size, status.st_ctime_ns))


@dataclass(frozen=True)
class Problem:
    """One call of a kernel to choose for. A choice is the index of each parameter's value."""

    kernel: Any
    call: str
    files: list[Path]  # that the scores depend on
    counts: Mapping[str, int]  # of each parameter's values
    score: Callable[[Mapping[str, int]], float | None]  # None for a failure
    search: Callable[[], dict[str, int]]

    def key(self) -> str:
        version = binding.library()["trn_version"]
        version.restype = c_char_p
        parts = [
            self.call,
            describe(self.kernel),
            *(_digest(f"file {path}") for path in self.files),
        ]
        return hashlib.sha256(version() + json.dumps(parts).encode()).hexdigest()

    def scores(self, winner: Mapping[str, int]) -> list[float | None]:
        return [self.score(dict.fromkeys(self.counts, 0)), self.score(winner)]


@dataclass
class _Entry:
    indices: dict[str, int]
    scores: list[float | None]  # of the baseline and the winner
    dependencies: dict[str, str | None]  # with their digests
    changes_itself: bool  # tracing alters the kernel's globals, as a counter of calls does

    def reads_the_same(self) -> bool:
        return all(_digest(name) == digest for name, digest in self.dependencies.items())

    def holds(self, problem: Problem) -> bool:
        return self.reads_the_same() and problem.scores(self.indices) == self.scores


def _folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("TRNTUNE_CACHE") or Path(home, "trntune"))


def _read(key: str, counts: Mapping[str, int]) -> _Entry | None:
    """None where there is no sound entry."""
    try:
        fields = json.loads((_folder() / f"{key}.json").read_bytes())
        version, entry = fields.pop("version"), _Entry(**fields)
        entry.indices = {name: range(counts[name])[entry.indices[name]] for name in counts}
        entry.dependencies = dict(entry.dependencies)
        return entry if version == _VERSION else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def _write(key: str, entry: _Entry) -> None:
    folder = _folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            path = Path(scratch, "entry")
            path.write_text(json.dumps({"version": _VERSION, **asdict(entry)}))
            path.replace(folder / f"{key}.json")
    except OSError as error:
        warnings.warn(f"trntune cannot keep its choice in {folder}: {error}", stacklevel=5)


def _search(problem: Problem, key: str) -> _Entry:
    with dependencies.watching() as read:
        indices = problem.search()
    digests = {name: _digest(name) for name in sorted(read)}
    entry = _Entry(indices, problem.scores(indices), digests, problem.key() != key)
    _write(key, entry)
    return entry


class Choices:
    """The choices of one kernel. A call whose key and dependencies are as before traces nothing."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[str, _Entry]] = {}  # by call, with the key that it then had

    def choose(self, problem: Problem) -> dict[str, int]:
        key = problem.key()
        last_key, entry = self._last.get(problem.call, (None, None))
        if entry and key == last_key and entry.reads_the_same():
            return entry.indices
        if not (entry and entry.changes_itself):
            entry = _read(key, problem.counts)
        if not (entry and entry.holds(problem)):
            entry = _search(problem, key)
        self._last[problem.call] = problem.key(), entry
        return entry.indices
