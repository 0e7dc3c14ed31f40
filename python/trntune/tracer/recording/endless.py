"""Finds a running `while` loop that will not end.

The statements on which its end depends are sliced out of its source, and run ahead on copies of
their variables. A loop is left alone if anything but plain arithmetic could decide its end.
"""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterable
from itertools import takewhile
from types import FrameType
from typing import Any

from trntune.errors import KernelError
from trntune.tracer.recording.syntax import loops_around, may_catch, shared_variables
from trntune.tracer.values.view import View

ITERATION_LIMIT = 10_000_000

_PURE = {function.__name__: function for function in (abs, bool, float, int, len, max, min)}
_EXITS = (ast.Break, ast.Continue, ast.Return, ast.Raise, ast.Yield, ast.YieldFrom)
_NUMBERS = (int, float, bool, type(None))
_RUN_AHEAD = """
def run({names}):
    for _ in range(1):
        pass
    for _iteration in range({limit}):
        if not ({test}):
            return
    return True
"""


class _Undecidable(Exception):
    pass


def _names(nodes: Iterable[ast.AST], context: Any = ast.expr_context) -> set[str]:
    found = (inner for node in nodes for inner in ast.walk(node))
    return {one.id for one in found if isinstance(one, ast.Name) and isinstance(one.ctx, context)}


def _calls(nodes: Iterable[ast.AST]) -> list[ast.expr]:
    return [one.func for node in nodes for one in ast.walk(node) if isinstance(one, ast.Call)]


def _matters(statement: ast.stmt, needed: set[str]) -> bool:
    leaves = any(isinstance(node, _EXITS) for node in ast.walk(statement))
    return leaves or bool(_names([statement], ast.Store | ast.Del) & needed)


def _slice(statements: list[ast.stmt], needed: set[str], dropped: list[ast.AST]) -> list[ast.stmt]:
    """Every way out of the loop becomes a plain `return`."""
    kept: list[ast.stmt] = []
    for statement in statements:
        if not _matters(statement, needed):
            dropped.append(statement)
        elif isinstance(statement, ast.If):
            arms = (_slice(arm, needed, dropped) for arm in (statement.body, statement.orelse))
            kept.append(ast.If(statement.test, *arms))
        elif isinstance(statement, ast.Break | ast.Return | ast.Raise):
            kept.append(ast.Return(None))
        elif isinstance(statement, ast.Continue | ast.Assign | ast.AugAssign) and not any(
            isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store)
            for node in ast.walk(statement)
        ):
            kept.append(statement)
        else:
            raise _Undecidable
    return kept or [ast.Pass()]


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    is_tile = isinstance(value, View) and str(value.buffer) != "register"
    return is_tile or type(value) in (*_NUMBERS, str, range)


def _is_an_operation(callee: ast.expr, variables: dict[str, Any]) -> bool:
    while isinstance(callee, ast.Attribute):
        callee = callee.value
    root = variables.get(callee.id) if isinstance(callee, ast.Name) else None
    return type(root).__module__.startswith("trntune.")


def _places_in(loop: ast.While, line: int, needed: set[str]) -> set[int]:
    """Which statements of the body may come next. The one on `line` may or may not have run."""
    places = {len(loop.body)} if line <= (loop.test.end_lineno or 0) else set()
    for at, one in enumerate(loop.body):
        if one.lineno <= line <= (one.end_lineno or 0):
            if isinstance(one, ast.If) and _names([one], ast.Store) & needed:
                raise _Undecidable
            places |= {at, at + 1} if _matters(one, needed) else {at + 1}
    return places


def _given_values(frame: FrameType, kept: list[ast.AST], dropped: list[ast.AST]) -> dict[str, Any]:
    """The variables of what is kept, if nothing that is dropped can change them."""
    variables = {**_PURE, **frame.f_globals, **frame.f_locals}
    needed, assigned = _names(kept), _names(kept, ast.Store)
    if needed & shared_variables(frame) or not {*map(ast.unparse, _calls(kept))} <= {*_PURE}:
        raise _Undecidable
    given = {name: variables[name] for name in needed if name in variables}
    is_sealed = all(_is_an_operation(callee, variables) for callee in _calls(dropped))
    for name, value in given.items():
        stays = is_sealed and type(value) in (list, dict, set) and name not in _names(dropped)
        is_plain = value is _PURE.get(name) or _is_constant(value) or stays
        if not (type(value) in _NUMBERS if name in assigned else is_plain):
            raise _Undecidable
    return given


def _is_endless(loop: ast.While, frame: FrameType) -> bool:
    needed: set[str] = set()
    body: list[ast.stmt] = []
    dropped: list[ast.AST] = []
    while not body or not _names([loop.test, *body]) <= needed:
        needed |= _names([loop.test, *body])
        dropped.clear()
        body = _slice(loop.body, needed, dropped)
    given = _given_values(frame, [loop.test, *body], dropped)
    test = ast.unparse(loop.test)

    def runs_on(place: int) -> bool:
        text = _RUN_AHEAD.format(names=", ".join(given), limit=ITERATION_LIMIT, test=test)
        program: Any = ast.parse(text)
        rest_of_iteration, later_iterations, _ = program.body[0].body
        rest_of_iteration.body = _slice(loop.body[place:], needed, [])
        later_iterations.body += body
        namespace: dict[str, Any] = {}
        exec(compile(ast.fix_missing_locations(program), "<loop>", "exec"), namespace)
        return bool(namespace["run"](**given))

    places = _places_in(loop, frame.f_lineno, needed)
    return bool(places) and all(map(runs_on, places))


def refuse_endless_loops(frames: Iterable[FrameType]) -> None:
    """`frames` are the kernel's, outermost first. Within a `try`, an exception may end a loop."""
    for frame in takewhile(lambda one: not may_catch(one), frames):
        for loop in loops_around(frame):
            is_endless = False
            with contextlib.suppress(Exception):  # it is undecidable, or the loop ends by failing
                is_endless = isinstance(loop, ast.While) and _is_endless(loop, frame)
            if is_endless:
                raise KernelError(
                    f"this `while` loop does not end within {ITERATION_LIMIT // 10**6} M "
                    "iterations: its body must bring the condition to false",
                    frame.f_code.co_filename,
                    loop.lineno,
                )
