"""Closed forms for the masks and positions that no input affects.

Libraries build a causal mask from cumulative sums and lookups. Only as a comparison of positions
does it tell the compiler which tiles it hides.
"""

from __future__ import annotations

from typing import Any

import torch

from trntune.frameworks.hlo import Form, Value


def _ramp(out: Form, line: Any, axis: int) -> Value | None:
    steps = line.long().diff()
    if not (steps == steps[0]).all():
        return None
    return out.iota(axis) * int(steps[0]) + int(line[0])


def _band(out: Form, mask: Any, rows: int, columns: int) -> Value | None:
    if not torch.equal(mask[1:, 1:], mask[:-1, :-1]):
        return None
    diagonals = torch.cat([mask[1:, 0].flip(0), mask[0]])
    shown = diagonals.nonzero().flatten().tolist()
    if len(shown) != shown[-1] - shown[0] + 1:
        return None
    positions = out.like(type="s32")
    row, column = positions.iota(rows), positions.iota(columns)
    main = len(mask) - 1
    below = column.compare("LE", row + (shown[-1] - main))
    above = column.compare("GE", row + (shown[0] - main))
    if shown[0] == 0:
        return below
    return above if shown[-1] == len(diagonals) - 1 else below.apply("and", above)


def closed_form(out: Form, elements: Any) -> Value | None:
    """One number, a ramp along one axis, or a band of diagonals; else None."""
    for axis in range(out.rank):
        first = elements.narrow(axis, 0, 1)
        if elements.stride(axis) == 0 or torch.equal(elements, first.expand_as(elements)):
            elements = first
    axes = [axis for axis, size in enumerate(elements.shape) if size > 1]
    if not axes:
        return out.full(elements.item())
    if out.type == "pred":
        return _band(out, elements.squeeze(), *axes) if len(axes) == 2 else None
    return _ramp(out, elements.squeeze(), *axes) if len(axes) == 1 else None
