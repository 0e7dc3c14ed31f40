"""Compares the tracer's modules with AWS's reference: names, parameters and their defaults.

    python3 bench/kernels/signatures.py FOLDER

FOLDER holds checkouts of aws-neuron/aws-neuron-sdk. The status is 1 if anything differs.
"""

from __future__ import annotations

import ast
import inspect
import sys
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))

from trntune.tracer.packages import modules, surface


def default_differs(theirs: ast.expr | None, ours: Any) -> bool:
    """Only numbers and switches are compared: the tracer often takes None for "the usual"."""
    if theirs is None:
        return False
    if ours is inspect.Parameter.empty:
        return True
    is_number = isinstance(theirs, ast.Constant) and isinstance(theirs.value, int | float)
    return is_number and ours is not None and ours != theirs.value


def compare_function(node: ast.FunctionDef, ours: Any, is_method: bool) -> Iterator[str]:
    parameters = inspect.signature(ours).parameters
    kinds = {parameter.kind for parameter in parameters.values()}
    order = [name for name, one in parameters.items() if one.kind is one.POSITIONAL_OR_KEYWORD]
    spec = node.args
    defaults = [None] * (len(spec.args) - len(spec.defaults)) + spec.defaults + spec.kw_defaults
    for position, (argument, default) in enumerate(
        zip(spec.args + spec.kwonlyargs, defaults, strict=True)
    ):
        name = argument.arg
        if name == "name" or (is_method and position == 0):  # every operation takes a name
            continue
        if name not in parameters:
            if inspect.Parameter.VAR_KEYWORD not in kinds:
                yield f"has no parameter {name}"
        elif default_differs(default, parameters[name].default):
            yield f"has another default for {name}"
        elif position < len(spec.args) and order[position : position + 1] != [name]:
            yield f"takes {name} at another position"


def compare(body: list[ast.stmt], ours: Any, path: str) -> Iterator[tuple[str, list[str]]]:
    """Each name that the reference defines, with what differs."""
    for node in body:
        target = getattr(node, "target", None) or getattr(node, "targets", [None])[0]
        name = getattr(node, "name", None) or getattr(target, "id", "_")
        if name.startswith("_") or name in surface.LACKING.get(path, ()):
            continue
        own, problems = getattr(ours, name, None), []
        if own is None:
            problems = ["is missing"]
        elif isinstance(node, ast.ClassDef):
            yield from compare(node.body, own, f"{path}.{name}")
        elif isinstance(node, ast.FunctionDef) and inspect.isfunction(own):
            problems = list(compare_function(node, own, inspect.isclass(ours)))
        elif isinstance(own, Enum) and isinstance(node.value, ast.Constant):
            problems = [] if node.value.value in (..., own.value) else ["has another value"]
        yield f"{path}.{name}", problems


def main() -> int:
    names = differences = 0
    for top in sorted(Path(sys.argv[1]).glob("*/nki/api/nki")):
        package = "neuronxcc.nki" if (top / "compiler").is_dir() else "nki"
        for file in sorted(top.rglob("*.py")):
            parts = file.relative_to(top).with_suffix("").parts
            path = ".".join([package, *parts]).removesuffix(".__init__")
            body = ast.parse(file.read_bytes()).body
            for name, problems in compare(body, modules.all_modules()[path], path):
                names += 1
                differences += len(problems)
                print("".join(f"{name} {problem}\n" for problem in problems), end="")
    print(f"{names} names, {differences} differences")
    return int(differences > 0 or names == 0)


if __name__ == "__main__":
    sys.exit(main() if len(sys.argv) == 2 else __doc__)
