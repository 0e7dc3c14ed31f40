"""The tensors among a call's arguments, in the order of the program's parameters."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trntune import arrays, subjects, tracer
from trntune.errors import Error
from trntune.tracer.loading.arguments import map_leaves, shape_of


def _is_tensor(value: Any) -> bool:
    return shape_of(arrays.narrowed(value)) is not None


def narrowed(value: Any) -> Any:
    """Arguments, with each array of float64 as one of float32."""
    return map_leaves(
        value, "", lambda leaf, _: arrays.narrowed(leaf) if _is_tensor(leaf) else leaf
    )


def tensors_in(arguments: Any) -> list[Any]:
    leaves: list[Any] = []
    map_leaves(arguments, "", lambda leaf, _: leaves.append(leaf))
    return list(filter(_is_tensor, leaves))


def any_has_values(arguments: Any) -> bool:
    return any(map(arrays.has_values, tensors_in(arguments)))


def _bound(kernel: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    return list(inspect.signature(tracer.unwrap(kernel)).bind(*args, **kwargs).arguments.values())


def tensors_of(call: subjects.Call, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """`args` and `kwargs` are those that the caller gave, to a kernel or a graph of XLA's."""
    if not call.is_graph:
        return tensors_in(_bound(call.subject, args, {**call.kwargs, **kwargs}))
    if call.kwargs:
        raise Error(f"a graph takes its inputs in order, and no keyword {next(iter(call.kwargs))}")
    leaves: list[Any] = []
    map_leaves(args, "", lambda leaf, _: leaves.append(leaf), sorts_keys=True)  # as JAX does
    return leaves


def save(tensors: Sequence[Any], folder: str) -> list[Path]:
    files = [Path(folder, f"in{index}.npy") for index in range(len(tensors))]
    for file, tensor in zip(files, tensors, strict=True):
        np.save(file, arrays.stored(arrays.narrowed(tensor)))
    return files
