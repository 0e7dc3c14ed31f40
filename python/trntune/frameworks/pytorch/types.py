"""PyTorch's element types, and HLO's names for them."""

from __future__ import annotations

from typing import Any

import torch

from trntune.errors import Error
from trntune.frameworks.hlo import Form, Module, Number

DTYPES = {
    "pred": torch.bool,
    **{f"s{bits}": getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": getattr(torch, f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": getattr(torch, f"float{bits}") for bits in (16, 32, 64)},
    "bf16": torch.bfloat16,
    "f8e4m3fn": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def form_of(module: Module, tensor: Any) -> Form:
    if tensor.dtype not in _NAMES:
        raise Error(f"{tensor.dtype} is not supported")
    return Form(module, _NAMES[tensor.dtype], tuple(tensor.shape))


def promoted(x: Form | Number, y: Form | Number) -> str:
    """The type in which PyTorch compares the two."""
    examples = (
        torch.empty(v.shape, dtype=DTYPES[v.type], device="meta") if isinstance(v, Form) else v
        for v in (x, y)
    )
    return _NAMES[torch.result_type(*examples)]


def holds(type: str, number: Number) -> bool:
    return bool(torch.tensor(number, dtype=torch.float64).to(DTYPES[type]).item() == number)
