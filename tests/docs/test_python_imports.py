"""Imports point one way in the Python package, wherever in a file they stand."""

import ast
import graphlib
import re

import pytest

TRACER = "trntune.tracer"


def imports_of(file, module, known):
    package = module if file.name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else None
            source = ".".join(filter(None, [above, node.module]))
            for alias in node.names:
                inner = f"{source}.{alias.name}"
                yield inner if inner in known else source


@pytest.fixture
def imported(root):
    """For each of our modules, those that it imports."""
    files = {
        ".".join(file.relative_to(root / "python").with_suffix("").parts).removesuffix(
            ".__init__"
        ): file
        for file in (root / "python").rglob("*.py")
    }
    return {name: set(imports_of(file, name, files)) & set(files) for name, file in files.items()}


def test_no_files_import_each_other_in_a_circle(imported):
    assert any(imported.values())
    graphlib.TopologicalSorter(imported).prepare()


def test_the_tracers_layers_import_only_those_before_them(root, imported):
    folder = root / "python/trntune/tracer"
    summary = ast.get_docstring(ast.parse((folder / "__init__.py").read_text()))
    layers = re.findall(r"^ *(\w+)  +\S", summary, re.M)
    assert set(layers) == {file.parent.name for file in folder.glob("*/*.py")}
    for depth, layer in enumerate(layers, 1):
        allowed = ("trntune.errors", *(f"{TRACER}.{name}" for name in layers[:depth]))
        for module, others in imported.items():
            if module.startswith(f"{TRACER}.{layer}"):
                assert not [other for other in others if not other.startswith(allowed)], module
