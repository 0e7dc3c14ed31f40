"""The packages `nki` and `neuronxcc.nki`, which exist only while a kernel is loaded or traced."""

from __future__ import annotations

import difflib
import functools
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from trntune.errors import KernelError
from trntune.tracer.packages import surface

PACKAGES = ("nki", "neuronxcc")


class Offered(ModuleType):
    def __getattr__(self, name: str) -> Any:
        raise AttributeError(lack_of(self.__name__, name))

    # `nki.dtype` and `nki.tensor` are modules, and kernels also use them in annotations.
    def __call__(self, *_: Any, **__: Any) -> None:
        raise KernelError(f"{self.__name__} is a module")

    def __or__(self, other: object) -> Offered:
        return self

    __ror__ = __getitem__ = __or__


def suggestion(name: str, known: Iterable[str]) -> str:
    public = [one for one in known if one != name and not one.startswith("_")]
    close = [] if name.startswith("_") else difflib.get_close_matches(name, public, 1, 0.7)
    return f"; did you mean {close[0]}?" if close else ""


def lack_of(module: str, name: str) -> str:
    """Says that a module has no such name, and where or how else to find it."""
    offered, current = all_modules(), module.removeprefix("neuronxcc.")
    other_generation = f"neuronxcc.{current}" if current == module else current
    siblings = (f"{module.rpartition('.')[0]}.{last}" for last in ("isa", "language"))
    for home in (*siblings, other_generation):
        if (
            home != module
            and home in offered
            and name in vars(offered[home])
            and not name.startswith("_")
        ):
            return f"trntune lacks {module}.{name}; it is part of {home}"
    return f"trntune lacks {module}.{name}{suggestion(name, vars(offered[module]))}"


def _lacking(module: str, name: str) -> Any:
    def operation(*_: Any, **__: Any) -> None:
        raise KernelError(f"trntune lacks {module}.{name}")

    operation.__name__ = name
    return operation


@functools.cache
def all_modules() -> dict[str, ModuleType]:
    modules: dict[str, ModuleType] = {}
    for name, names in surface.contents().items():
        module = modules[name] = Offered(name)
        vars(module).update(names, __path__=[])
        for missing in surface.LACKING.get(name, ()):
            setattr(module, missing, _lacking(name, missing))
        parent, _, last = name.rpartition(".")
        if parent:
            setattr(modules[parent], last, module)
    return modules


def _remove_packages() -> dict[str, ModuleType]:
    names = [name for name in sys.modules if name.partition(".")[0] in PACKAGES]
    return {name: sys.modules.pop(name) for name in names}


@contextmanager
def offered() -> Iterator[None]:
    """Within, `import nki` and `import neuronxcc.nki` give trntune's; after, what they did."""
    real = _remove_packages()
    sys.modules.update(all_modules())
    try:
        yield
    finally:
        _remove_packages()
        sys.modules.update(real)
