"""Reads the program of a .pt2 file, which is JSON in the schema of torch/_export/serde/schema.py.

`torch.export.load` would unpickle the weights, evaluate the text of dynamic sizes, and need the
classes of the model's results. The JSON has every shape, and only registered operators are called.
"""

from __future__ import annotations

import io
import json
import math
import operator
import pickle
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from trntune.errors import Error
from trntune.frameworks.pytorch.program import (
    Body,
    Input,
    Name,
    Program,
    Step,
    meta_tensor,
    origin_of,
)

_PROGRAM = re.compile(r"(.*/)?(models/[^/]+|serialized_exported_program)\.json")
_STATE = re.compile(r"(.*/)?(data/(weights|constants)/[^/]+|serialized_(state_dict|constants))\.pt")
_MOST_BYTES = 1 << 30

_DTYPES = {
    1: "uint8",
    2: "int8",
    3: "int16",
    4: "int32",
    5: "int64",
    6: "float16",
    7: "float32",
    8: "float64",
    9: "complex32",
    10: "complex64",
    11: "complex128",
    12: "bool",
    13: "bfloat16",
    28: "uint16",
    29: "float8_e4m3fn",
    30: "float8_e5m2",
    31: "float8_e4m3fnuz",
    32: "float8_e5m2fnuz",
}
_MEMORY_FORMATS = {
    1: torch.contiguous_format,
    2: torch.channels_last,
    3: torch.channels_last_3d,
    4: torch.preserve_format,
}

# The arithmetic on dynamic sizes.
_OPERATORS = "add sub mul truediv floordiv mod pow neg pos eq ne lt le gt ge and_ or_ getitem"
_FUNCTIONS: dict[str, Any] = {
    **{f"_operator.{name}": getattr(operator, name) for name in _OPERATORS.split()},
    **{f"math.{name}": getattr(math, name) for name in ("floor", "ceil", "trunc")},
    "torch.sym_max": max,
    "torch.sym_min": min,
    "torch.sym_int": int,
    "torch.sym_float": float,
    "torch.sym_not": operator.not_,
    "torch._sym_sqrt": math.sqrt,
}


def _operator(target: str) -> Any:
    if target in _FUNCTIONS:
        return _FUNCTIONS[target]
    found = torch.ops if target.startswith("torch.ops.") else None
    for part in target.split(".")[2:]:
        found = (
            None
            if part.startswith("__") and not part.endswith("__")
            else getattr(found, part, None)
        )
    if not isinstance(found, torch._ops.OperatorBase):
        raise Error(f"the operator {target} is not one of PyTorch's own")
    return found


def _variant(union: dict[str, Any]) -> tuple[str, Any]:
    [(kind, value)] = union.items()
    return kind, value


def _argument(union: dict[str, Any]) -> Any:
    kind, value = _variant(union)
    if kind not in _ARGUMENTS:
        raise Error(f"an argument of the kind {kind} is not supported")
    return _ARGUMENTS[kind](value)


