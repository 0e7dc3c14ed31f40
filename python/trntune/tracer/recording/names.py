"""What to call a tensor: the variable that the kernel's author keeps it in."""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
import re
from collections.abc import Iterable
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any

from trntune.tracer.values.place import is_ours

_KEPT_IN = re.compile(r"\s*([\w.]+?)(?:\[[^=]*\])?\s*(\.append\(|(:[^=]*)?=(?!=))")
_KEPT_IN_SEVERAL = re.compile(r"(\s*)[\w.]+\s*,[\w., ]*=(?!=)")
_RETURNED = re.compile(r"\s*(?:def\b.*:\s*)?return\b\s*([\w.]*)\s*(#|$)?")


@functools.lru_cache(maxsize=1024)
def _returned_by(code: CodeType, file: str) -> frozenset[str]:
    """The variables that a function returns as they are."""
    numbers = {number for _, _, number in code.co_lines() if number}
    found = (_RETURNED.match(linecache.getline(file, number)) for number in numbers)
    return frozenset(one[1] for one in found if one and one[2] is not None)


def _column_of_call(frame: FrameType) -> int:
    """Python 3.10 does not know it."""
    positions: Iterable[Any] = getattr(frame.f_code, "co_positions", tuple)()
    return next(itertools.islice(positions, frame.f_lasti // 2, None), (0,) * 4)[2] or 0


def _kept_in(line: str, frame: FrameType) -> str | None:
    """Of `a, b = first(), second()`, the variable that belongs to the call being made."""
    several = _KEPT_IN_SEVERAL.match(line)
    if several is None:
        kept = _KEPT_IN.match(line)
        return kept[1] if kept else None
    with suppress(SyntaxError):
        match ast.parse(line.strip()).body[0]:
            case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                column = _column_of_call(frame) - len(several[1])
                for target, value in zip(targets, values, strict=False):
                    if value.col_offset <= column < (value.end_col_offset or 0):
                        return ast.unparse(target)
    return None


def variable_for(frame: FrameType | None) -> tuple[str, int]:
    """The name for what a kernel's frame is making, and how many frames it took to find.

    What a helper returns has a better name in its caller.
    """
    name, depth = "tile", 0
    while frame is not None and not is_ours(frame):
        depth += 1
        file = frame.f_code.co_filename
        line = linecache.getline(file, frame.f_lineno)
        if frame.f_code.co_name == "<lambda>":
            is_returned = True
        elif kept := _kept_in(line, frame):
            name, is_returned = kept, kept in _returned_by(frame.f_code, file)
        else:
            is_returned = bool(_RETURNED.match(line))
        frame = frame.f_back if is_returned else None
    return name, depth
