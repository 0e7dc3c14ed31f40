"""`trntune.predict`: from a kernel, a JAX or PyTorch model or a file to a prediction."""

from __future__ import annotations

import json
import os
import re
import sys
import tempfile
from ctypes import c_char_p, c_void_p
from pathlib import Path
from typing import Any

from trntune import binding, tracer
from trntune.errors import Error
from trntune.prediction import Prediction
from trntune.tuning import Autotuned


def _load(path: str | os.PathLike[str], options: binding.Options) -> binding.Program:
    return binding.Program(binding.call("trn_program_load", c_void_p, path, options))


def _is_pytorch(subject: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(subject, torch.nn.Module | torch.export.ExportedProgram)


def _text_of_pytorch(subject: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    from trntune.frameworks.pytorch import graph

    return graph.translate(graph.program_of(subject, args, kwargs)).text


def _text_of_lowered(lowered: Any) -> str:
    try:
        return str(lowered.as_text(debug_info=True))  # for the user's own operator names
    except TypeError:
        return str(lowered.as_text())


def _load_text(text: str, name: str, options: binding.Options) -> binding.Program:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_text(text, encoding="utf-8")
        return _load(path, options)


def _explain(program: binding.Program, options: binding.Options) -> Prediction:
    prediction = c_void_p(binding.call("trn_predict", c_void_p, program, options))
    try:
        read = binding.library()["trn_prediction_json"]
        read.restype = c_char_p
        return Prediction._from_json(json.loads(read(prediction)))
    finally:
        binding.library()["trn_prediction_free"](prediction)


def predict(
    subject: Any,
    /,
    *args: Any,
    target: str | None = None,
    model: str | None = None,
    ml_model_directory: str | os.PathLike[str] | None = None,
    design: str | os.PathLike[str] | None = None,
    grid: Any = None,
    trip_count: int | None = None,
    disable_dge: bool = False,
    nki: str | None = None,
    **kwargs: Any,
) -> Prediction:
    """Predicts how long `subject` takes, and why.

    `subject` is an NKI kernel or "FILE.py::FUNCTION", which is given `args` and `kwargs`. A tensor
    is an array, anything else with a `shape` and a `dtype`, or text such as "bf16[128,512]".
    It may be a `torch.nn.Module`, which is given them too, or an `ExportedProgram`.
    It may also be the result of `jax.jit(f).lower(...)`, or the path of a graph or BIR file.
    The other keywords are the flags of `trntune sim`.
    """
    if isinstance(subject, str | os.PathLike) and re.search(r"::|\.py$", os.fspath(subject)):
        subject = tracer.load(os.fspath(subject))
    chip = {"target": target, "model": model, "ml_model_directory": ml_model_directory}
    launch = {"grid": grid, "trip_count": trip_count, "disable_dge": disable_dge}
    if isinstance(subject, Autotuned):
        tuned = subject._with(**chip, **launch)
        subject, kwargs = tuned.__wrapped__, {**kwargs, **tuned.best(*args, **kwargs)}
        chip = {name: tuned._settings.get(name) for name in chip}
        launch = {name: tuned._settings.get(name) for name in launch}

    is_file = isinstance(subject, str | os.PathLike)
    if is_file or _is_pytorch(subject) or hasattr(subject, "as_text"):
        if disable_dge:
            raise Error("`disable_dge` is for kernels")
        # The library may start Python for PyTorch or XLA, and this one is known to have them.
        os.environ.setdefault("TRNTUNE_PYTHON", sys.executable)
        options = binding.Options(design=design, nki=nki, grid=grid, trip_count=trip_count, **chip)
        if _is_pytorch(subject):
            program = _load_text(_text_of_pytorch(subject, args, kwargs), "model.hlo", options)
        elif args or kwargs:
            raise Error("a graph or BIR file holds its own shapes, and takes no arguments")
        elif is_file:
            program = _load(subject, options)
        else:
            program = _load_text(_text_of_lowered(subject), "lowered.mlir", options)
    elif design is not None:
        raise Error("`design` is for graphs; give a kernel its parameters as keywords")
    else:
        program = tracer.trace(subject, args, kwargs, nki=nki, **launch, **chip)  # type: ignore[arg-type]
    return _explain(program, binding.Options(**chip))
