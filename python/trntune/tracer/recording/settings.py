"""What a trace is made for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

# What the branches of each run-time loop found in a run, by core, line and entry.
Observations = dict[tuple[int, int, int], list[int]]


@dataclass(frozen=True)
class Chip:
    """What `trn_builder_target` reports."""

    name: str
    generation: int
    sbuf_partition_bytes: int
    matmul_moving_limit: int
    logical_cores: int
    hbm_bytes: int


@dataclass(frozen=True)
class Settings:
    chip: Chip
    trip_count: int | None = None
    disable_dge: bool = False
    observations: Observations | None = None
    marks_loops: bool = False
    watched_lines: Sequence[str] = ()  # "12" or "FILE.py:12": what they write is saved by a run
