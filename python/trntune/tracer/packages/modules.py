"""The packages `nki` and `neuronxcc.nki`, which exist only while a kernel is loaded or traced."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from trntune.errors import KernelError
from trntune.tracer.packages import surface

PACKAGES = ("nki", "neuronxcc")


class Offered(ModuleType):
    def __getattr__(self, name: str) -> Any:
        current = self.__name__.removeprefix("neuronxcc.")
        other = all_modules().get(f"neuronxcc.{current}" if current == self.__name__ else current)
        hint = f"; it is part of {other.__name__}" if other and name in vars(other) else ""
        raise AttributeError(f"trntune lacks {self.__name__}.{name}{hint}")

    # `nki.dtype` and `nki.tensor` are modules, and kernels also use them in annotations.
    def __call__(self, *_: Any, **__: Any) -> None:
        raise KernelError(f"{self.__name__} is a module")

    def __or__(self, other: object) -> Offered:
        return self

    __ror__ = __getitem__ = __or__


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