def _each(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda values: [read(value) for value in values]


def _tensor(value: dict[str, str]) -> Name:
    return Name(value["name"])


_ARGUMENTS: dict[str, Callable[[Any], Any]] = {
    "as_none": lambda _: None,
    "as_name": Name,
    "as_tensor": _tensor,
    "as_tensors": _each(_tensor),
    "as_int": int,
    "as_ints": _each(int),
    "as_float": float,
    "as_floats": _each(float),
    "as_bool": bool,
    "as_bools": _each(bool),
    "as_string": str,
    "as_strings": _each(str),
    **dict.fromkeys(("as_sym_int", "as_sym_float", "as_sym_bool", "as_optional_tensor"), _argument),
    **dict.fromkeys(
        ("as_sym_ints", "as_sym_floats", "as_sym_bools", "as_optional_tensors"), _each(_argument)
    ),
    "as_scalar_type": lambda number: getattr(torch, _DTYPES[number]),
    "as_memory_format": _MEMORY_FORMATS.__getitem__,
    "as_layout": lambda _: torch.strided,
    "as_device": lambda _: torch.device("meta"),
    "as_graph": lambda value: _body(value["graph"]),
}


def _result(node: dict[str, Any]) -> str | list[str | None]:
    outputs = [_argument(output) for output in node["outputs"]]
    if len(outputs) == 1 and isinstance(outputs[0], list):
        outputs = outputs[0]
    elif (
        len(outputs) == 1 and isinstance(outputs[0], Name) and "higher_order" not in node["target"]
    ):
        return outputs[0].text
    return [output.text if isinstance(output, Name) else None for output in outputs]


def _step(node: dict[str, Any]) -> Step:
    target, metadata = _operator(node["target"]), node["metadata"]
    given = [(argument["name"], _argument(argument["arg"])) for argument in node["inputs"]]
    by_name = isinstance(target, torch._ops.OpOverload)
    # Each module is "key,path,class", and the innermost is last.
    innermost = metadata.get("nn_module_stack", "").rpartition(";")[2].split(",")
    path = innermost[1] if len(innermost) > 2 else ""
    return Step(
        target,
        [] if by_name else [value for _, value in given],
        dict(given) if by_name else {},
        _result(node),
        origin_of(target, path, metadata.get("stack_trace", "")),
    )


def _body(graph: dict[str, Any]) -> Body:
    inputs = [_argument(given) for given in graph["inputs"]]
    return Body(
        [given.text if isinstance(given, Name) else "" for given in inputs],
        [_step(node) for node in graph["nodes"]],
        [_argument(output) for output in graph["outputs"]],
    )


def _size(union: dict[str, Any]) -> int:
    """A dynamic size is taken as it was in the example."""
    kind, value = _variant(union)
    return int(value if kind == "as_int" else value["hint"]["as_int"])


def _input(graph: dict[str, Any], name: str, spec: dict[str, Any]) -> Input:
    kind, fields = _variant(spec)
    target = next((value for key, value in fields.items() if key.endswith("_name")), name)
    example = None
    if tensor := graph["tensor_values"].get(name):
        sizes, strides = ([*map(_size, tensor[key])] for key in ("sizes", "strides"))
        example = meta_tensor(sizes, strides, getattr(torch, _DTYPES[tensor["dtype"]]))
    elif name in graph["sym_int_values"]:
        example = _size(graph["sym_int_values"][name])
    return Input(target, example, kind not in ("user_input", "constant_input"))


def _program(module: dict[str, Any], name: str) -> Program:
    graph, signature = module["graph"], module["signature"]
    body = _body(graph)
    specs = zip(body.inputs, signature["input_specs"], strict=True)
    updates = {
        number: next(value for key, value in fields.items() if key.endswith("_name"))
        for number, (kind, fields) in enumerate(map(_variant, signature["output_specs"]))
        if kind.endswith("mutation")
    }
    return Program(name, [_input(graph, *pair) for pair in specs], body, updates)


def read(path: str) -> Program:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if _PROGRAM.fullmatch(entry.filename)]
            if len(entries) != 1:
                raise Error(
                    f"the archive holds {len(entries)} exported programs; "
                    "save one with torch.export.save"
                )
            if entries[0].file_size > _MOST_BYTES:
                raise Error("the exported program is larger than 1 GiB, without its weights")
            return _program(json.loads(archive.read(entries[0]))["graph_module"], Path(path).stem)
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise Error(f"the archive cannot be read: {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise Error(f"the exported program is damaged, or in a newer schema: {error!r}") from None


def read_state(path: str) -> dict[str, Any]:
    """The weights, buffers and constants by name. This unpickler builds nothing but tensors."""
    state: dict[str, Any] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for saved in map(archive.read, filter(_STATE.fullmatch, archive.namelist())):
                if saved:
                    state |= torch.load(io.BytesIO(saved), map_location="cpu", weights_only=True)
    except (OSError, zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, TypeError):
        raise Error("its weights are not plain tensors; give --input for every parameter") from None
    return state
