"""Runs a program on meta tensors under a translation, and so makes HLO text of it."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from trntune.errors import Error
from trntune.frameworks.hlo import Module, Value, braces
from trntune.frameworks.pytorch.program import Body, Input, Name, Program, Step
from trntune.frameworks.pytorch.translation import Translation
from trntune.frameworks.pytorch.types import form_of

_CHECKS = re.compile(r"aten\.(_assert_|sym_constrain_range)")


class Split(NamedTuple):
    """Tensor parallelism: the dimension to split of each input whose name ends like a pattern."""

    devices: int
    dimensions: Mapping[str, int]


class Graph(NamedTuple):
    text: str
    parameters: Sequence[int]  # which of the program's inputs each is
    updated: Sequence[int]  # the inputs whose new values are the last results


def _resolve(argument: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(argument, Name):
        return values[argument.text]
    if isinstance(argument, torch.device):
        return torch.device("meta")
    if isinstance(argument, list | tuple) and not isinstance(argument, Body):
        return [_resolve(item, values) for item in argument]
    return argument


class _Runner:
    def __init__(self, module: Module) -> None:
        self.module = module

    def _with_grad(self, _: bool, body: Body, *inputs: Any) -> Any:
        return self.run(body, inputs)

    def _with_autocast(
        self, _: str, __: Any, is_on: bool, ___: Any, body: Body, *inputs: Any
    ) -> Any:
        if is_on:
            raise Error(
                "autocast is not supported; convert the model with .to(dtype), "
                "or call run_decompositions() on the exported program"
            )
        return self.run(body, inputs)

    def _cond(self, condition: Any, yes: Body, no: Body, inputs: Sequence[Any]) -> Any:
        if not isinstance(condition, torch.Tensor):
            return self.run(yes if condition else no, inputs)
        pairs = zip(self.run(yes, inputs), self.run(no, inputs), strict=True)
        return [torch.where(condition.reshape(()).bool(), *pair) for pair in pairs]

    def _function(self, operator: Any) -> Callable[..., Any]:
        if not isinstance(operator, torch._ops.HigherOrderOperator):
            return (lambda *_, **__: None) if _CHECKS.match(str(operator)) else operator
        functions: dict[str, Callable[..., Any]] = {
            "wrap_with_set_grad_enabled": self._with_grad,
            "wrap_with_autocast": self._with_autocast,
            "cond": self._cond,
        }
        if operator.name() not in functions:
            raise Error(f"PyTorch's {operator.name()} is not supported")
        return functions[operator.name()]

    def _step(self, step: Step, values: dict[str, Any]) -> None:
        self.module.origin = step.origin
        args = _resolve(step.args, values)
        kwargs = {name: _resolve(value, values) for name, value in step.kwargs.items()}
        if isinstance(step.operator, torch._ops.OpOverload):
            for spec in step.operator._schema.arguments[len(args) :]:
                if spec.kwarg_only or spec.name not in kwargs:
                    break
                args.append(kwargs.pop(spec.name))
        result = self._function(step.operator)(*args, **kwargs)
        if isinstance(step.result, str):
            values[step.result] = result
        elif any(step.result):
            values.update((name, x) for name, x in zip(step.result, result, strict=False) if name)

    def run(self, body: Body, inputs: Sequence[Any]) -> list[Any]:
        values = dict(zip(body.inputs, inputs, strict=True))
        for step in body.steps:
            self._step(step, values)
        return [_resolve(output, values) for output in body.outputs]


def _matches(name: str, pattern: str) -> bool:
    return fnmatch.fnmatchcase(name, pattern) or fnmatch.fnmatchcase(name, f"*.{pattern}")


def _sharding(given: Input, split: Split) -> str:
    if split.devices == 1:
        return ""
    patterns = [pattern for pattern in split.dimensions if _matches(given.name, pattern)]
    if not patterns:
        return "{replicated}"
    dimension, shape = split.dimensions[patterns[0]], list(given.example.shape)
    if not -len(shape) <= dimension < len(shape) or shape[dimension] % split.devices:
        raise Error(
            f"dimension {dimension} of {given.name}, whose shape is {shape}, "
            f"does not split over {split.devices} devices"
        )
    tiles = [split.devices if d == dimension % len(shape) else 1 for d in range(len(shape))]
    return f"{{devices=[{braces(tiles)[1:-1]}]<=[{split.devices}]}}"


def _used_names(body: Body) -> set[str]:
    def names(argument: Any) -> set[str]:
        if isinstance(argument, list | tuple) and not isinstance(argument, Body):
            return set().union(*map(names, argument))
        return {argument.text} if isinstance(argument, Name) else set()

    return names([body.outputs, [[step.args, [*step.kwargs.values()]] for step in body.steps]])


def parameters_of(program: Program) -> list[int]:
    """The program's tensors in order, less the weights that it never reads."""
    used = _used_names(program.body)
    return [
        number
        for number, (given, name) in enumerate(
            zip(program.inputs, program.body.inputs, strict=True)
        )
        if isinstance(given.example, torch.Tensor)
        and given.example.numel() > 0
        and (name in used or given.name in program.updates.values() or not given.is_state)
    ]


