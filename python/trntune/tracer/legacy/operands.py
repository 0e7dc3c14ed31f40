"""What the legacy `nki.isa` does to operands that do not quite fit."""

from __future__ import annotations

from typing import Any

from trntune.tracer.language.cut import Cut
from trntune.tracer.language.results import require_tile
from trntune.tracer.values import dtypes
from trntune.tracer.values.tile import Tile


def wider(first: Tile, second: Any) -> dtypes.DType:
    require_tile(first)
    return dtypes.promote(first.dtype, second.dtype) if isinstance(second, Tile) else first.dtype


def rows_of(cut: Cut, data: Tile, operand: Any) -> Any:
    """An operand with one element for each partition of `data`."""
    if isinstance(operand, Tile) and operand.size == 1:
        operand = operand.broadcast_to((len(data), *operand.shape[1:]))
    return cut.read(operand, [0])
