"""Reductions, scans and sorts. Sums of narrow floats are made in float32, as PyTorch's are."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from trntune.frameworks.hlo import Form, Number, Value, braces, several
from trntune.frameworks.pytorch.rules.elementwise import ON_BOOLEANS
from trntune.frameworks.pytorch.rules.table import RULES, Function, rule

Dims = Sequence[int] | int | None


def _dimensions(x: Form, dims: Dims) -> list[int]:
    listed = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return sorted(d % x.rank for d in listed) if x.rank else []


def _reduce(combiner: str, out: Form, x: Value, dims: Dims = None, *_: Any) -> Value:
    x = x.convert(out.type)
    if x.size == 0:
        return out.take(x.identity(combiner))
    if x.type == "pred":
        combiner = ON_BOOLEANS[combiner]
    x = x.widened() if combiner in ("add", "multiply") else x
    return x.reduce(combiner, _dimensions(x, dims)).reshape(out.shape).convert(out.type)


def _reduce_all(combiner: str, out: Form, x: Value, *_: Any) -> Value:
    return _reduce(combiner, out, x)


def _test(combiner: str, out: Form, x: Value, dims: Dims = None, *_: Any) -> Value:
    if isinstance(dims, Sequence) and not dims:
        return x.convert("pred").convert(out.type)
    return _reduce(combiner, out.like(type="pred"), x, dims).convert(out.type)


@rule("mean.dim")
def _mean(out: Form, x: Value, dims: Dims, *_: Any) -> Value:
    x = x.convert(out.type).widened()
    total = _reduce("add", out.like(type=x.type), x, dims)
    return (total / (x.size // out.size)).convert(out.type)


@rule("mean.default")
def _mean_of_all(out: Form, x: Value, _: Any) -> Value:
    return _mean(out, x, None)


@rule("var.correction prims.var")
def _variance(out: Form, x: Value, dims: Dims, correction: Number | None, *_: Any) -> Value:
    x, count = x.widened(), x.size // out.size
    along = _dimensions(x, dims)
    mean = x.reduce("add", along) / count
    centred = x - mean.broadcast(x.shape, [d for d in range(x.rank) if d not in along])
    freedom = max(count - (1 if correction is None else correction), 0)
    return out.take(((centred * centred).reduce("add", along) / freedom).reshape(out.shape))


def first_extreme(combiner: str, x: Value) -> str:
    """A reducer of (value, index) pairs. A NaN wins, and of equals the first."""
    return x.module.callee(
        f"first_{combiner}",
        [x.type, "s32"] * 2,
        f"beats = pred[] compare(p0, p2), direction={'GT' if combiner == 'maximum' else 'LT'}",
        "is_nan = pred[] compare(p0, p0), direction=NE",
        "wins = pred[] or(beats, is_nan)",
        "ties = pred[] compare(p0, p2), direction=EQ",
        "is_earlier = pred[] compare(p1, p3), direction=LT",
        "wins_tie = pred[] and(ties, is_earlier)",
        "stays = pred[] or(wins, wins_tie)",
        f"value = {x.type}[] select(wins, p0, p2)",
        "index = s32[] select(stays, p1, p3)",
        f"pair = ({x.type}[], s32[]) tuple(value, index)",
    )


def _position(combiner: str, out: Form, x: Value, dim: int | None, *_: Any) -> Value:
    x = x.convert("u8") if x.type == "pred" else x
    x, dim = (x.reshape([x.size]), 0) if dim is None or x.rank == 0 else (x, dim % x.rank)
    positions = x.like(type="s32").iota(dim)
    kept = x.like(x.shape[:dim] + x.shape[dim + 1 :])
    pair = several(
        [kept, kept.like(type="s32")],
        "reduce",
        *(x, positions, x.identity(combiner), positions.scalar(0)),
        dimensions=braces([dim]),
        to_apply=first_extreme(combiner, x),
    )
    return pair[1].reshape(out.shape).convert(out.type)


def _extreme(combiner: str, out: Sequence[Form], x: Value, dim: int, _: bool) -> list[Value]:
    return [_reduce(combiner, out[0], x, dim), _position(combiner, out[1], x, dim)]


def _scan(combiner: str, out: Form, x: Value, dim: int, *_: Any) -> Value:
    x = x.convert(out.type).widened()
    if x.rank == 0:
        return x.convert(out.type)
    sizes = [size if d == dim % x.rank else 1 for d, size in enumerate(x.shape)]
    padding = "x".join(f"{size - 1}_0" for size in sizes)
    return x.of(
        "reduce-window",
        x,
        x.identity(combiner),
        window=f"{{size={'x'.join(map(str, sizes))} pad={padding}}}",
        to_apply=x.module.combiner(combiner, x.type),
    ).convert(out.type)


_ROWS: list[tuple[Function, dict[str, str]]] = [
    (_reduce, {"sum.dim_IntList": "add", "prod.dim_int": "multiply"}),
    (_reduce, {"amax": "maximum", "amin": "minimum"}),
    (_reduce_all, {"sum.default": "add", "prod.default": "multiply"}),
    (_reduce_all, {"max.default": "maximum", "min.default": "minimum"}),
    (_test, {"any": "maximum", "all": "minimum"}),
    (_position, {"argmax": "maximum", "argmin": "minimum"}),
    (_extreme, {"max.dim": "maximum", "min.dim": "minimum"}),
    (_scan, {"cumsum.default": "add", "cumprod.default": "multiply"}),
]
for _function, _combiners in _ROWS:
    RULES.update({name: partial(_function, combiner) for name, combiner in _combiners.items()})


@rule("sort.default")
def _sort(out: Sequence[Form], x: Value, dim: int, descends: bool) -> list[Value]:
    if x.rank == 0:
        return [x, out[1].full(0)]
    x, direction = x.convert("u8") if x.type == "pred" else x, "GT" if descends else "LT"
    positions = x.like(type="s32").iota(dim % x.rank)
    comparator = x.module.callee(
        f"is_{direction.lower()}",
        [x.type, x.type, "s32", "s32"],
        f"is_before = pred[] compare(p0, p1), direction={direction}",
    )
    how = {"dimensions": braces([dim % x.rank]), "is_stable": "true", "to_apply": comparator}
    values, order = several([x, positions], "sort", x, positions, **how)
    return [out[0].take(values), out[1].take(order)]


@rule("sort.stable")
def _stable_sort(out: Sequence[Form], x: Value, _: Any, dim: int, descends: bool) -> list[Value]:
    return _sort(out, x, dim, descends)


@rule("topk")
def _top_k(out: Sequence[Form], x: Value, k: int, dim: int, largest: bool, _: bool) -> list[Value]:
    if x.rank == 0:
        return [x, out[1].full(0)]
    dim, last = dim % x.rank, x.rank - 1
    rows = x.move(dim, last)
    top = rows.resized(last, k)
    pair = several([top, top.like(type="s32")], "topk", rows, k=k, largest=str(largest).lower())
    return [form.take(value.move(last, dim)) for form, value in zip(out, pair, strict=True)]
