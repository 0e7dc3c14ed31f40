"""Shallow copies of the Python objects that a kernel can reach.

A kernel is ordinary Python, and may keep an allocator or a list of tiles. A snapshot tells whether
a loop's body changed such a thing, and puts it back before the kernel is traced again.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from io import IOBase
from operator import length_hint
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

from trntune.tracer.values.place import is_users

_ATOMS = (int, float, str, bytes, type(None), type)


def _contents(holder: Any) -> list[Any]:
    if isinstance(holder, dict):
        return [part for item in holder.items() for part in item]
    if isinstance(holder, CellType):
        try:
            return [holder.cell_contents]
        except ValueError:
            return []
    return list(holder)


def _children(value: Any) -> list[Any]:
    if isinstance(value, tuple | frozenset):
        return list(value)
    if isinstance(value, MethodType):
        return [value.__self__, value.__func__]
    if isinstance(value, FunctionType):
        if not is_users(value.__module__):
            return [getattr(value, "__wrapped__", None)]
        return [*(value.__closure__ or ()), value.__globals__]
    if isinstance(value, ModuleType):
        return [vars(value)] if is_users(value.__name__) else []
    if is_users(type(value).__module__):
        return [getattr(value, "__dict__", None)]
    return [vars(value).get("__wrapped__")] if hasattr(value, "__dict__") else []


class Snapshot:
    def __init__(self, roots: Iterable[Any]) -> None:
        self._saved: list[tuple[Any, list[Any]]] = []
        self._iterators: list[tuple[Any, int]] = []
        seen = set()
        stack = list(roots)
        while stack:
            value = stack.pop()
            if isinstance(value, _ATOMS) or id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, Iterator) and not isinstance(value, IOBase):
                self._iterators.append((value, length_hint(value, -1)))
            if not isinstance(value, list | dict | set | CellType):
                stack += _children(value)
            elif not (isinstance(value, dict) and "__build_class__" in value):  # the builtins
                contents = _contents(value)
                self._saved.append((value, contents))
                stack += contents

    def _changed(self) -> list[tuple[Any, list[Any]]]:
        return [
            (holder, before)
            for holder, before in self._saved
            if [*map(id, _contents(holder))] != [*map(id, before)]
        ]

    def has_changed(self) -> bool:
        """An iterator that does not say how far it has come is taken to have moved."""
        moved = any(left < 0 or left != length_hint(one) for one, left in self._iterators)
        return moved or bool(self._changed())

    def restore(self) -> None:
        for holder, before in self._changed():
            if isinstance(holder, CellType):
                holder.cell_contents = before[0] if before else None
            elif isinstance(holder, list):
                holder[:] = before
            else:
                holder.clear()
                holder.update(
                    zip(before[::2], before[1::2], strict=True)
                    if isinstance(holder, dict)
                    else before
                )
