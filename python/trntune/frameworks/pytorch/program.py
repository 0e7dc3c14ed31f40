"""What is needed of an exported program, which is the same from memory and from a file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves

from trntune.errors import Error
from trntune.frameworks.hlo import Origin


@dataclass(frozen=True)
class Name:
    """An argument that is an input or an earlier step's result."""

    text: str


class Step(NamedTuple):
    operator: Any
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    result: str | Sequence[str | None]  # a name for it, or for each of its elements
    origin: Origin


class Body(NamedTuple):
    inputs: Sequence[str]
    steps: Sequence[Step]
    outputs: Sequence[Any]


class Input(NamedTuple):
    name: str  # the user's: "layers.0.mlp.weight"
    example: Any  # a tensor on the meta device, or a plain value
    is_state: bool  # a weight, a buffer or a constant


class Program(NamedTuple):
    name: str
    inputs: Sequence[Input]
    body: Body
    updates: Mapping[int, str]  # the outputs that are new values of inputs, and those inputs' names


def origin_of(operator: object, module_path: str, stack_trace: str) -> Origin:
    """The scope is the module's path, with a list's index kept beside the list's name."""
    name = re.sub(r"^(torch\.ops\.)?\w+\.|\.\w+$", "", str(operator))
    scope = re.sub(r"\.(?!\d)", "/", f"{module_path}.{name}".lstrip("."))
    frames = re.findall(r'File "(.*)", line (\d+)', stack_trace)
    own = [frame for frame in frames if f"{os.sep}torch{os.sep}" not in frame[0]]
    file, line = own[-1] if own else ("", 0)
    return Origin(scope, file, int(line))


def meta_tensor(shape: Sequence[int], strides: Sequence[int], dtype: Any) -> Any:
    return torch.empty_strided(shape, strides, dtype=dtype, device="meta")


def _size(size: Any) -> Any:
    """A dynamic size is taken as it was in the example."""
    return size.node.hint if isinstance(size, torch.SymInt) else size


def _example(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return _size(value)
    return meta_tensor([*map(_size, value.shape)], [*map(_size, value.stride())], value.dtype)


def _body_of(module: Any) -> Body:
    def argument(node: Any) -> Any:
        return _body_of(getattr(module, node.target)) if node.op == "get_attr" else Name(node.name)

    def step(node: Any) -> Step:
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), argument)
        paths = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
        trace = node.meta.get("stack_trace") or ""
        origin = origin_of(node.target, paths[-1] if paths else "", trace)
        return Step(node.target, args, kwargs, node.name, origin)

    nodes = list(module.graph.nodes)
    outputs = torch.fx.node.map_arg(nodes[-1].args[0], argument)
    return Body(
        [node.name for node in nodes if node.op == "placeholder"],
        [step(node) for node in nodes if node.op == "call_function"],
        outputs if isinstance(outputs, Sequence) else [outputs],
    )


def values_of(exported: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """One for each input of its program: its own weights, and the caller's arguments."""
    specs, state = exported.graph_signature.input_specs, exported.constants | exported.state_dict
    keywords = exported.call_spec.in_spec.children_specs[1].context
    if set(keywords) != set(kwargs):
        raise Error(f"the program was exported with the keywords {keywords}")
    given = tree_leaves((args, [kwargs[name] for name in keywords]))
    if len(given) != (count := sum(spec.target is None for spec in specs)):
        raise Error(f"the program takes {count} inputs, and was given {len(given)}")
    rest = iter(given)
    return [next(rest) if spec.target is None else state[spec.target] for spec in specs]


def from_exported(exported: Any, name: str = "model") -> Program:
    signature = exported.graph_signature
    placeholders = (node for node in exported.graph.nodes if node.op == "placeholder")
    inputs = [
        Input(spec.target or node.name, _example(node.meta.get("val")), spec.target is not None)
        for spec, node in zip(signature.input_specs, placeholders, strict=True)
    ]
    updates = {
        number: spec.target
        for number, spec in enumerate(signature.output_specs)
        if spec.kind.name.endswith("MUTATION")
    }
    return Program(name, inputs, _body_of(exported.graph_module), updates)
