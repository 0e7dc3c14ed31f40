"""Keeps Python's cache of modules from giving a kernel an old helper, or another folder's.

A helper that is still right stays, since the caller may hold its classes.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import invalidate_caches
from importlib.machinery import PathFinder
from typing import NamedTuple

from trntune.tracer.values.place import is_users


class _Helper(NamedTuple):
    file: str
    version: tuple[int, int] | None


_imported: dict[str, _Helper] = {}  # by the kernels' files, and so not by the caller


def loaded() -> dict[str, str]:
    """The file of each of the user's modules."""
    files = {
        name: getattr(module, "__dict__", {}).get("__file__")
        for name, module in list(sys.modules.items())
    }
    return {name: file for name, file in files.items() if isinstance(file, str) and is_users(name)}


def _version(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _is_stale(name: str, helper: _Helper, folder: str) -> bool:
    if _version(helper.file) != helper.version:
        return True
    package = name.partition(".")[0]
    own = PathFinder.find_spec(package, [folder])
    places = () if own is None else own.submodule_search_locations or [own.origin or ""]
    return own is not None and not any(helper.file.startswith(place) for place in places)


def forget() -> None:
    """The helpers that kernels' files have imported will be read again."""
    for name in _imported:
        module = sys.modules.pop(name, None)
        parent, _, last = name.rpartition(".")
        if module and getattr(sys.modules.get(parent), last, None) is module:
            delattr(sys.modules[parent], last)  # `from parent import last` would find it
    _imported.clear()


@contextmanager
def current(folder: str) -> Iterator[None]:
    """For running a file in `folder`. One stale helper takes all along, as they may import it."""
    invalidate_caches()
    if any(_is_stale(name, helper, folder) for name, helper in _imported.items()):
        forget()
    before = set(sys.modules)
    try:
        yield
    finally:
        for name, file in loaded().items():
            if name not in before:
                _imported[name] = _Helper(file, _version(file))
