"""Operations on the engines' random number generators."""

from __future__ import annotations

from typing import Any

from trntune.tracer.isa.constants import GPSIMD, VECTOR, engine_name
from trntune.tracer.isa.rules import require_alike, require_on_chip, require_rows
from trntune.tracer.recording.instruction import Instruction, instruction
from trntune.tracer.values.tile import Tile


@instruction
def dropout(dst: Tile, data: Tile, prob: Any) -> Instruction:
    """Dropout."""
    require_alike(dst=dst, data=data)
    require_rows(data, 1, prob=prob)
    return Instruction("Dropout", [dst], [data, prob])


@instruction
def rng(dst: Tile, engine: Any = 0) -> Instruction:
    """Rng."""
    require_on_chip(dst=dst)
    return Instruction("Rng", [dst], engine=engine_name(engine, VECTOR, GPSIMD) or VECTOR)


@instruction
def rand2(dst: Tile, min: Any, max: Any) -> Instruction:
    """Rand2."""
    require_on_chip(dst=dst)
    require_rows(dst, 1, min=min, max=max)
    return Instruction("Rand2", [dst], [min, max], engine=VECTOR)


@instruction
def set_rng_seed(src_seeds: Tile) -> Instruction:
    """SetRandState."""
    require_on_chip(src_seeds=src_seeds)
    return Instruction("SetRandState", [], [src_seeds], engine=VECTOR)


@instruction
def rand_set_state(src_seeds: Tile, engine: Any = 0) -> Instruction:
    """RandSetState."""
    require_on_chip(src_seeds=src_seeds)
    return Instruction(
        "RandSetState", [], [src_seeds], engine=engine_name(engine, VECTOR, GPSIMD) or GPSIMD
    )


@instruction
def rand_get_state(dst: Tile, engine: Any = 0) -> Instruction:
    """RandGetState."""
    require_on_chip(dst=dst)
    return Instruction("RandGetState", [dst], engine=engine_name(engine, VECTOR, GPSIMD) or GPSIMD)
