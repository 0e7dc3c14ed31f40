"""What a tile knows of the trace that it belongs to. The layers above fill it in."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, Protocol


class Operators(Protocol):
    """What Python's operators do to tiles."""

    def named(self, name: str) -> Callable[..., Any]: ...

    def assign(self, dst: Any, value: Any) -> None: ...

    def update(self, dst: Any, operation: str, value: Any) -> None: ...


class Context(Protocol):
    legacy: bool
    operators: Operators
    layouts: dict[Hashable, Any]
    site: int  # inside a compound operation, its source

    def note(self, rule: str, detail: str) -> None:
        """The kernel's own code breaks that rule here, if it holds."""

    def holds_back(self, tile: object) -> bool:
        """Whether the tile is the result of the last operation, which has not written it yet."""
