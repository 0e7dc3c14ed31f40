"""Loads FILE.py::FUNCTION, where the file may also hold host code that cannot run here."""

from __future__ import annotations
import __future__

import ast
import difflib
import inspect
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from types import ModuleType
from typing import Any

from trntune.errors import KernelError
from trntune.tracer.loading import helpers, parents
from trntune.tracer.loading.absent import Absent, stand_ins
from trntune.tracer.loading.failures import LOST, explain
from trntune.tracer.packages import launch, modules
from trntune.tracer.recording.recorder import LaunchedOutsideTrace

Edit = Callable[[ast.Module, str], ast.Module]  # of a file's syntax tree, given its path


def as_written(tree: ast.Module, path: str) -> ast.Module:
    return tree


def _module_name(path: str) -> str:
    return f"trntune_kernel_{os.path.splitext(os.path.basename(path))[0]}"


def _names_in(statement: ast.stmt, context: type) -> set[str]:
    return {
        node.id
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, context)
    }


def _lift_returns(tree: ast.Module) -> None:
    """Moves a `return` that ends the body of a legacy `affine_range` to after the loop.

    The vendor's front end runs such a body for all iterations: the examples layout-dynamic-loop.py
    and prof-kernel.py of its manual rely on that.
    """
    for function in ast.walk(tree):
        loop = function.body[-1] if isinstance(function, ast.FunctionDef) else None
        if not isinstance(loop, ast.For) or len(loop.body) < 2 or loop.orelse:
            continue
        is_affine = re.match(r"[\w.]*affine_range\(", ast.unparse(loop.iter))
        if is_affine and isinstance(loop.body[-1], ast.Return):
            loop.orelse.append(loop.body.pop())


def _bound_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    return _names_in(statement, ast.Store)


def _excuse(statement: ast.stmt, error: Exception, variables: dict[str, Any]) -> Exception | None:
    """Why a statement that failed can be left out: it is the host's, or needs what is not here."""
    if isinstance(error, ModuleNotFoundError | LaunchedOutsideTrace):
        return None if "*" in _bound_by(statement) else error
    lost: dict[str, Exception] = variables[LOST]
    for name in _names_in(statement, ast.Load):
        if name in lost and name not in variables:
            return lost[name]
        if isinstance(variables.get(name), Absent) or _uses_absent(variables.get(name)):
            return error
    return lost.get(error.name or "") if isinstance(error, NameError) else None


def _run(tree: ast.Module, module: ModuleType, path: str, wanted: str) -> None:
    """Runs statement by statement. What one that is left out would have set is an error to use.

    What follows a launch checks its results, often slowly. So any failure there is excused, and
    nothing is run after a launch of the `wanted` kernel.
    """
    variables = vars(module)
    variables[LOST] = {}
    flags, has_launched = 0, False
    for statement in tree.body:
        code = compile(ast.Module([statement], []), path, "exec", flags, dont_inherit=True)
        flags |= code.co_flags & __future__.annotations.compiler_flag
        before = {name: variables.get(name) for name in _bound_by(statement)}
        try:
            exec(code, variables)
        except Exception as error:
            if isinstance(error, LaunchedOutsideTrace) and wanted in _names_in(statement, ast.Load):
                return
            has_launched |= isinstance(error, LaunchedOutsideTrace)
            excuse = _excuse(statement, error, variables) or (error if has_launched else None)
            if excuse is None:
                raise
            for name, value in before.items():
                if variables.get(name) is value and not isinstance(value, ModuleType):
                    variables.pop(name, None)
                    variables[LOST][name] = excuse


def _uses_absent(value: Any) -> bool:
    if not inspect.isfunction(value):
        return False
    return any(isinstance(value.__globals__.get(name), Absent) for name in value.__code__.co_names)


def _load_module(path: str, wanted: str, edit: Edit, climbed: int) -> ModuleType:
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        raise KernelError(error.strerror or "cannot be read", path) from None
    if source[:2] in (b"\xff\xfe", b"\xfe\xff"):
        source = source.decode("utf-16", "replace").encode()
    if b"\0" in source:
        raise KernelError("is not Python source: it holds binary data", path)
    tree = ast.parse(source, path)
    if b"neuronxcc.nki.language" in source:
        _lift_returns(tree)
    module = ModuleType(_module_name(path))
    module.__file__ = os.path.abspath(path)
    sys.modules[module.__name__] = module
    folder = os.path.dirname(os.path.realpath(path))
    if sys.path[:1] != [folder]:
        sys.path.insert(0, folder)
    depth = max(
        (node.level for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)), default=0
    )
    if depth:
        module.__package__ = parents.enter_package(path, depth + climbed)
    with helpers.current(sys.path[0]):
        _run(edit(tree, path), module, path, wanted)
    return module


def _load_in_package(path: str, wanted: str, edit: Edit) -> ModuleType:
    """What the file imports may reach further up the folders than the file itself does."""
    for climbed in range(os.path.abspath(path).count(os.sep)):
        try:
            return _load_module(path, wanted, edit, climbed)
        except ImportError as error:
            is_in_package = sys.modules[_module_name(path)].__package__
            if not is_in_package or "beyond top-level package" not in str(error):
                raise
            failure = error
    raise failure


def load(reference: str) -> Any:
    """The kernel that "FILE.py::FUNCTION" names. The file is run as Python."""
    return load_edited(reference, as_written)


def load_edited(reference: str, edit: Edit) -> Any:
    path, _, name = reference.rpartition("::") if "::" in reference else (reference, "", "")
    if re.search(r"\.py:[\w.]*$", path):
        raise KernelError("name a function with two colons, as FILE.py::FUNCTION", path)
    loading = launch.LOADING.set(True)
    try:
        with modules.offered(), stand_ins():
            module = _load_in_package(path, name.partition(".")[0], edit)
    except (Exception, SystemExit) as error:
        raise explain(error) from error
    finally:
        launch.LOADING.reset(loading)
    with suppress(AttributeError):
        if callable(found := attrgetter(name)(module)):
            return found
    if name in vars(module)[LOST]:
        raise explain(vars(module)[LOST][name])
    defined = [
        key
        for key, value in vars(module).items()
        if callable(value)
        and not isinstance(value, type | ModuleType)
        and getattr(value, "__module__", None) == module.__name__
    ]
    listed = ", ".join(difflib.get_close_matches(name, defined) or defined[:20]) or "none"
    problem = f"there is no function '{name}'" if name else "name a function, as FILE.py::FUNCTION"
    raise KernelError(f"{problem}; the file has: {listed}", path)
