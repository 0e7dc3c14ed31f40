"""The syntax trees of the functions that a kernel runs."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import Any, NamedTuple

from trntune.tracer.packages.launch import Kernel
from trntune.tracer.values.place import Place, is_users


class Breach(NamedTuple):
    rule: str
    place: Place
    detail: str


class Function(NamedTuple):
    file: str
    tree: ast.FunctionDef

    def at(self, node: ast.stmt | ast.expr) -> Place:
        return Place(self.file, node.lineno)

    def nodes(self) -> Iterator[ast.AST]:
        """Those of its body. The host evaluates its decorators and its defaults."""
        return (node for statement in self.tree.body for node in ast.walk(statement))


def lines_of(node: ast.stmt | ast.expr) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def callee(node: ast.AST) -> str:
    """`f` for the call `a.b.f(...)`; empty for anything else."""
    called = node.func if isinstance(node, ast.Call) else None
    return str(getattr(called, "attr", None) or getattr(called, "id", ""))


def names_in(node: ast.AST, context: type = ast.Load) -> set[str]:
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def _definitions_in(node: ast.AST) -> Iterator[ast.FunctionDef]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef):
            yield child
        if not isinstance(child, ast.expr):
            yield from _definitions_in(child)


@functools.lru_cache(maxsize=64)
def _definitions(text: str) -> list[ast.FunctionDef]:
    """Outer ones come before those within them."""
    try:
        return list(_definitions_in(ast.parse(text)))
    except SyntaxError:  # the file has changed since it was loaded
        return []


def _span(tree: ast.FunctionDef) -> range:
    first = min([tree.lineno, *(node.lineno for node in tree.decorator_list)])
    return range(first, lines_of(tree).stop)


def around(place: Place) -> list[Function]:
    """The functions that hold a line, outermost first; none if its source is not known."""
    trees = _definitions("".join(linecache.getlines(place.file)))
    return [Function(place.file, tree) for tree in trees if place.line in _span(tree)]


def source_of(function: Callable[..., Any]) -> Function | None:
    code = function.__code__
    holders = around(Place(code.co_filename, code.co_firstlineno))
    return next((one for one in reversed(holders) if one.tree.name == code.co_name), None)


def _resolve(node: ast.AST, names: dict[str, Any]) -> Any:
    if isinstance(node, ast.Attribute):
        owner = _resolve(node.value, names)
        return vars(owner).get(node.attr) if isinstance(owner, ModuleType) else None
    return names.get(node.id) if isinstance(node, ast.Name) else None


def reachable(roots: Iterable[Callable[..., Any]]) -> dict[Callable[..., Any], Function]:
    """The roots, and the functions that they name, even on a branch that is not taken."""
    found: dict[Callable[..., Any], Function] = {}
    waiting = list(roots)
    while waiting:
        function = waiting.pop()
        if function in found or (source := source_of(function)) is None:
            continue
        found[function] = source
        own = function.__code__.co_varnames + function.__code__.co_cellvars
        names = {name: value for name, value in function.__globals__.items() if name not in own}
        for node in source.nodes():
            value = _resolve(node, names)
            value = value.func if isinstance(value, Kernel) else value
            if inspect.isfunction(value) and is_users(value.__module__):
                waiting.append(value)
    return found
