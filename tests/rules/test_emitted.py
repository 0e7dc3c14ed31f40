"""The compiler's own programs, and the kernels that it writes for them, have no problem."""

import re
from ctypes import c_void_p

import pytest
from graphs.commands import TARGETS, THOROUGH, emit_kernel, header_arguments
from graphs.random_graph import RandomGraph
from graphs.small_graphs import hlo
from rules.judging import compile_kernel, problems_of
from trntune import binding
from trntune.errors import Error

pytestmark = pytest.mark.unsanitized

DESIGNS_OF_A_GRAPH = 5
RANDOM_GRAPHS = 200 if THOROUGH else 3


def dot(left, right):
    return f"lhs_contracting_dims={{{left}}}, rhs_contracting_dims={{{right}}}"


def odd_graphs(kind):
    """Their edge tiles start at odd bytes, and need transposes."""
    return [
        hlo(f"x: {kind}[77,300] w: {kind}[300,45]", f"y = {kind}[77,45] dot(x, w), {dot(1, 0)}"),
        hlo(f"x: {kind}[131,259]", f"y = {kind}[259,131] transpose(x), dimensions={{1,0}}"),
        hlo(
            f"q: {kind}[77,33] k: {kind}[203,33] v: {kind}[203,19]",
            f"s = {kind}[77,203] dot(q, k), {dot(1, 1)}",
            f"e = {kind}[77,203] exponential(s)",
            f"y = {kind}[77,19] dot(e, v), {dot(1, 0)}",
        ),
    ]


def check_design(trntune, graph, target, seed=None):
    """False if a random design does not fit the chip."""
    flags = {"target": target, "random_design": seed}
    options = binding.Options(**flags)
    try:
        program = binding.Program(binding.call("trn_program_load", c_void_p, graph, options))
    except Error as error:
        if seed is None or not re.search("SBUF|PSUM", str(error)) or str(error).endswith("]"):
            raise
        return False
    assert problems_of(program, options) == [], flags
    design = [] if seed is None else [f"--random-design={seed}"]
    kernel = trntune.folder / f"kernel_{target}_{seed}.py"
    kernel.write_text(emit_kernel(trntune, graph, f"--target={target}", *design)[0])
    options = binding.Options(target=target)
    program = compile_kernel(kernel, header_arguments(kernel.read_text())[3::2], options)
    assert problems_of(program, options) == [], flags
    return True


def check_random_designs(trntune, graph, target, count):
    seeds = iter(range(20 * count))
    for _ in range(count):
        assert any(check_design(trntune, graph, target, seed) for seed in seeds)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", ["bf16", "f32"])
def test_odd_sizes(trntune, kind, target):
    for text in odd_graphs(kind):
        (graph := trntune.folder / "graph").write_text(text)
        check_design(trntune, graph, target)
        check_random_designs(trntune, graph, target, 10 if THOROUGH else 1)


@pytest.mark.parametrize("seed", range(RANDOM_GRAPHS))
def test_random_designs(trntune, seed):
    (graph := trntune.folder / "graph").write_text(RandomGraph(seed).hlo)
    for target in TARGETS:
        check_random_designs(trntune, graph, target, DESIGNS_OF_A_GRAPH if THOROUGH else 1)


@pytest.mark.skipif(not THOROUGH, reason="test_dumps.py reads back some of these")
@pytest.mark.parametrize("target", TARGETS)
def test_real_graphs(trntune, shared, target):
    graphs = sorted((shared / "data/graphs").glob("*/graph.hlo.txt"))
    assert graphs
    for graph in graphs:
        check_design(trntune, graph, target)
