"""Stand-ins for packages that a kernel's file imports for its host code, and that are not here."""

from __future__ import annotations

import importlib.machinery
import inspect
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NoReturn

from trntune.errors import KernelError
from trntune.tracer.packages import modules
from trntune.tracer.recording.recorder import ACTIVE
from trntune.tracer.values import dtypes

# Stood in for if they are not installed: what kernel files import for their own tests.
_OPTIONAL = {
    "torch",
    "jax",
    "jaxlib",
    "ml_dtypes",
    "scipy",
    "pandas",
    "matplotlib",
    "seaborn",
    "plotly",
    "pytest",
    "tqdm",
    "tabulate",
    "transformers",
    "einops",
    "torchvision",
    "bokeh",
    "altair",
    "plotnine",
    "neuron_dtypes",
}
# Stood in for always: they would start the vendor's runtime or compiler.
_VENDORS = {
    "torch_xla",
    "torch_neuronx",
    "jax_neuronx",
    "libneuronxla",
    "neuronx_distributed",
    "neuronx_distributed_inference",
}
_TYPE_PACKAGES = ("ml_dtypes", "neuron_dtypes")


class Absent(ModuleType):
    """An absent package, or anything in one. It can be named, derived from and decorate."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        is_type = self.__name__ in _TYPE_PACKAGES and name.startswith(("float", "bfloat"))
        setattr(self, name, (is_type and dtypes.find(name)) or Absent(f"{self.__name__}.{name}"))
        return vars(self)[name]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if ACTIVE.get() is not None:
            package = self.__name__.partition(".")[0]
            if package in _OPTIONAL:
                raise KernelError(f"the kernel calls {self.__name__}: install {package}")
            parent, _, last = self.__name__.rpartition(".")
            if parent in modules.all_modules():
                raise KernelError(modules.lack_of(parent, last))
            raise KernelError(f"trntune lacks {self.__name__}")
        is_decorating = (
            len(args) == 1
            and not kwargs
            and (
                hasattr(args[0], "__code__") or hasattr(args[0], "func") or inspect.isclass(args[0])
            )
        )
        return args[0] if is_decorating else self

    def __getitem__(self, other: object) -> Absent:
        return self

    __or__ = __ror__ = __getitem__

    def __iter__(self) -> NoReturn:
        raise TypeError(f"{self.__name__} is not installed")

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return ()

    def __str__(self) -> str:
        return self.__name__  # so torch.float32 still names a data type


class _StandIns:
    """An import finder for those packages."""

    def __init__(self) -> None:
        self.made: list[str] = []

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        package = name.partition(".")[0]
        if name != package:
            wanted = isinstance(sys.modules.get(package), Absent | modules.Offered)
        else:
            wanted = name in _VENDORS or (name in _OPTIONAL and not self._is_installed(name))
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if wanted else None  # type: ignore[arg-type]

    def _is_installed(self, name: str) -> bool:
        others = (finder for finder in sys.meta_path if not isinstance(finder, _StandIns))
        return any(finder.find_spec(name, None) for finder in others)

    def create_module(self, spec: Any) -> Absent:
        return Absent(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        self.made.append(module.__name__)


@contextmanager
def stand_ins() -> Iterator[None]:
    finder = _StandIns()
    sys.meta_path.insert(0, finder)
    vars(logging).setdefault("OFF", logging.CRITICAL + 10)  # importing neuronxcc adds this level
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for name in finder.made:
            sys.modules.pop(name, None)
            parent, _, last = name.rpartition(".")
            if parent in modules.all_modules():
                vars(modules.all_modules()[parent]).pop(last, None)
