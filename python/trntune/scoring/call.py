"""`trntune.score`."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable
from typing import Any

from trntune import checker, operands, tracer
from trntune.errors import Error
from trntune.scoring.pool import score_all
from trntune.scoring.task import Score, Task
from trntune.tracer.loading.arguments import replace_tensors


def score(
    candidates: Iterable[str | os.PathLike[str]],
    /,
    *args: Any,
    reference: Callable[..., Any] | str | None = None,
    against: str | None = None,
    function: str = Task.function,
    jobs: int | None = None,
    child_timeout: float = Task.seconds,
    child_memory: int = Task.memory_mib,
    findings: bool = False,
    tolerance: float | None = None,
    seed: int | None = None,
    target: str | None = None,
    model: str | None = None,
    ml_model_directory: str | os.PathLike[str] | None = None,
    grid: int | str | None = None,
    trip_count: int | None = None,
    disable_dge: bool = False,
    nki: str | None = None,
    **kwargs: Any,
) -> list[Score]:
    """Times and checks each "FILE.py::FUNCTION" in a process of its own, several at once.

    Returns the objects that `trntune score` prints, in order. A tensor is an array or a shape, and
    is given by position. `reference` runs in this process. The other keywords are the command's
    flags, or else go to each kernel.
    """
    if isinstance(candidates, str | os.PathLike):
        raise Error("give the candidates as a list")
    args = operands.narrowed(args)
    tensors = operands.tensors_in(args)
    given = tracer.load(reference) if isinstance(reference, str) else reference
    like = next(iter(tensors), None)
    compute = None if given is None else checker.reference_of(given, given, args, kwargs, like)
    chip = {"target": target, "model": model, "ml_model_directory": ml_model_directory}
    launch = {"grid": grid, "trip_count": trip_count, "disable_dge": disable_dge, "nki": nki}
    with tempfile.TemporaryDirectory() as folder:
        has_arrays = operands.any_has_values(args)
        files = operands.save(checker.filled(tensors, seed), folder) if has_arrays else []
        task = Task(
            args=replace_tensors(args, "", lambda shape, _: shape),
            kwargs=kwargs,
            function=function,
            has_reference=reference is not None,
            against=against,
            compile_flags=chip | launch,
            check_flags={"input": files, "seed": seed, "tolerance": tolerance},
            wants_findings=findings,
            seconds=child_timeout,
            memory_mib=child_memory,
        )
        names = (os.fspath(candidate) for candidate in candidates)
        return list(score_all(names, task.checked(), compute, jobs))
