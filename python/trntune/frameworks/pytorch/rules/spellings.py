"""Decompositions of the operators for which PyTorch has none."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from trntune.frameworks.pytorch.rules.table import spelling

_BAG_SUM, _BAG_MEAN, _BAG_MAX = range(3)


@spelling("fmax")
def _fmax(x: Any, y: Any) -> Any:
    return torch.where((x > y) | y.isnan(), x, y)


@spelling("fmin")
def _fmin(x: Any, y: Any) -> Any:
    return torch.where((x < y) | y.isnan(), x, y)


@spelling("addbmm")
def _addbmm(x: Any, a: Any, b: Any, beta: float = 1, alpha: float = 1) -> Any:
    return torch.addmm(x, a.transpose(0, 1).flatten(1), b.flatten(0, 1), beta=beta, alpha=alpha)


@spelling("bilinear")
def _bilinear(x: Any, y: Any, weight: Any, bias: Any = None) -> Any:
    products = (x[..., :, None] * y[..., None, :]).flatten(-2)
    return torch.nn.functional.linear(products, weight.flatten(1), bias)


@spelling("_cdist_forward")
def _distances(x: Any, y: Any, p: float, _: Any) -> Any:
    return torch.linalg.vector_norm(x[..., :, None, :] - y[..., None, :, :], p, -1)


@spelling("_pdist_forward")
def _distances_of_pairs(x: Any, p: float = 2) -> Any:
    differences = torch.cat([x[row] - x[row + 1 :] for row in range(len(x))])
    return torch.linalg.vector_norm(differences, p, -1)


@spelling("_adaptive_avg_pool2d _adaptive_avg_pool3d")
def _uneven_average_pool(x: Any, sizes: Sequence[int]) -> Any:
    for dim, made in enumerate(sizes, -len(sizes)):
        given = x.shape[dim]
        bounds = ((i * given // made, -(-(i + 1) * given // made)) for i in range(made))
        x = torch.stack([x.narrow(dim, low, high - low).mean(dim) for low, high in bounds], dim)
    return x


@spelling("masked_scatter")
def _masked_scatter(x: Any, mask: Any, source: Any) -> Any:
    x, mask = torch.broadcast_tensors(x, mask)
    places = (mask.flatten().cumsum(0) - 1).clamp(0, source.numel() - 1)
    return torch.where(mask, source.flatten()[places].view(x.shape), x)


@spelling("_embedding_bag _embedding_bag_forward_only")
def _embedding_bag(
    table: Any,
    indices: Any,
    offsets: Any,
    _scales_gradient: bool = False,
    mode: int = _BAG_SUM,
    _is_sparse: bool = False,
    weights: Any = None,
    ends_with_total: bool = False,
    padding: int = -1,
) -> Any:
    """The results after the first are for the gradient. A last bag takes what is left out."""
    count = len(offsets) - ends_with_total
    bags = (torch.arange(len(indices), device=indices.device)[:, None] >= offsets).sum(1) - 1
    bags = bags.masked_fill(indices == padding, count)
    rows = table[indices] if weights is None else table[indices] * weights[:, None]
    how = {_BAG_SUM: "sum", _BAG_MEAN: "mean", _BAG_MAX: "amax"}[mode]
    pooled = table.new_zeros(count + 1, table.shape[1]).scatter_reduce(
        0, bags[:, None].expand_as(rows), rows, how, include_self=False
    )
    return pooled[:count], *(indices.new_empty(0) for _ in range(3))


@spelling("histc.default")
def _histogram(x: Any, bins: int = 100, min: float = 0, max: float = 0) -> Any:
    if min == max:
        return NotImplemented
    values = x.flatten().float()
    places = ((values - min) * bins / (max - min)).floor().clamp(max=bins - 1)
    is_counted = (places[:, None] == torch.arange(bins, device=x.device)) & (values <= max)[:, None]
    return is_counted.sum(0).to(x.dtype)


@spelling("randperm")
def _random_order(count: int, dtype: Any = torch.int64, **_: Any) -> Any:
    return torch.rand(count, device="meta").argsort().to(dtype)
