"""Places in source code, and whose code it is."""

from __future__ import annotations

import linecache
import re
import sys
from types import FrameType, FunctionType
from typing import NamedTuple


class Place(NamedTuple):
    file: str
    line: int

    def is_if_statement(self) -> bool:
        return re.match(r"\s*(el)?if\b", linecache.getline(*self)) is not None


def is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("trntune.")


def module_of(value: object) -> str:
    """That of a function's code, a class, or an object's class. `functools.wraps` hides none."""
    if isinstance(value, FunctionType):
        return str(value.__globals__.get("__name__"))
    return str((value if isinstance(value, type) else type(value)).__module__)


def is_users(module: str | None) -> bool:
    """Whether a module may hold a kernel's own code or state."""
    package = (module or "").partition(".")[0]
    if package in sys.stdlib_module_names or package in ("trntune", "nki", "neuronxcc", "numpy"):
        return False
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package.startswith("nkilib") or "-packages" not in file
