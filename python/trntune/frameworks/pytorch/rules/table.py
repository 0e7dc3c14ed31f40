"""The tables that the other modules here fill.

A row is named for an ATen operator, "add", or for one overload of it, "max.dim".

A *rule* takes the form of the result, or a list of those, and then all of the operator's arguments
in its schema's order, with a Value for each tensor. It may return NotImplemented to leave a case to
the decomposition. A *spelling* is a decomposition of our own, in PyTorch's operators. A view's
*inverse* takes its base, its new value and its arguments, and gives the base's new value.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from trntune.errors import Error

Function = Callable[..., Any]
_F = TypeVar("_F", bound=Function)

RULES: dict[str, Function] = {}
SPELLINGS: dict[str, Function] = {}
INVERSES: dict[str, Function] = {}


def _row_of(table: dict[str, Function]) -> Callable[[str], Callable[[_F], _F]]:
    def row(names: str) -> Callable[[_F], _F]:
        def add(function: _F) -> _F:
            table.update(dict.fromkeys(names.split(), function))
            return function

        return add

    return row


rule, spelling, inverse = _row_of(RULES), _row_of(SPELLINGS), _row_of(INVERSES)


def _find(table: dict[str, Function], operator: Any) -> Function | None:
    name = str(operator).removeprefix("aten.")
    return table.get(name) or table.get(name.rpartition(".")[0])


def has_rule(operator: Any) -> bool:
    return not operator._schema.is_mutable and _find(RULES, operator) is not None


def rule_for(operator: Any) -> Function:
    found = _find(RULES, operator)
    assert found
    return found


def spelling_of(operator: Any) -> Function | None:
    return _find(SPELLINGS, operator)


def inverse_of(view: Any) -> Function:
    if found := _find(INVERSES, view):
        return found
    raise Error(f"an update in place through {view} is not supported")
