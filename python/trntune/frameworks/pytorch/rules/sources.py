"""Operators that make a tensor from no other's values."""

from __future__ import annotations

from typing import Any

from trntune.frameworks.hlo import Form, Number, Value
from trntune.frameworks.pytorch.rules.table import rule


@rule("zeros zeros_like new_zeros zero _efficientzerotensor")
@rule("empty empty_like new_empty empty_strided new_empty_strided empty_permuted")
def _zeros(out: Form, *_: Any) -> Value:
    return out.full(0)


@rule("ones ones_like new_ones")
def _ones(out: Form, *_: Any) -> Value:
    return out.full(1)


@rule("scalar_tensor")
def _scalar(out: Form, number: Number, *_: Any) -> Value:
    return out.full(number)


@rule("full full_like fill copy")
def _fill(out: Form, _: Any, source: Value | Number, *__: Any) -> Value:
    return out.take(source)


@rule("new_full")
def _new_full(out: Form, _: Value, __: Any, number: Number, *___: Any) -> Value:
    return out.full(number)


@rule("arange.start_step")
def _steps(out: Form, start: Number, _: Number, step: Number, *__: Any) -> Value:
    exact = out.like(type="f32") if out.is_float else out
    return (exact.iota(0) * step + start).convert(out.type)


@rule("arange.start")
def _from(out: Form, start: Number, *_: Any) -> Value:
    return _steps(out, start, 0, 1)


@rule("arange.default")
def _count(out: Form, *_: Any) -> Value:
    return _steps(out, 0, 0, 1)


def _random(out: Form, distribution: str, first: Number, second: Number) -> Value:
    return out.of("rng", out.scalar(first), out.scalar(second), distribution=f"rng_{distribution}")


@rule("rand rand_like")
def _unit(out: Form, *_: Any) -> Value:
    return _random(out, "uniform", 0, 1)


@rule("randn randn_like")
def _standard_normal(out: Form, *_: Any) -> Value:
    return _random(out, "normal", 0, 1)


@rule("uniform")
def _uniform(out: Form, _: Value, low: Number, high: Number, *__: Any) -> Value:
    return _random(out, "uniform", low, high)


@rule("bernoulli.p")
def _bernoulli(out: Form, _: Value, share: float, *__: Any) -> Value:
    return _unit(out.like(type="f32")).compare("LT", share).convert(out.type)
