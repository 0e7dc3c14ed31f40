"""The statements that a running frame is in, from its source."""

from __future__ import annotations

import ast
import functools
import linecache
from types import FrameType

Loop = ast.For | ast.While
_Declaration = ast.Global | ast.Nonlocal


@functools.lru_cache(maxsize=32)
def _statements_in(source: str) -> list[ast.stmt]:
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):
        return []
    return [node for node in nodes if isinstance(node, Loop | ast.Try | ast.With | _Declaration)]


def _statements(frame: FrameType) -> list[ast.stmt]:
    return _statements_in("".join(linecache.getlines(frame.f_code.co_filename)))


def _around(frame: FrameType) -> list[ast.stmt]:
    first, line = frame.f_code.co_firstlineno, frame.f_lineno or 0
    return [
        one for one in _statements(frame) if first <= one.lineno <= line <= (one.end_lineno or 0)
    ]


def loops_around(frame: FrameType) -> list[Loop]:
    """Outermost first."""
    return [one for one in _around(frame) if isinstance(one, Loop)]


def loops_in(frame: FrameType) -> list[Loop]:
    """All those of the frame's function, outer ones first."""
    code = frame.f_code
    lines = {line for _, _, line in code.co_lines() if line and line > code.co_firstlineno}
    return [one for one in _statements(frame) if isinstance(one, Loop) and one.lineno in lines]


def may_catch(frame: FrameType) -> bool:
    """Whether the frame is in a `try`, or in a `with` that suppresses."""
    return any(
        isinstance(one, ast.Try)
        or (isinstance(one, ast.With) and "suppress" in "".join(map(ast.unparse, one.items)))
        for one in _around(frame)
    )


def shared_variables(frame: FrameType) -> set[str]:
    """Those that some function of the frame's file sets outside itself."""
    declarations = (one for one in _statements(frame) if isinstance(one, _Declaration))
    return {name for declaration in declarations for name in declaration.names}
