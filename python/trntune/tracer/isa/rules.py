"""What an operation needs of its arguments before it can be an instruction at all."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from trntune.errors import broken
from trntune.tracer.values.layout import PSUM, SBUF, MemoryRegion
from trntune.tracer.values.tile import Tile


def require(condition: object, message: str, rule: str = "argument_values") -> None:
    if not condition:
        raise broken(rule, message)


def require_in(memories: Sequence[MemoryRegion], **operands: Any) -> None:
    """The operands are tiles that a compute engine can reach in one of `memories`."""
    for name, tile in operands.items():
        if not isinstance(tile, Tile) or tile.buffer not in memories:
            places = " or ".join(str(memory).upper() for memory in memories)
            raise broken("operand_memory", f"{name} must be a tile in {places}, not {tile!r}")
        if tile.shape[0] > 1 and not tile.layout.blocks and tile.strides[0] != tile.layout.pitch:
            raise broken("operand_shapes", f"{name} must lie in consecutive partitions")


def require_on_chip(**operands: Any) -> None:
    require_in((SBUF, PSUM), **operands)


def require_alike(**operands: Any) -> None:
    """The operands are on chip, with the same partitions and as many elements in each."""
    require_on_chip(**operands)
    (first_name, first), *others = operands.items()
    for name, tile in others:
        if (tile.shape[0], tile.size) != (first.shape[0], first.size):
            raise broken(
                "operand_shapes",
                f"{name} has the shape {tile.shape}, but {first_name} has {first.shape}",
            )


def require_rows(like: Tile, elements: int, **operands: Any) -> None:
    """Those operands that are tiles have the partitions of `like`, and `elements` in each."""
    for name, tile in operands.items():
        if isinstance(tile, Tile):
            require_on_chip(**{name: tile})
            if (tile.shape[0], tile.free_size) != (like.shape[0], elements):
                raise broken(
                    "operand_shapes",
                    f"{name} must have the shape {(like.shape[0], elements)}, not {tile.shape}",
                )
