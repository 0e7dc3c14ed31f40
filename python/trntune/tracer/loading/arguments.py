"""A kernel's arguments: from the command line's text, and into tensors."""

from __future__ import annotations

import ast
import copy
import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, EnumMeta
from typing import Any, NamedTuple, get_args

from trntune.errors import KernelError
from trntune.tracer.language.objects import NKIObject
from trntune.tracer.values import dtypes

_TENSOR = re.compile(r"\s*([A-Za-z]\w*)\s*\[([^\]]*)\]\s*")


class Shape(NamedTuple):
    """A tensor argument, of which only the type and shape matter."""

    dtype: dtypes.DType
    shape: tuple[int, ...]


def _shape_in(text: str) -> Shape | None:
    found = _TENSOR.fullmatch(text)
    if found is None:
        return None
    sizes = [size.strip() for size in found[2].split(",") if size.strip()]
    if not all(size.isdecimal() and int(size) > 0 for size in sizes):
        raise KernelError(f"the sizes in '{text}' must be positive integers")
    return Shape(dtypes.resolve(found[1]), tuple(map(int, sizes)))


def _is_record(value: Any) -> bool:
    """A class that only holds settings."""
    return isinstance(value, type) and (
        dataclasses.is_dataclass(value) or issubclass(value, tuple | NKIObject)
    )


def _evaluate(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """Raises ValueError unless it is made of literals, tensors, data types and settings."""
    if isinstance(node, ast.Tuple | ast.List):
        items = [_evaluate(item, names) for item in node.elts]
        return tuple(items) if isinstance(node, ast.Tuple) else items
    if isinstance(node, ast.Subscript) and (shape := _shape_in(ast.unparse(node))):
        return shape
    if isinstance(node, ast.Call) and _is_record(kind := _named(node.func, names)):
        keywords = {str(word.arg): _evaluate(word.value, names) for word in node.keywords}
        values = [_evaluate(item, names) for item in node.args]
        try:
            return kind(*values, **keywords)
        except Exception as error:
            raise KernelError(f"cannot make {ast.unparse(node)}: {error}") from None
    if isinstance(node, ast.Name | ast.Attribute):
        member = _named(node, names)
        found = member if isinstance(member, Enum) else dtypes.find(ast.unparse(node))
        if found is not None:
            return found
    return ast.literal_eval(node)


def _named(node: ast.expr, names: Mapping[str, Any]) -> Any:
    if isinstance(node, ast.Attribute):
        return getattr(_named(node.value, names), node.attr, None)
    return names.get(node.id) if isinstance(node, ast.Name) else None


def parse_value(text: str, or_string: bool = False, names: Mapping[str, Any] | None = None) -> Any:
    """A tensor's shape, a Python literal, a data type, or settings of a class among `names`."""
    try:
        return _shape_in(text) or _evaluate(ast.parse(text.strip(), mode="eval").body, names or {})
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        if or_string:
            return text
    raise KernelError(f"'{text}' is neither a tensor such as bf16[128,512] nor a Python literal")


def shape_of(value: Any) -> Shape | None:
    if isinstance(value, Shape):
        return value
    if isinstance(value, str):
        found = _TENSOR.fullmatch(value)
        return _shape_in(value) if found and dtypes.find(found[1]) else None
    is_scalar = (
        type(value).__module__ == "numpy"
        and type(value).__name__ != "ndarray"
        and not getattr(value, "ndim", 0)
    )
    if (
        isinstance(value, type)
        or is_scalar
        or not (hasattr(value, "shape") and hasattr(value, "dtype"))
    ):
        return None
    return Shape(dtypes.resolve(value.dtype), tuple(map(int, value.shape)))


def as_enumeration(value: Any, parameter: inspect.Parameter) -> Any:
    """A member's name stands for the member, where the parameter's type or default is an Enum."""
    kinds = (type(parameter.default), parameter.annotation, *get_args(parameter.annotation))
    for kind in kinds:
        if type(value) is str and isinstance(kind, EnumMeta):
            return kind.__members__.get(value.rpartition(".")[2], value)
    return value


def map_leaves(
    value: Any, name: str, change: Callable[[Any, str], Any], sorts_keys: bool = False
) -> Any:
    """`value`, with what `change` gives for all in it that is no plain list, tuple or dict."""
    if type(value) in (list, tuple):
        return type(value)(
            map_leaves(item, f"{name}[{i}]", change, sorts_keys) for i, item in enumerate(value)
        )
    if type(value) is dict:
        keys = sorted(value) if sorts_keys else value
        return {key: map_leaves(value[key], f"{name}[{key}]", change, sorts_keys) for key in keys}
    return change(value, name)


def replace_tensors(value: Any, name: str, make: Callable[[Shape, str], Any]) -> Any:
    """`value`, with what `make` gives for each tensor in it."""

    def replaced(leaf: Any, own_name: str) -> Any:
        shape = shape_of(leaf)
        return leaf if shape is None else make(shape, own_name)

    return map_leaves(value, name, replaced)


def with_field(whole: Any, fields: Sequence[str], value: Any) -> Any:
    """`whole` with `value` at the end of that chain of attributes. It is not changed itself."""
    if not fields:
        return value
    name = fields[0]
    if not hasattr(whole, name):
        raise KernelError(f"{type(whole).__name__} has no field '{name}'")
    part = with_field(getattr(whole, name), fields[1:], value)
    if dataclasses.is_dataclass(whole) and not isinstance(whole, type):
        return dataclasses.replace(whole, **{name: part})
    if isinstance(whole, tuple) and hasattr(whole, "_replace"):
        return whole._replace(**{name: part})
    twin = copy.copy(whole)
    setattr(twin, name, part)
    return twin


def with_fields(
    function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """A keyword such as "config.tile" sets that field of an argument, or of its default."""
    parameters = inspect.signature(function).parameters
    args, plain = list(args), {key: value for key, value in kwargs.items() if "." not in key}
    for key in (key for key in kwargs if key not in plain):
        name, *fields = key.split(".")
        if name not in parameters:
            raise KernelError(f"--param {key} names no argument, constant or field of the kernel")
        if (position := list(parameters).index(name)) < len(args):
            args[position] = with_field(args[position], fields, kwargs[key])
        else:
            whole = plain.get(name, parameters[name].default)
            plain[name] = with_field(whole, fields, kwargs[key])
    return args, plain
