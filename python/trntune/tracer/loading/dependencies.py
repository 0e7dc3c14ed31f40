"""Finds the files and environment variables that a kernel reads while it is traced.

A dependency is "file PATH" or "variable NAME", as in src/tune/dependencies.h.
"""

from __future__ import annotations

import builtins
import functools
import importlib
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from trntune.tracer.loading import helpers
from trntune.tracer.values.place import is_users

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_NOT_THE_USERS = (
    _PACKAGE + os.sep,
    os.path.dirname(os.__file__) + os.sep,
    "/proc/",
    "/sys/",
    "/dev/",
)
_GO_BETWEENS = ("os", "collections.abc", "_collections_abc", __name__)

_lock = threading.RLock()  # the functions that are spied on are shared by all threads
_watchers: list[tuple[int, set[str]]] = []


def _caller() -> str:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__") in _GO_BETWEENS:
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")) if frame else ""


def _note(dependency: str) -> None:
    for thread, found in _watchers:
        if thread == threading.get_ident():
            found.add(dependency)


def _note_file(path: str) -> None:
    if path.endswith(".pyc"):
        with suppress(ValueError):
            path = importlib.util.source_from_cache(path)
    path = os.path.abspath(path)
    if not path.startswith(_NOT_THE_USERS) and ("-packages" not in path or "nkilib" in path):
        _note(f"file {path}")


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _watchers or isinstance(arguments[0], int):
        return
    is_read = arguments[2] & os.O_ACCMODE == os.O_RDONLY
    if is_read and _caller() != "tokenize":  # which fetches source lines, for messages
        _note_file(os.fsdecode(arguments[0]))


def _on_import(name: str) -> None:
    """A module that is loaded already opens no file, and may have imported any other."""
    if name not in sys.modules and name and not name.startswith("."):
        for folder in sys.path:  # it may be missing today
            _note_file(os.path.join(folder, *name.split(".")) + ".py")
    elif is_users(name):
        for file in helpers.loaded().values():
            _note_file(file)


@functools.cache
def _listen() -> None:
    sys.addaudithook(_on_event)  # which cannot be taken out again


@contextmanager
def _spying(owner: object, name: str, notice: Callable[[tuple[Any, ...]], None]) -> Iterator[None]:
    original = getattr(owner, name)

    def spy(*args: Any, **kwargs: Any) -> Any:
        if args and is_users(_caller()):
            notice(args)
        return original(*args, **kwargs)

    setattr(owner, name, spy)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def watching() -> Iterator[set[str]]:
    """Yields the set that collects what this thread reads meanwhile."""
    found: set[str] = set()
    with (
        _lock,
        _spying(
            type(os.environ), "__getitem__", lambda args: _note(f"variable {os.fsdecode(args[1])}")
        ),
        _spying(builtins, "__import__", lambda args: _on_import(args[0])),
        _spying(importlib, "import_module", lambda args: _on_import(args[0])),
    ):
        _listen()
        _watchers.append((threading.get_ident(), found))
        try:
            yield found
        finally:
            _watchers.pop()


@contextmanager
def reported() -> Iterator[None]:
    """Tells the tuner whose child this is, if there is one, what was read meanwhile."""
    path = os.environ.get("TRNTUNE_DEPENDENCIES")
    if not path:
        yield
        return
    with watching() as found:
        try:
            yield
        finally:
            own = f"file {os.path.dirname(path)}{os.sep}"  # the child's folder does not last
            with open(path, "ab") as report:
                report.writelines(
                    os.fsencode(f"{name}\n") for name in found if not name.startswith(own)
                )