def _run(program: Program, translation: Translation) -> list[Any]:
    """Gives the model's own results."""
    runner, module = _Runner(translation.module), translation.module
    examples = {given.name: given.example for given in program.inputs}
    try:
        with translation:
            outputs = runner.run(program.body, [given.example for given in program.inputs])
            # A result may be a view of what is about to be updated.
            outputs = [x.clone() if isinstance(x, torch.Tensor) else None for x in outputs]
            for number, name in program.updates.items():
                examples[name].copy_(outputs[number])
    except (Error, RuntimeError, TypeError, ValueError, LookupError) as error:
        scope, file, line = module.origin
        place = f"{file}:{line}: " if file else ""
        raise Error(f"{place}{scope}: {str(error).strip().partition(chr(10))[0]}") from error
    return [x for i, x in enumerate(outputs) if x is not None and i not in program.updates]


def translate(program: Program, split: Split | None = None) -> Graph:
    split = split or Split(1, {})
    for pattern in split.dimensions:
        if not any(_matches(given.name, pattern) for given in program.inputs):
            raise Error(f"no weight, buffer or input has a name that ends like '{pattern}'")
    module = Module(program.name)
    translation, numbers = Translation(module), set(parameters_of(program))
    parameters: dict[int, Value] = {}
    with torch.inference_mode():  # in which composite operators reach the translation whole
        inputs = [
            given._replace(example=given.example.clone())
            if isinstance(given.example, torch.Tensor)
            else given
            for given in program.inputs
        ]
        for number, given in enumerate(inputs):
            if number in numbers:
                form = form_of(module, given.example)
                parameters[number] = module.parameter(given.name, form, _sharding(given, split))
                translation.bind(given.example, parameters[number])
            elif isinstance(given.example, torch.Tensor) and given.example.numel() == 0:
                translation.bind(given.example, form_of(module, given.example).full(0))
        results = [translation.read(x) for x in _run(program._replace(inputs=inputs), translation)]
        updated, donations = [], {}
        for number, before in parameters.items():
            if (after := translation.read(inputs[number].example)) is not before:
                donations[len(results)] = before
                results.append(after)
                updated.append(number)
    if not results:
        raise Error("the model returns no tensor")
    text = module.text([*parameters.values()], results, donations, split.devices)
    return Graph(text, [*parameters], updated)


def export(subject: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The ExportedProgram of a module and its example inputs, unless `subject` is one."""
    if isinstance(subject, torch.export.ExportedProgram):
        return subject
    try:
        return torch.export.export(subject, tuple(args), dict(kwargs), strict=False)
    except Exception as error:  # the model's own code runs, and may raise anything
        advice = "\nSet use_cache=False, or use a static cache." if "Cache'" in str(error) else ""
        raise Error(
            f"torch.export cannot trace {type(subject).__name__}: {error}{advice}"
        ) from error
