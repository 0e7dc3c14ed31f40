"""The packages around a kernel's file, for its relative imports."""

from __future__ import annotations

import importlib.util
import os
import sys
import zlib
from importlib.machinery import ModuleSpec


def _is_found_as(name: str, folder: str) -> bool:
    try:
        spec = importlib.util.find_spec(name) if name.isidentifier() else None
    except ValueError:  # a module of that name is loaded, and came from no file
        return False
    return spec is not None and {*(spec.submodule_search_locations or ())} == {folder}


def _top_package(folder: str) -> str:
    """A folder with no `__init__.py` yields to any module of its name, so it may need another."""
    root, name = os.path.split(folder)
    if os.path.isfile(os.path.join(folder, "__init__.py")):
        sys.path[0] = root  # as `python -m` would have it
        return name
    if root not in sys.path:
        sys.path.append(root)
    if _is_found_as(name, folder):
        return name
    spec = ModuleSpec(f"trntune_package_{zlib.crc32(os.fsencode(folder)):x}", None, is_package=True)
    spec.submodule_search_locations = [folder]
    sys.modules.setdefault(spec.name, importlib.util.module_from_spec(spec))
    return spec.name


def enter_package(path: str, depth: int) -> str:
    """Makes importable the package of a file, at least `depth` folders deep, and gives its name."""
    folders = [os.path.dirname(os.path.abspath(path))]
    while (parent := os.path.dirname(folders[-1])) != folders[-1] and (
        len(folders) < depth or os.path.isfile(os.path.join(parent, "__init__.py"))
    ):
        folders.append(parent)
    return ".".join([_top_package(folders.pop()), *map(os.path.basename, reversed(folders))])
