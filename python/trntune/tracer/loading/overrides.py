"""`--param` for what is no parameter of the kernel: a module's constant, or a class's field.

The value is set right where the file defines the name, so that whatever is computed from it or
imports it follows. To find that place the kernel is loaded once as it stands.
"""

from __future__ import annotations

import ast
import builtins
import dataclasses
import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from trntune.errors import KernelError
from trntune.tracer.loading import helpers, loader
from trntune.tracer.loading.arguments import parse_value, with_field
from trntune.tracer.loading.tracing import unwrap

_HOOK = "__trntune_overrides__"  # a builtin, through which the added statements reach the editor


class _Definition(NamedTuple):
    file: str
    owner: str  # a class, or "" for the module
    name: str

    def __str__(self) -> str:
        return ".".join(filter(None, (Path(self.file).stem, self.owner, self.name)))


class _Override(NamedTuple):
    definition: _Definition
    fields: Sequence[str]  # the way to a part of the defined value
    text: str


def _assigned(statement: ast.stmt) -> set[str]:
    """Also within a top-level `if` or `try`."""
    if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
        names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
        return {node.id for node in names if isinstance(node.ctx, ast.Store)}
    if isinstance(statement, ast.If | ast.Try) and "__main__" not in ast.dump(statement):
        return {name for inner in (*statement.body, *statement.orelse) for name in _assigned(inner)}
    return set()


def _definitions(file: str) -> Iterator[_Definition]:
    with suppress(OSError, SyntaxError, ValueError):
        for statement in ast.parse(Path(file).read_bytes()).body:
            is_class = isinstance(statement, ast.ClassDef)
            for inner in getattr(statement, "body", []) if is_class else [statement]:
                owner = getattr(statement, "name", "")
                yield from (_Definition(file, owner, name) for name in _assigned(inner))


def _find(name: str, text: str, known: set[_Definition], own_file: str) -> _Override | None:
    """A name may leave out its module and its class. The kernel's own file comes first."""
    parts = name.split(".")
    for length in range(len(parts), 0, -1):
        suffix = "." + ".".join(parts[:length])
        found = [one for one in known if f".{one}".endswith(suffix)]
        found = [one for one in found if one.file == own_file] or found
        found = [one for one in found if not one.owner] or found
        if len(found) > 1:
            choices = ", ".join(sorted(map(str, found)))
            raise KernelError(f"--param {name} could be any of {choices}: name one of them")
        if found:
            return _Override(found[0], parts[length:], text)
    return None


def _forcing(kind: Any, name: str, change: Callable[[Any], Any]) -> None:
    """Every instance gets the field's new value, also one that is made with another."""
    initialise = kind.__init__
    signature = inspect.signature(initialise)

    @functools.wraps(initialise)
    def forced(*args: Any, **kwargs: Any) -> None:
        bound = signature.bind_partial(*args, **kwargs)
        bound.arguments[name] = change(bound.arguments.get(name, getattr(kind, name, None)))
        initialise(*bound.args, **bound.kwargs)

    if name in signature.parameters:
        kind.__init__ = forced


class _Editor:
    """Adds to files the statements that set the values. It is also their import finder."""

    def __init__(self, overrides: list[_Override]) -> None:
        self._overrides = overrides

    def changed(self, number: int, namespace: Mapping[str, Any], old: Any) -> Any:
        _, fields, text = self._overrides[number]
        return with_field(old, fields, parse_value(text, or_string=True, names=namespace))

    def force(self, number: int, namespace: Mapping[str, Any]) -> None:
        _, owner, name = self._overrides[number].definition
        if dataclasses.is_dataclass(namespace[owner]):
            _forcing(namespace[owner], name, functools.partial(self.changed, number, namespace))

    def _extended(self, body: list[ast.stmt], file: str, owner: str) -> list[ast.stmt]:
        extended = []
        for statement in body:
            extended.append(statement)
            is_class = isinstance(statement, ast.ClassDef) and not owner
            if isinstance(statement, ast.ClassDef) and is_class:
                statement.body = self._extended(statement.body, file, statement.name)
            has_value = getattr(statement, "value", True) is not None
            for number, (definition, _, _) in enumerate(self._overrides):
                name, line = definition.name, ""
                if definition[:2] == (file, owner) and name in _assigned(statement) and has_value:
                    line = f"{name} = {_HOOK}.changed({number}, globals(), locals().get({name!r}))"
                elif is_class and definition[:2] == (file, getattr(statement, "name", None)):
                    line = f"{_HOOK}.force({number}, globals())"
                extended += _at(statement, line)
        return extended

    def edit(self, tree: ast.Module, path: str) -> ast.Module:
        return ast.Module(self._extended(tree.body, os.path.realpath(path), ""), [])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        files = {override.definition.file for override in self._overrides}
        if spec is None or not spec.origin or os.path.realpath(spec.origin) not in files:
            return None
        spec.loader = _EditingLoader(name, spec.origin, self.edit)
        return spec


def _at(statement: ast.stmt, line: str) -> list[ast.stmt]:
    added = ast.parse(line).body
    for node in (node for one in added for node in ast.walk(one)):
        ast.copy_location(node, statement)
    return added


class _EditingLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, edit: loader.Edit) -> None:
        super().__init__(name, path)
        self._edit = edit

    def get_code(self, fullname: str) -> CodeType:
        tree = self._edit(ast.parse(self.get_data(self.path), self.path), self.path)
        return compile(tree, self.path, "exec", dont_inherit=True)


class Loaded(NamedTuple):
    kernel: Any
    names: frozenset[str] = frozenset()  # of the parameters that have been set in its files
    edit: loader.Edit = loader.as_written  # for another function of the same file


def load(reference: str, params: Mapping[str, str]) -> Loaded:
    """For a process that traces this one kernel: its modules stay as they were edited."""
    before = set(sys.modules)
    kernel = loader.load(reference)
    taken = inspect.signature(unwrap(kernel)).parameters
    takes_any = any(one.kind is one.VAR_KEYWORD for one in taken.values())
    wanted = [
        name
        for name in params
        if name.partition(".")[0] not in taken and ("." in name or not takes_any)
    ]
    if not wanted:
        return Loaded(kernel)
    files = {name: file for name, file in helpers.loaded().items() if name not in before}
    known = {one for file in files.values() for one in _definitions(os.path.realpath(file))}
    own_file = os.path.realpath(reference.rpartition("::")[0])
    found = {name: _find(name, params[name], known, own_file) for name in wanted}
    overrides = {name: override for name, override in found.items() if override}
    if not overrides:
        return Loaded(kernel)
    editor = vars(builtins)[_HOOK] = _Editor(list(overrides.values()))
    helpers.forget()
    sys.meta_path.insert(0, editor)
    return Loaded(loader.load_edited(reference, editor.edit), frozenset(overrides), editor.edit)
