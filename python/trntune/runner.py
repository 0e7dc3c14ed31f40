"""`trntune.run` and `trntune.tiles`: the values that a kernel or a graph computes."""

from __future__ import annotations

import ctypes
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trntune import arrays, binding, operands, subjects
from trntune.errors import Error
from trntune.tracer.loading.arguments import Shape, replace_tensors
from trntune.tracer.values import dtypes

_FIRST_GUESS = 1  # of a run-time loop's length, which the data then decides


def _interpret(
    function: str, program: binding.Program, tensors: Sequence[Any], seed: int | None, key: str
) -> list[tuple[dict[str, Any], NDArray[Any]]]:
    """The entries under `key` of the function's answer, each with the array in its file."""
    for tensor in tensors:
        if not arrays.has_values(tensor) and not isinstance(tensor, int | float):
            raise Error(f"a run needs arrays, and {tensor!r} has no values")
    options = binding.Options(seed=seed)
    with tempfile.TemporaryDirectory() as folder, options.relaying_messages():
        files = [os.fsencode(file) for file in operands.save(tensors, folder)]
        inputs = (ctypes.c_char_p * len(files))(*files)
        made = Path(folder, "made")
        answer = binding.call_for_json(function, program, inputs, len(files), made, options)
        return [(entry, np.load(entry["file"])) for entry in answer[key]]


def _run_graph(call: subjects.Call, tensors: list[Any], seed: int | None) -> Any:
    results = [
        arrays.typed(array, dtypes.resolve(entry["dtype"]), next(iter(tensors), None))
        for entry, array in _interpret(
            "trn_run", subjects.compile_graph(call), tensors, seed, "outputs"
        )
    ]
    return results[0] if len(results) == 1 else tuple(results)


def _run_pytorch(call: subjects.Call, seed: int | None) -> Any:
    model = subjects.translate_pytorch(call, with_values=True)
    program = subjects.compile_graph(call, model)
    outputs = _interpret("trn_run", program, model.tensors, seed, "outputs")
    typed = [(array, dtypes.resolve(entry["dtype"])) for entry, array in outputs]
    own = len(typed) - len(model.updated)
    for tensor, (array, dtype) in zip(model.updated, typed[own:], strict=True):
        arrays.overwrite(tensor, array, dtype)
    results = [arrays.typed(array, dtype, model.tensors[0]) for array, dtype in typed[:own]]
    return results[0] if len(results) == 1 else tuple(results)


def run(
    subject: Any,
    /,
    *args: Any,
    target: str | None = None,
    grid: Any = None,
    nki: str | None = None,
    design: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    **kwargs: Any,
) -> Any:
    """Computes what `subject` returns for these arrays, as the chip would round it.

    `subject` is as for `predict`. The arrays are those of NumPy, ml_dtypes,
    JAX or PyTorch, and the results are of the first one's kind. An argument that a kernel writes is
    changed in place, and is also returned if the kernel returns nothing. The other keywords are the
    flags of `trntune run`, or else go to the kernel.
    """
    return run_call(subject, args, kwargs, seed, target=target, grid=grid, nki=nki, design=design)


def run_call(
    subject: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    seed: int | None = None,
    in_place: bool = False,
    **flags: Any,
) -> Any:
    """`run`, where keywords may have the names of flags. `in_place` allows an unfilled argument."""
    call = subjects.resolve(subject, *operands.narrowed((args, kwargs)), **flags)
    call.flags["trip_count"] = _FIRST_GUESS
    if subjects.is_pytorch(call.subject):
        return _run_pytorch(call, seed)
    if call.is_graph:
        return _run_graph(call, operands.tensors_of(call, args, kwargs), seed)
    traced = subjects.compile_kernel(call, returns_written=True, in_place=in_place)
    tensors = operands.tensors_of(call, args, kwargs)
    outputs = _interpret("trn_run", traced.program, tensors, seed, "outputs")
    for entry, array in outputs:
        if "parameter" in entry:
            arrays.overwrite(tensors[entry["parameter"]], array, dtypes.resolve(entry["dtype"]))
    remaining, like = iter(outputs), next(iter(tensors), None)

    def take(shape: Shape, _: str) -> Any:
        return arrays.typed(next(remaining)[1].reshape(shape.shape), shape.dtype, like)

    if traced.returned is not None:
        return replace_tensors(traced.returned, "", take)
    written = [arrays.typed(array, dtypes.resolve(one["dtype"]), like) for one, array in outputs]
    return written[0] if len(written) == 1 else tuple(written) or None


def tiles(
    kernel: Any,
    /,
    *args: Any,
    line: int | str,
    target: str | None = None,
    grid: Any = None,
    seed: int | None = None,
    **kwargs: Any,
) -> list[NDArray[Any]]:
    """What a source line wrote each time that it ran, as NumPy arrays of float32 or int64.

    `line` is a number in the kernel's file, or "FILE.py:12". The kernel may have problems: what
    nothing has written reads as NaN.
    """
    flags = {"target": target, "grid": grid}
    call = subjects.resolve(kernel, *operands.narrowed((args, kwargs)), **flags)
    call.flags["trip_count"] = _FIRST_GUESS
    if call.is_graph:
        raise Error("only a kernel has tiles to show")
    program = subjects.compile_kernel(call, watched_lines=[str(line)]).program
    tensors = operands.tensors_of(call, args, kwargs)
    saved = _interpret("trn_save_tiles", program, tensors, seed, "tiles")
    return [tile for _, stack in saved for tile in stack]
