"""Matmuls and attention. PyTorch's decompositions of these would multiply in float32."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from trntune.frameworks.hlo import Form, Number, Value, braces
from trntune.frameworks.pytorch.rules.elementwise import arithmetic
from trntune.frameworks.pytorch.rules.table import rule


def _dot(type: str, x: Value, y: Value, y_summed: int, batch: int = 0) -> Value:
    """Sums over the last dimension of `x`. The first `batch` of both are shared."""
    free = [size for d, size in enumerate(y.shape) if d >= batch and d != y_summed]
    out = x.like((*x.shape[:-1], *free), type)
    if x.shape[-1] == 0:
        return out.full(0)
    return out.of(
        "dot",
        x,
        y,
        lhs_batch_dims=braces(range(batch)),
        rhs_batch_dims=braces(range(batch)),
        lhs_contracting_dims=braces([x.rank - 1]),
        rhs_contracting_dims=braces([y_summed]),
    )


@rule("matmul mm.default bmm.default mv dot vdot _int_mm")
def _matmul(out: Form, x: Value, y: Value) -> Value:
    if y.rank <= 2:
        return _dot(out.type, x, y, 0)
    x = x.reshape((1, *x.shape)) if x.rank == 1 else x
    batch = tuple(torch.broadcast_shapes(x.shape[:-2], y.shape[:-2]))
    x, y = x.expand(batch + x.shape[-2:]), y.expand(batch + y.shape[-2:])
    return _dot(out.type, x, y, len(batch), len(batch)).reshape(out.shape)


@rule("linear")
def _linear(out: Form, x: Value, weight: Value, bias: Value | None) -> Value:
    product = _dot(out.type, x, weight, weight.rank - 1)
    return product if bias is None else product + bias


@rule("addmm.default baddbmm.default addmv")
def _add_product(out: Form, x: Value, a: Value, b: Value, beta: Number, alpha: Number) -> Value:
    product = arithmetic("multiply", out, _matmul(out, a, b), alpha)
    return product if beta == 0 else product + arithmetic("multiply", out, x, beta)


@rule("_grouped_mm transformers.grouped_mm_fallback")
def _grouped_matmul(out: Form, x: Value, weights: Value, ends: Value | None, *rest: Any) -> Any:
    """The rows of `x` up to each of `ends` are for one of the experts in `weights`."""
    if ends is None or (x.rank, weights.rank) != (2, 3) or (rest and rest[0] is not None):
        return NotImplemented
    return out.of(
        "ragged-dot",
        x,
        weights,
        ends - ends.pad(0, {0: (1, -1, 0)}),
        lhs_contracting_dims=braces([1]),
        rhs_contracting_dims=braces([1]),
        lhs_ragged_dims=braces([0]),
        rhs_group_dims=braces([0]),
    )


@rule("_scaled_mm")
def _scaled_matmul(
    out: Form, x: Value, y: Value, x_scale: Value, y_scale: Value, bias: Value | None, *rest: Any
) -> Any:
    if rest[0] is not None:
        return NotImplemented
    product = _dot("f32", x, y, 0) * x_scale * y_scale
    return (product if bias is None else product + bias).convert(out.type)


def _for_each_head(x: Value, batch: Sequence[int]) -> Value:
    """Several heads of queries may share one of keys or values."""
    if x.rank > 2 and 1 < x.shape[-3] < batch[-1]:
        *outer, heads, rows, width = x.shape
        x = x.reshape((*outer, heads, 1, rows, width))
        x = x.expand((*outer, heads, batch[-1] // heads, rows, width))
        x = x.reshape((*outer, batch[-1], rows, width))
    return x.expand((*batch, *x.shape[-2:]))


def _without_blind_rows(result: Value, mask: Value) -> Value:
    """A query that sees no key gives zeros."""
    if mask.known is not None and mask.known.any(-1).all():
        return result
    shown = mask if mask.type == "pred" else mask.compare("NE", -math.inf)
    return result.where(shown.reduce("or", [mask.rank - 1]).reshape((*mask.shape[:-1], 1)), 0)


@rule("scaled_dot_product_attention")
def _attention(out: Form, query: Value, key: Value, value: Value, *options: Any) -> Value:
    mask, dropout, is_causal, scale, _ = options
    batch, keys = out.shape[:-2], out.rank - 1
    query, key, value = (_for_each_head(x, batch) for x in (query, key, value))
    scores = _dot(out.type, query, key, keys, len(batch)).widened()
    scores *= query.shape[-1] ** -0.5 if scale is None else scale
    if is_causal:
        positions = scores.like(type="s32")
        is_past = positions.iota(keys).compare("LE", positions.iota(keys - 1))
        scores = scores.where(is_past, -math.inf)
    if mask is not None:
        scores = scores.where(mask, -math.inf) if mask.type == "pred" else scores + mask
    weights = (scores - scores.reduce_in_place("maximum", [keys])).apply("exponential")
    weights /= weights.reduce_in_place("add", [keys])
    if dropout > 0:
        draws = weights.of("rng", *map(weights.scalar, (0, 1)), distribution="rng_uniform")
        weights = (weights / (1 - dropout)).where(draws.compare("GE", dropout), 0)
    result = _dot(out.type, weights.convert(out.type), value, len(batch), len(batch))
    return result if mask is None else _without_blind_rows(result, mask)
