"""`trntune.predict`: from a kernel, a JAX or PyTorch model or a file to a prediction."""

from __future__ import annotations

import json
import os
from ctypes import c_char_p, c_void_p
from typing import Any

from trntune import binding, subjects
from trntune.errors import Error
from trntune.prediction import Prediction


def explain(program: binding.Program, options: binding.Options) -> Prediction:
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
    It may be a `torch.nn.Module`, which is given them too, or an `ExportedProgram`. Then
    `devices=N, split={"up_proj.weight": 0}` splits that dimension of each weight so named.
    It may also be the result of `jax.jit(f).lower(...)`, or the path of a graph or BIR file.
    The other keywords are the flags of `trntune sim`.
    """
    chip = {"target": target, "model": model, "ml_model_directory": ml_model_directory}
    launch = {"grid": grid, "trip_count": trip_count, "disable_dge": disable_dge}
    call = subjects.resolve(subject, args, kwargs, design=design, nki=nki, **chip, **launch)
    if not call.is_graph:
        program = subjects.compile_kernel(call).program
    elif (args or call.kwargs) and not subjects.is_pytorch(subject):
        raise Error("a graph or BIR file holds its own shapes, and takes no arguments")
    else:
        program = subjects.compile_graph(call)
    shown = {name: call.flags.get(name) for name in (*chip, "hbm_gib")}
    return explain(program, binding.Options(**shown))
