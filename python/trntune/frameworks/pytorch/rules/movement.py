"""Views, their inverses, and other operators that only move elements to places that are known."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import torch

from trntune.frameworks.hlo import Form, Number, Value, concatenate
from trntune.frameworks.pytorch.rules.table import inverse, rule, spelling

_RESHAPES = "view.default _unsafe_view squeeze unsqueeze alias detach lift_fresh"


@rule(_RESHAPES)
@inverse(_RESHAPES)
def _reshape(out: Form, x: Value, *_: Any) -> Value:
    return x.reshape(out.shape)


@rule("view.dtype")
@inverse("view.dtype")
def _bitcast(out: Form, x: Value, *_: Any) -> Value:
    if x.size > out.size:
        x = x.reshape((*out.shape, x.size // out.size))
    form = out.like((*x.shape, out.size // x.size)) if out.size > x.size else out
    return form.of("bitcast-convert", x).reshape(out.shape)


@rule("expand")
def _expand(out: Form, x: Value, *_: Any) -> Value:
    return x.expand(out.shape)


@rule("permute")
def _permute(_: Form, x: Value, order: Sequence[int]) -> Value:
    return x.transpose([d % x.rank for d in order])


@inverse("permute")
def _permute_back(_: Value, x: Value, order: Sequence[int]) -> Value:
    return x.transpose(sorted(range(x.rank), key=lambda d: order[d] % x.rank))


def _first(x: Form, dimension: int, start: int | None) -> int:
    return slice(start, None).indices(x.shape[dimension])[0]


@rule("slice.Tensor")
def _slice(out: Form, x: Value, dim: int, start: int | None, _: Any, step: int) -> Value:
    return x.slice(dim % x.rank, _first(x, dim, start), out.shape[dim], step)


@inverse("slice.Tensor")
def _put_slice(x: Value, part: Value, dim: int, start: int | None, _: Any, step: int) -> Value:
    dim, first, part = dim % x.rank, _first(x, dim, start), part.convert(x.type)
    if part.shape == x.shape or part.size == 0:
        return part if part.size else x
    if step == 1:
        index = x.like(type="s32")
        starts = [index.scalar(first if d == dim else 0) for d in range(x.rank)]
        return x.of("dynamic-update-slice", x, part, *starts)
    padding = {dim: (first, x.shape[dim] - first - (part.shape[dim] - 1) * step - 1, step - 1)}
    return part.pad(0, padding).where(part.like(type="pred").full(True).pad(False, padding), x)


@rule("slice_scatter")
def _slice_scatter(_: Form, x: Value, part: Value, *where: Any) -> Value:
    return _put_slice(x, part, *where)


@rule("select.int")
def _select(out: Form, x: Value, dim: int, index: int) -> Value:
    return x.slice(dim % x.rank, index % x.shape[dim], 1).reshape(out.shape)


@inverse("select.int")
def _put_selected(x: Value, part: Value, dim: int, index: int) -> Value:
    return _put_slice(x, part.reshape(x.resized(dim % x.rank, 1).shape), dim, index, None, 1)


@rule("select_scatter")
def _select_scatter(_: Form, x: Value, part: Value, dim: int, index: int) -> Value:
    return _put_selected(x, part, dim, index)


@spelling("split_with_sizes")
def _split(x: Any, sizes: Sequence[int], dim: int = 0) -> list[Any]:
    starts = itertools.accumulate(sizes, initial=0)
    return [x.narrow(dim, start, size) for start, size in zip(starts, sizes, strict=False)]


@spelling("unbind.int")
def _unbind(x: Any, dim: int = 0) -> list[Any]:
    return [x.select(dim, index) for index in range(x.shape[dim])]


@spelling("_reshape_alias")
def _reshape_alias(x: Any, shape: Sequence[int], _: Any) -> Any:
    return x.view(shape)


@spelling("dropout feature_dropout alpha_dropout")
def _dropout(x: Any, p: float, train: bool) -> Any:
    return NotImplemented if train and p > 0 else torch.ops.aten.alias(x)


@rule("flip")
def _flip(_: Form, x: Value, dims: Sequence[int]) -> Value:
    return x.reverse(sorted(d % x.rank for d in dims)) if x.rank else x


@rule("cat.default")
def _cat(out: Form, parts: Sequence[Value], dim: int) -> Value:
    return concatenate([x.convert(out.type) for x in parts if x.size > 0], dim % out.rank)


def _repeated(out: Form, x: Value, dim: int, at: int) -> Value:
    """Fills dimension `dim` of `out` with copies, whose own dimension is `at`."""
    shape = [*x.shape[:at], out.shape[dim] // x.shape[dim], *x.shape[at:]]
    spread = x.broadcast(shape, [d for d in range(len(shape)) if d != at])
    return spread.reshape(x.resized(dim, out.shape[dim]).shape)


@rule("repeat")
def _repeat(out: Form, x: Value, _: Any) -> Value:
    x = x.reshape((1,) * (out.rank - x.rank) + x.shape)
    for dim in range(out.rank):
        x = x if x.shape[dim] == out.shape[dim] else _repeated(out, x, dim, dim)
    return x


@rule("upsample_nearest1d.vec upsample_nearest2d.vec upsample_nearest3d.vec")
def _enlarge(out: Form, x: Value, _: Any, factors: Sequence[float] | None) -> Any:
    pairs = zip(out.shape, x.shape, strict=True)
    if any(new % old for new, old in pairs) or any(factor % 1 for factor in factors or ()):
        return NotImplemented
    for dim in range(2, out.rank):
        x = _repeated(out, x, dim, dim + 1)
    return x


def _sides(x: Form, amounts: Sequence[int]) -> dict[int, tuple[int, int, int]]:
    """PyTorch lists the last dimension's first."""
    return {x.rank - 1 - i // 2: (amounts[i], amounts[i + 1], 0) for i in range(0, len(amounts), 2)}


@rule("constant_pad_nd")
def _pad(_: Form, x: Value, amounts: Sequence[int], fill: Number) -> Value:
    return x.pad(fill, _sides(x, amounts)) if amounts else x


@rule("reflection_pad1d reflection_pad2d reflection_pad3d")
def _reflect(_: Form, x: Value, amounts: Sequence[int]) -> Any:
    if min(amounts) < 0:
        return NotImplemented
    for dim, (low, high, _between) in _sides(x, amounts).items():
        before, after = x.slice(dim, 1, low), x.slice(dim, x.shape[dim] - 1 - high, high)
        x = concatenate([before.reverse([dim]), x, after.reverse([dim])], dim)
    return x


@rule("replication_pad1d replication_pad2d replication_pad3d")
def _replicate(_: Form, x: Value, amounts: Sequence[int]) -> Any:
    if min(amounts) < 0:
        return NotImplemented
    for dim, (low, high, _between) in _sides(x, amounts).items():
        before = x.slice(dim, 0, 1).expand(x.resized(dim, low).shape)
        after = x.slice(dim, x.shape[dim] - 1, 1).expand(x.resized(dim, high).shape)
        x = concatenate([before, x, after], dim)
    return x
