"""What to call a tensor: the variable that the kernel's author keeps it in."""

from __future__ import annotations

import functools
import linecache
import re
from types import CodeType, FrameType

from trntune.tracer.values.place import is_ours

_KEPT_IN = re.compile(r"\s*([\w.]+?)\s*(\.append\(|(:[^=]*)?=(?!=))")
_RETURNED = re.compile(r"\s*return\b\s*([\w.]*)\s*(#|$)?")


@functools.lru_cache(maxsize=1024)
def _returned_by(code: CodeType, file: str) -> frozenset[str]:
    """The variables that a function returns as they are."""
    numbers = {number for _, _, number in code.co_lines() if number}
    found = (_RETURNED.match(linecache.getline(file, number)) for number in numbers)
    return frozenset(one[1] for one in found if one and one[2] is not None)


def variable_for(frame: FrameType | None) -> tuple[str, int]:
    """The name for what a kernel's frame is making, and how many frames it took to find.

    What a helper returns has a better name in its caller.
    """
    name, depth = "tile", 0
    while frame is not None and not is_ours(frame):
        depth += 1
        file = frame.f_code.co_filename
        line = linecache.getline(file, frame.f_lineno)
        if kept := _KEPT_IN.match(line):
            name = kept[1]
        is_returned = name in _returned_by(frame.f_code, file) if kept else _RETURNED.match(line)
        frame = frame.f_back if is_returned else None
    return name, depth
