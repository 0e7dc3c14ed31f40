"""Loads, times and checks one kernel."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trntune import binding, predictor, subjects, tracer
from trntune.errors import Error, KernelError
from trntune.scoring.task import Score, Task, failed
from trntune.tracer.loading import child
from trntune.tracer.loading.absent import stand_ins
from trntune.tracer.packages import modules
from trntune.verdict import problem_of_refusal


def compile_kernel(task: Task, name: str) -> binding.Program:
    name = name if "::" in name else f"{name}::{task.function}"
    if task.call_flags is None:
        kernel, args, kwargs = tracer.load(name), task.args, task.kwargs
    else:
        kernel, args, kwargs = child.load_call(name, task.call_flags)
    call = subjects.resolve(kernel, tuple(args), kwargs, **task.compile_flags)
    return subjects.compile_kernel(call).program


def _time(task: Task, program: binding.Program) -> Score:
    chip = binding.Options(**{name: task.compile_flags.get(name) for name in subjects.CHIP_FLAGS})
    if not task.wants_findings:
        return {"latency_ns": program.latency_ns(chip)}
    prediction = predictor.explain(program, chip)
    return {"latency_ns": prediction.latency_ns, "findings": prediction.json["findings"]}


def rehearse(task: Task) -> None:
    """Goes through it all with a kernel of our own, which brings out a mistake in the flags."""
    nl = modules.all_modules()["nki.language"]

    def copy(source: Any, result: Any) -> None:
        nl.store(result, nl.load(source))

    call = subjects.resolve(copy, ("f32[1,1]", "f32[1,1]"), {}, **task.compile_flags)
    program = subjects.compile_kernel(call._replace(flags={**call.flags, "grid": None})).program
    _time(task, program)
    program.check(binding.Options(**{**task.check_flags, "input": []}))


def score(
    task: Task, name: str, against: binding.Program | None, reference: Callable[[Path], None]
) -> Score:
    found: Score = {}
    try:
        with stand_ins():
            program = compile_kernel(task, name)
            found = _time(task, program)
            options = binding.Options(**task.check_flags)
            verdict = program.check(options, against, reference if task.has_reference else None)
    except KernelError as error:
        if error.rule is not None:
            return {"problems": [dataclasses.asdict(problem_of_refusal(error))]}
        return found | failed(str(error), error.where)
    except Error as error:
        return found | failed(str(error))
    return found | {"problems": verdict["problems"], "outputs": verdict["outputs"]}
