"""From what a caller of `predict`, `run` or `check` names, to a compiled program."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from collections.abc import Mapping
from ctypes import c_void_p
from pathlib import Path
from typing import Any, NamedTuple

from trntune import binding, tracer
from trntune.errors import Error
from trntune.tuning import Autotuned

CHIP_FLAGS = ("target", "model", "ml_model_directory")
_LAUNCH_FLAGS = ("grid", "trip_count", "disable_dge")
_GRAPH_FLAGS = ("kernel", "hbm_gib")


class Call(NamedTuple):
    """A kernel or a graph, what it is given, and the command's flags."""

    subject: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    flags: dict[str, Any]

    @property
    def is_graph(self) -> bool:
        subject = self.subject
        is_file = isinstance(subject, str | os.PathLike)
        return is_file or is_pytorch(subject) or hasattr(subject, "as_text")


def is_pytorch(subject: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(subject, torch.nn.Module | torch.export.ExportedProgram)


def _is_jitted(subject: Any) -> bool:
    jax = sys.modules.get("jax")
    return hasattr(subject, "lower") and jax is not None and isinstance(subject, jax.stages.Wrapped)


def resolve(subject: Any, args: tuple[Any, ...], kwargs: Mapping[str, Any], **flags: Any) -> Call:
    """Loads "FILE.py::FUNCTION", and gives an autotuned kernel its best parameters."""
    if isinstance(subject, str | os.PathLike) and re.search(r"::|\.py$", os.fspath(subject)):
        subject = tracer.load(os.fspath(subject))
    if _is_jitted(subject):
        raise Error("lower a JAX function first, and give the result of `jax.jit(f).lower(*args)`")
    if isinstance(subject, Autotuned):
        shared = (*CHIP_FLAGS, *_LAUNCH_FLAGS)
        tuned = subject._with(**{name: flags.get(name) for name in shared})
        subject, kwargs = tuned.__wrapped__, {**kwargs, **tuned.best(*args, **kwargs)}
        flags |= {name: tuned._settings.get(name) for name in shared}
    call = Call(subject, args, dict(kwargs), flags)
    if call.is_graph:  # to a kernel, these are keywords like any other
        flags |= {name: call.kwargs.pop(name) for name in _GRAPH_FLAGS if name in kwargs}
    return call


def _load(path: str | os.PathLike[str], options: binding.Options) -> binding.Program:
    return binding.Program(binding.call("trn_program_load", c_void_p, path, options))


class Translated(NamedTuple):
    """A PyTorch model as HLO text."""

    text: str
    tensors: list[Any]  # one for each parameter, if they were asked for
    updated: list[Any]  # those of them whose new values are the last results


def keywords_of_model(call: Call) -> dict[str, Any]:
    return {name: value for name, value in call.kwargs.items() if name not in ("devices", "split")}


def translate_pytorch(call: Call, with_values: bool = False) -> Translated:
    from trntune.frameworks.pytorch import graph, program

    kwargs = keywords_of_model(call)
    split = graph.Split(call.kwargs.get("devices", 1), call.kwargs.get("split", {}))
    if split.devices < 1 or (split.devices > 1 and not split.dimensions):
        raise Error("`devices` is a count, and above 1 needs `split`: {weight's name: dimension}")
    exported = graph.export(call.subject, call.args, kwargs)
    if exported is call.subject and (call.args or kwargs) and not with_values:
        raise Error("an ExportedProgram holds its own shapes, and takes no arguments")
    made = graph.translate(program.from_exported(exported, type(call.subject).__name__), split)
    if not with_values:
        return Translated(made.text, [], [])
    values = program.values_of(exported, call.args, kwargs)
    return Translated(
        made.text, [values[i] for i in made.parameters], [values[i] for i in made.updated]
    )


def _text_of_lowered(lowered: Any) -> str:
    try:
        return str(lowered.as_text(debug_info=True))  # for the user's own operator names
    except TypeError:
        return str(lowered.as_text())


def _load_text(text: str, name: str, options: binding.Options) -> binding.Program:
    folder = tempfile.TemporaryDirectory()
    path = Path(folder.name, name)
    path.write_text(text, encoding="utf-8")
    program = _load(path, options)
    program.source_folder = folder
    return program


def compile_graph(call: Call, translated: Translated | None = None) -> binding.Program:
    """Only a PyTorch module is given the call's arguments."""
    if call.flags.get("disable_dge"):
        raise Error("`disable_dge` is for kernels")
    # The library may start Python for PyTorch or XLA, and this one is known to have them.
    os.environ.setdefault("TRNTUNE_PYTHON", sys.executable)
    options = binding.Options(**call.flags)
    if is_pytorch(call.subject):
        return _load_text((translated or translate_pytorch(call)).text, "model.hlo", options)
    if isinstance(call.subject, str | os.PathLike):
        return _load(call.subject, options)
    return _load_text(_text_of_lowered(call.subject), "lowered.mlir", options)


def compile_kernel(call: Call, **settings: Any) -> tracer.Traced:
    """`settings` are further keywords of `tracer.compile_call`."""
    if call.flags.get("design") is not None:
        raise Error("`design` is for graphs; give a kernel its parameters as keywords")
    return tracer.compile_call(call.subject, call.args, call.kwargs, **call.flags, **settings)
