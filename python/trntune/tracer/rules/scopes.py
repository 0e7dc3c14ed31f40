"""The blocks of a legacy kernel. Its front end traces a loop once, so a block is a scope."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from trntune.tracer.rules.syntax import Breach, Function, callee, lines_of, names_in
from trntune.tracer.values.place import Place

_TRACED_ONCE = ("affine_range", "sequential_range", "range")


def _own_parts(statement: ast.stmt) -> list[ast.AST]:
    """All of a simple statement, and the head of a compound one."""
    if isinstance(statement, ast.For):
        return [statement.iter]
    if isinstance(statement, ast.If | ast.While):
        return [statement.test]
    return [] if hasattr(statement, "body") else [statement]


class Blocks:
    """Walks a function in order, with the scopes that are open at each statement."""

    def __init__(self, function: Function, executed: set[Place]) -> None:
        self.breaches: list[Breach] = []
        self.scope_lines: set[int] = set()  # those within a scope
        self._function = function
        self._executed = executed
        self._indices: set[str] = set()  # of loops that are traced once, and of the grid
        self._open: list[ast.stmt] = []
        self._made_in: dict[str, ast.stmt] = {}  # the innermost scope, for each tile that has one
        self._walk(function.tree.body)

    def _ran(self, node: ast.stmt | ast.expr) -> bool:
        return any(Place(self._function.file, line) in self._executed for line in lines_of(node))

    def _varies(self, node: ast.AST) -> bool:
        return bool(names_in(node) & self._indices) or any(
            callee(inner) == "program_id" for inner in ast.walk(node)
        )

    def _check_uses(self, part: ast.AST) -> None:
        for node in ast.walk(part):
            if isinstance(node, ast.Subscript | ast.Call | ast.BinOp) and self._ran(node):
                self._check_operands(node)
            elif isinstance(node, ast.keyword) and node.arg == "mask" and self._ran(node.value):
                self._check_mask(node.value)

    def _check_operands(self, node: ast.expr) -> None:
        operands = [
            getattr(c, "value", c) if type(c) is ast.keyword else c
            for c in ast.iter_child_nodes(node)
        ]
        for name in (one for one in operands if isinstance(one, ast.Name)):
            scope = self._made_in.get(name.id)
            if scope is not None and scope not in self._open:
                detail = f"`{name.id}` was made in the block of line {scope.lineno}, now ended"
                self.breaches.append(Breach("tile_scope", self._function.at(name), detail))

    def _check_mask(self, mask: ast.expr) -> None:
        for node in ast.walk(mask):
            is_remainder = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod)
            if is_remainder and names_in(node) & self._indices:
                detail = f"`{ast.unparse(node)}` is not affine"
                self.breaches.append(Breach("mask_expression", self._function.at(mask), detail))

    def _assign(self, statement: ast.Assign | ast.AnnAssign) -> None:
        makes_tile = isinstance(statement.value, ast.Call | ast.BinOp) and self._ran(statement)
        for name in names_in(statement, ast.Store):
            if makes_tile and self._open:
                self._made_in[name] = self._open[-1]
            else:
                self._made_in.pop(name, None)
            if not makes_tile and statement.value and self._varies(statement.value):
                self._indices.add(name)

    def _opens_scope(self, statement: ast.stmt) -> bool:
        if isinstance(statement, ast.For):
            is_traced_once = callee(statement.iter) in _TRACED_ONCE
            change = self._indices.update if is_traced_once else self._indices.difference_update
            change(names_in(statement.target, ast.Store))
            return is_traced_once
        return isinstance(statement, ast.If) and self._varies(statement.test)

    def _walk(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            for part in _own_parts(statement):
                self._check_uses(part)
            if isinstance(statement, ast.Assign | ast.AnnAssign):
                self._assign(statement)
            if not isinstance(statement, ast.For | ast.If | ast.While | ast.With):
                continue
            outer = self._open
            if self._opens_scope(statement):
                self._open = [*outer, statement]
                self.scope_lines.update(lines_of(statement))
            self._walk([*statement.body, *getattr(statement, "orelse", ())])
            self._open = outer


def annotated_shapes(function: Function) -> Iterator[tuple[ast.Call, list[int]]]:
    """The call and the sizes of each `name: tensor[128, 512] = call(...)`."""
    for node in function.nodes():
        if isinstance(node, ast.AnnAssign) and isinstance(node.value, ast.Call):
            written = getattr(node.annotation, "slice", None)
            sizes = [getattr(size, "value", None) for size in getattr(written, "elts", [written])]
            if all(type(size) is int for size in sizes):
                yield node.value, sizes  # type: ignore[misc]
