"""The subset of Python that the current API's front end reads."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

from trntune.tracer.rules.syntax import Breach, Function, callee, lines_of, names_in
from trntune.tracer.values.place import Place

_STATEMENTS = {
    "Try": "try",
    "TryStar": "try",
    "Import": "import",
    "ImportFrom": "import",
    "Delete": "del",
    "Global": "global",
    "Nonlocal": "nonlocal",
    "ClassDef": "class",
    "Match": "match",
    "AsyncFunctionDef": "async",
}
_EXPRESSIONS = {
    "DictComp": "a dictionary comprehension",
    "SetComp": "a set comprehension",
    "GeneratorExp": "a generator expression",
    "Lambda": "a lambda",
    "Set": "a set",
    "NamedExpr": "an assignment with :=",
    "Yield": "yield",
    "YieldFrom": "yield",
}
_TRACER_SYNTAX = {"Raise": "`raise`", "ListComp": "a list comprehension"}
_BODY_TAKERS = ("fori_loop", "while_loop")
_RUNTIME_LOOPS = (*_BODY_TAKERS, "dynamic_range")

# Names that are aliases or plain values in the tracer, so that no call of theirs is on record.
_DATED_NAMES = {
    "tensor_copy_dynamic_src": "removed_in_0_4",
    "tensor_copy_dynamic_dst": "removed_in_0_4",
    "float8_e8m0fnu": "added_in_0_5",
    "fori_loop": "added_in_0_6",
    "while_loop": "added_in_0_6",
}
_DATED_SIZES = {
    **dict.fromkeys(("sbuf_size_bytes", "sbuf_fmax", "sbuf_fmax_bytes"), "added_in_0_4"),
    **dict.fromkeys(("psum_bank_fmax", "psum_bank_fmax_bytes"), "added_in_0_4"),
    "psum_num_banks": "added_in_0_5",
}
# What only the parser demands. AWS's other front end runs the kernel as Python, as ours does.
PARSER_RULES = frozenset(
    (
        "python_statement",
        "python_expression",
        "tracer_syntax",
        "early_tracer_syntax",
        "inner_function",
        "closure",
        "keyword_only",
        "dictionary_keys",
        "identity_test",
    )
)

Finding = tuple[str, ast.stmt | ast.expr, str]


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _tests_identity(node: ast.Compare) -> bool:
    sides = zip(node.ops, [node.left, *node.comparators], node.comparators, strict=False)
    return any(
        isinstance(op, ast.Is | ast.IsNot) and not _is_none(left) and not _is_none(right)
        for op, left, right in sides
    )


def _construct(node: ast.stmt | ast.expr) -> Iterator[Finding]:
    kind = type(node).__name__
    if kind in _STATEMENTS:
        yield "python_statement", node, f"a kernel cannot hold `{_STATEMENTS[kind]}`"
    elif kind in _EXPRESSIONS:
        yield "python_expression", node, f"a kernel cannot hold {_EXPRESSIONS[kind]}"
    elif kind in _TRACER_SYNTAX:
        for rule in ("tracer_syntax", "early_tracer_syntax"):  # the release picks one
            yield rule, node, f"the parser does not take {_TRACER_SYNTAX[kind]}"
    elif isinstance(node, ast.Compare) and _tests_identity(node):
        yield "identity_test", node, "the compiler does not support `is` here"
    elif isinstance(node, ast.Attribute):
        if node.attr in _DATED_SIZES and getattr(node.value, "attr", "") == "tile_size":
            yield _DATED_SIZES[node.attr], node, f"this release has no `tile_size.{node.attr}`"
    elif isinstance(node, ast.Dict):
        if any(isinstance(key, ast.Constant) and type(key.value) is not str for key in node.keys):
            yield "dictionary_keys", node, "this dictionary has a key that is not a string"
    elif isinstance(node, ast.With):
        if any(callee(item.context_expr) != "no_reorder" for item in node.items):
            yield "python_statement", node, "a kernel cannot hold this `with`"
        for inner in ast.walk(node):
            if isinstance(inner, ast.Call) and callee(inner) in _RUNTIME_LOOPS:
                yield "runtime_loop_form", inner, "no_reorder cannot hold a run-time loop"


def _uses_of_index(name: str, body: list[ast.stmt]) -> Iterator[Finding]:
    for node in (node for statement in body for node in ast.walk(statement)):
        if isinstance(node, ast.BinOp):
            if name in (getattr(node.left, "id", ""), getattr(node.right, "id", "")):
                yield "runtime_loop_form", node, f"`{name}` is a register, and has no arithmetic"
        elif isinstance(node, ast.Call) and callee(node) in ("register_move", "register_load"):
            written = [*node.args[:1], *(k.value for k in node.keywords if k.arg == "dst")]
            if any(getattr(one, "id", "") == name for one in written):
                yield "runtime_loop_form", node, f"`{name}` counts the loop, and is read-only"


def _inner_functions_and_loops(nodes: list[ast.stmt | ast.expr]) -> Iterator[Finding]:
    inner = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
    for node in nodes:
        if isinstance(node, ast.For) and callee(node.iter) == "dynamic_range":
            yield from _uses_of_index(getattr(node.target, "id", ""), node.body)
            for within in (one for statement in node.body for one in ast.walk(statement)):
                if isinstance(within, ast.For) and callee(within.iter) == "dynamic_range":
                    yield "nested_runtime_loop", within, "this run-time loop is within another"
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in inner:
            yield "inner_function", node, f"`{callee(node)}` is defined within the kernel"
        elif callee(node) == "fori_loop":
            for body in (inner[name] for name in names_in(node) if name in inner):
                for index in body.args.args[:1]:
                    yield from _uses_of_index(index.arg, body.body)


def judge_function(function: Function, executed: set[Place]) -> Iterator[Breach]:
    """Syntax counts on every branch. A name counts only where the trace came."""
    nodes = [node for node in function.nodes() if isinstance(node, ast.stmt | ast.expr)]
    findings = [finding for node in nodes for finding in _construct(node)]
    findings += _inner_functions_and_loops(nodes)
    if function.tree.args.kwonlyargs:
        name = function.tree.args.kwonlyargs[0].arg
        findings.append(("keyword_only", function.tree, f"`{name}` is keyword-only"))
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        if any(Place(function.file, line) in executed for line in lines_of(call)):
            names = [callee(call), *(getattr(k.value, "attr", "") for k in call.keywords)]
            names += [getattr(argument, "attr", "") for argument in call.args]
            findings += [
                (_DATED_NAMES[name], call, f"this release has no `{name}`")
                for name in names
                if name in _DATED_NAMES
            ]
    return (Breach(rule, function.at(node), detail) for rule, node, detail in findings)


def judge_closure(function: Callable[..., Any], source: Function) -> Iterator[Breach]:
    free = set(function.__code__.co_freevars) - {"__class__"}
    for node in source.nodes():
        if isinstance(node, ast.Name) and node.id in free:
            free.remove(node.id)
            yield Breach("closure", source.at(node), f"`{node.id}` is an enclosing function's")


def judge_decorators(kernel: Function) -> Iterator[Breach]:
    for decorator in kernel.tree.decorator_list:
        named = decorator.func if isinstance(decorator, ast.Call) else decorator
        name = getattr(named, "attr", "")
        if name in ("benchmark", "baremetal"):
            yield Breach("legacy_form", kernel.at(decorator), f"there is no nki.{name}")
        for keyword in getattr(decorator, "keywords", ()) if callee(decorator) == "jit" else ():
            if keyword.arg in ("platform_target", "lnc"):
                yield Breach("jit_option", kernel.at(decorator), f"nki.jit takes no {keyword.arg}")
