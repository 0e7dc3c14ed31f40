"""Convolutions and pools."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from trntune.frameworks.hlo import Form, Value, several
from trntune.frameworks.pytorch.rules.reductions import first_extreme
from trntune.frameworks.pytorch.rules.table import RULES, rule

Sizes = Sequence[int] | int


class _Window(NamedTuple):
    """One dimension of it."""

    size: int = 1
    stride: int = 1
    low: int = 0
    high: int = 0
    spread: int = 1  # of the window
    input_spread: int = 1


def _text(windows: Sequence[_Window]) -> str:
    fields = {
        "size": (w.size for w in windows),
        "stride": (w.stride for w in windows),
        "pad": (f"{w.low}_{w.high}" for w in windows),
        "lhs_dilate": (w.input_spread for w in windows),
        "rhs_dilate": (w.spread for w in windows),
    }
    return "{" + " ".join(f"{name}={'x'.join(map(str, v))}" for name, v in fields.items()) + "}"


def _each(rank: int, *arguments: Sizes) -> list[tuple[int, ...]]:
    """The arguments for each dimension. One number stands for all."""
    lists = [[sizes] if isinstance(sizes, int) else sizes for sizes in arguments]
    return [tuple(sizes[d % len(sizes)] for sizes in lists) for d in range(rank)]


def _for_transposing(kernel: Value, groups: int) -> Value:
    inputs, outputs, *spatial = kernel.shape
    grouped = kernel.reshape((groups, inputs // groups, outputs, *spatial)).move(1, 2)
    swapped = grouped.reshape((groups * outputs, inputs // groups, *spatial))
    return swapped.reverse(range(2, kernel.rank))


@rule("convolution _convolution")
def _convolution(out: Form, x: Value, kernel: Value, bias: Value | None, *options: Any) -> Value:
    strides, paddings, spreads, is_transposed, extras, groups = options[:6]
    windows = []
    for size, stride, padding, spread, extra in _each(
        x.rank - 2, kernel.shape[2:], strides, paddings, spreads, extras or 0
    ):
        edge = spread * (size - 1) - padding
        forward = _Window(size, stride, padding, padding, spread)
        windows.append(
            _Window(size, 1, edge, edge + extra, spread, stride) if is_transposed else forward
        )
    spatial = "012"[: len(windows)]
    result = out.of(
        "convolution",
        x,
        _for_transposing(kernel, groups) if is_transposed else kernel,
        window=_text(windows),
        dim_labels=f"bf{spatial}_oi{spatial}->bf{spatial}",
        feature_group_count=groups,
    )
    return result if bias is None else result + bias.broadcast(out.shape, [1])


def _pool_windows(
    rank: int, out: Form, x: Form, sizes: Sizes, strides: Sizes, paddings: Sizes, spreads: Sizes = 1
) -> list[_Window]:
    """The padding at the end is what the result's size calls for, which covers `ceil_mode`."""
    windows = [_Window()] * (x.rank - rank)
    for given, made, size, stride, padding, spread in _each(
        rank, x.shape[-rank:], out.shape[-rank:], sizes, strides or sizes, paddings, spreads
    ):
        reach = (made - 1) * stride + (size - 1) * spread + 1
        windows.append(_Window(size, stride, padding, max(reach - given - padding, 0), spread))
    return windows


def _pool(combiner: str, out: Form, x: Value, windows: Sequence[_Window]) -> Value:
    return out.like(type=x.type).of(
        "reduce-window",
        x,
        x.identity(combiner),
        window=_text(windows),
        to_apply=x.module.combiner(combiner, x.type),
    )


def _max_pool(rank: int, out: Form, x: Value, *options: Any) -> Value:
    return _pool("maximum", out, x, _pool_windows(rank, out, x, *options[:4]))


def _max_pool_with_indices(rank: int, out: Sequence[Form], x: Value, *options: Any) -> list[Value]:
    windows = _pool_windows(rank, out[0], x, *options[:4])
    plane = x.like((*x.shape[:-rank], math.prod(x.shape[-rank:])), "s32")
    places = plane.iota(plane.rank - 1).reshape(x.shape)
    pair = several(
        [out[0], out[1].like(type="s32")],
        "reduce-window",
        *(x, places, x.identity("maximum"), places.identity("minimum")),
        window=_text(windows),
        to_apply=first_extreme("maximum", x),
    )
    return [_pool("maximum", out[0], x, windows), out[1].take(pair[1])]


def _average_pool(rank: int, out: Form, x: Value, *options: Any) -> Value:
    counts_padding = options[4]
    divisor: int | None = options[5] if rank > 1 else None
    windows = _pool_windows(rank, out, x, *options[:3])
    total = _pool("add", out, x.widened(), windows)
    if divisor:
        return (total / divisor).convert(out.type)
    divisor = 1
    for d in range(x.rank - rank, x.rank):
        size, stride, padding, *_ = windows[d]
        low, high = (-padding, x.shape[d] + padding) if counts_padding else (0, x.shape[d])
        starts = (i * stride - padding for i in range(out.shape[d]))
        counts = [min(start + size, high) - max(start, low) for start in starts]
        if len(set(counts)) == 1:
            divisor *= counts[0]
        else:
            total /= total.like([len(counts)]).constant(counts).broadcast(out.shape, [d])
    return (total / divisor).convert(out.type)


def _adaptive_average_pool(rank: int, out: Form, x: Value, _: Sizes) -> Any:
    pairs = list(zip(x.shape[-rank:], out.shape[-rank:], strict=True))
    if any(given % made for given, made in pairs):
        return NotImplemented
    sizes = [given // made for given, made in pairs]
    return _average_pool(rank, out, x, sizes, sizes, 0, False, True, None)


for _rank in (1, 2, 3):
    RULES[f"max_pool{_rank}d"] = partial(_max_pool, _rank)
    RULES[f"max_pool{_rank}d_with_indices"] = partial(_max_pool_with_indices, _rank)
    RULES[f"avg_pool{_rank}d"] = partial(_average_pool, _rank)
    RULES[f"_adaptive_avg_pool{_rank}d"] = partial(_adaptive_average_pool, _rank)
