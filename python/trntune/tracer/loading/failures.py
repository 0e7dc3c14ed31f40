"""Turns whatever a kernel raises into an error at the kernel's own line."""

from __future__ import annotations

import linecache
import re
import traceback

from trntune.errors import KernelError
from trntune.tracer.packages.modules import suggestion
from trntune.tracer.values.place import Place, is_ours
from trntune.tracer.values.tile import Tile

_CALLERS_SHOWN = 4


# A global of a loaded file: for each name that a failed statement did not set, that failure.
LOST = "__trntune_lost__"


def _root_cause(error: BaseException) -> BaseException:
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if isinstance(error, NameError) and error.name in frame.f_globals.get(LOST, ()):
            cause: BaseException = frame.f_globals[LOST][error.name]
            return cause
    return error


def _values_tested(error: BaseException) -> str:
    """For an assert with no message: the numbers and shapes that its line names."""
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    variables, shown = {**frame.f_globals, **frame.f_locals}, []
    text = linecache.getline(frame.f_code.co_filename, line).partition("#")[0]
    for name in dict.fromkeys(re.findall(r"(?<![\w.])[A-Za-z_]\w*", text)):
        value = variables.get(name)
        if type(value) in (int, float, bool) or isinstance(value, Tile):
            shown.append(f"{name} = {value!r}")
    return f" with {', '.join(shown)}" if shown else ""


def explain(error: BaseException, otherwise: Place | None = None) -> KernelError:
    """`otherwise` is the place to blame if the error rose through none of the kernel's code."""
    error = _root_cause(error)
    frames = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not is_ours(frame)
        and not frame.f_code.co_filename.startswith("<frozen")
        and frame.f_globals.get("__name__") not in ("ast", "contextlib", "enum")
    ]
    if isinstance(error, KernelError):
        message = error.message
        if error.file is not None and error.line is None:
            return error
        if error.file is not None and error.line is not None:
            frames[-1:] = [(error.file, error.line)]
    elif isinstance(error, SyntaxError) and error.filename:
        message = f"SyntaxError: {error.msg}"
        frames.append((error.filename, error.lineno or 1))
    elif isinstance(error, AssertionError):
        message = f"the kernel's assert failed: {error}".removesuffix(": ")
        message += "" if str(error) else _values_tested(error)
    elif isinstance(error, AttributeError) and str(error).startswith("trntune lacks"):
        message = str(error)
    elif isinstance(error, AttributeError) and isinstance(error.obj, Tile):
        message = f"trntune lacks the tensor attribute '{error.name}'"
        message += suggestion(error.name or "", dir(Tile))
    else:
        message = f"{type(error).__name__}: {error}"
        if isinstance(error, AttributeError) and error.name in ("shape", "dtype"):
            message += "; give a tensor as an array, or as text such as bf16[128,512]"
    if not frames:
        return KernelError(message, *(otherwise or ()))
    file, line = frames.pop()
    text = linecache.getline(file, line).strip()
    lines = [message, *([f"    {text[:200]}"] if text else [])]
    lines += [f"  called from {name}:{number}" for name, number in frames[::-1][:_CALLERS_SHOWN]]
    explained = KernelError("\n".join(lines), file, line)
    is_legacy_name = isinstance(error, AttributeError) and "is part of neuronxcc" in message
    explained.rule = "legacy_name" if is_legacy_name else getattr(error, "rule", None)
    return explained
