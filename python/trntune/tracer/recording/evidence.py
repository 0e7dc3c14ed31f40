"""What a trace keeps for the rules, which are judged once it has ended."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from trntune.tracer.values.symbols import Loop
from trntune.tracer.values.tile import Tile


@dataclass
class Call:
    """A call that the kernel made itself. Those like an earlier one are left out."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    site: int
    result: Any = None


@dataclass
class Evidence:
    calls: dict[Hashable, Call] = field(default_factory=dict)
    launches: dict[tuple[Any, int], Any] = field(default_factory=dict)  # by function and site
    breaches: dict[tuple[str, int], str] = field(default_factory=dict)  # by rule and site
    arguments: dict[str, Any] = field(default_factory=dict)
    results: list[Tile] = field(default_factory=list)
    # The legacy loops whose iterations must be independent, and how many tensors came before each.
    parallel_loops: dict[Loop, int] = field(default_factory=dict)
