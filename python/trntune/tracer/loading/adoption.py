"""Traces a kernel that was imported with the vendor's own `nki` installed.

Its modules' globals then name the vendor's functions and types. They are pointed at ours for the
length of a trace, and put back after.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum
from functools import partial
from types import ModuleType
from typing import Any

from trntune.tracer.loading.tracing import unwrap
from trntune.tracer.packages import modules
from trntune.tracer.packages.launch import Kernel
from trntune.tracer.values.place import is_users


def _vendors_package(value: Any) -> str | None:
    """ "nki" or "neuronxcc", if that is where `value` comes from."""
    if isinstance(value, modules.Offered):
        return None
    own = value if inspect.isfunction(value) or inspect.isclass(value) else type(value)
    origin = value.__name__ if isinstance(value, ModuleType) else str(own.__module__)
    package = origin.partition(".")[0]
    return package if package in modules.PACKAGES else None


def _counterpart(value: Any, name: str) -> Any:
    """Ours for a thing of the vendor's that a module calls `name`; else the thing itself."""
    package = _vendors_package(value)
    if package is None:
        return value
    offered = modules.all_modules()
    if isinstance(value, ModuleType):
        return offered.get(value.__name__, value)
    if isinstance(value, Enum):
        ours = _counterpart(type(value), name)
        return getattr(ours, value.name, value)
    inner = getattr(value, "__wrapped__", None) or getattr(value, "func", None)
    if inspect.isfunction(inner) and is_users(inner.__module__):
        grid = getattr(value, "grid", None) or getattr(value, "lnc", None)
        return Kernel(inner, package == "neuronxcc", grid if isinstance(grid, int | tuple) else ())
    root = "nki" if package == "nki" else "neuronxcc.nki"
    parts = (
        (".isa", ".language")
        if ".isa" in str(getattr(value, "__module__", ""))
        else (".language", ".isa")
    )
    for part in (*parts, ".collectives", ".compiler", ".typing", ""):
        names = vars(offered.get(root + part, offered[root]))
        for candidate in (getattr(value, "__name__", name), name):
            if candidate in names:
                return names[candidate]
    return value


def _namespaces(kernel: Any) -> list[dict[str, Any]]:
    """The globals of the kernel, and of the user's modules that it can reach from them."""
    found = [unwrap(kernel).__globals__]
    for namespace in found:
        for value in list(namespace.values()):
            if isinstance(value, Kernel) or (_vendors_package(value) and hasattr(value, "func")):
                value = value.func
            module = value if isinstance(value, ModuleType) else None
            if inspect.isfunction(value) or inspect.isclass(value):
                module = inspect.getmodule(value)
            if (
                module
                and is_users(module.__name__)
                and not any(vars(module) is seen for seen in found)
            ):
                found.append(vars(module))
    return found


def _variables(kernel: Any) -> Iterator[tuple[str, Any, Callable[[Any], None]]]:
    """The name, the value and the setter of each global, and of each variable in its closure."""
    for namespace in _namespaces(kernel):
        for name, value in namespace.items():
            yield name, value, partial(namespace.__setitem__, name)
    function = unwrap(kernel)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that has no value yet
            yield name, cell.cell_contents, partial(setattr, cell, "cell_contents")


@contextmanager
def adopted(kernel: Any) -> Iterator[Any]:
    with ExitStack() as undo:
        for name, value, assign in list(_variables(kernel)):
            ours = _counterpart(value, name)
            if ours is not value:
                undo.callback(assign, value)
                assign(ours)
        yield _counterpart(kernel, "")
