"""Graphs on the two cores of LNC 2."""

import re

import pytest
from graphs.commands import THOROUGH, Case, emit_kernel, header_arguments
from graphs.random_graph import RandomGraph

MLP = """ENTRY main {
  x = bf16[ROWS,256] parameter(0)
  up = bf16[256,1024] parameter(1)
  down = bf16[1024,256] parameter(2)
  hidden = bf16[ROWS,1024] dot(x, up), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  gated = bf16[ROWS,1024] tanh(hidden)
  ROOT y = bf16[ROWS,256] dot(gated, down), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}"""

PADDED = """ENTRY main {
  x = f32[512,1024] parameter(0)
  zero = f32[] constant(0)
  grown = f32[512,1024] exponential(x)
  padded = f32[1024,1024] pad(grown, zero), padding=512_0x0_0
  ROOT y = f32[1024,1024] tanh(padded)
}"""


@pytest.mark.parametrize("rows", [2048, 1555])
def test_two_cores_give_the_same_values_sooner(trntune, tmp_path, rows):
    case = Case.of_text(tmp_path, MLP.replace("ROWS", str(rows)))
    one, two = (trntune.json("sim", case.graph, "--grid", grid) for grid in (1, 2))
    assert (two["cores"], two["problems"]) == (2, [])
    assert two["latency_ns"] < 0.85 * one["latency_ns"]
    case.check(trntune, "--grid", 2)
    case.check_kernel(trntune, "--grid", 2)


def test_the_kernel_races_without_its_barriers(trntune, tmp_path):
    case = Case.of_text(tmp_path, PADDED)
    case.check_kernel(trntune, "--grid", 2)
    text, _ = emit_kernel(trntune, case.graph, "--grid", 2)
    (tmp_path / "bare.py").write_text(re.sub(r"nisa\.core_barrier\(.*\)", "pass", text))
    problems = trntune.json("sim", "bare.py::kernel", *header_arguments(text))["problems"]
    assert "race" in {problem["kind"] for problem in problems}


@pytest.mark.parametrize("seed", range(16 * max(THOROUGH, 1)))
def test_random_designs_of_random_graphs(trntune, tmp_path, seed):
    graph = RandomGraph(500 + seed)
    expected = [(x.dtype, graph.values[x.name]) for x in graph.outputs]
    case = Case.write(tmp_path, graph.hlo, graph.inputs, expected, graph.tolerance)
    for flags in case.random_designs(trntune, ("trn2", "trn3")[seed % 2], 2, more=("--grid", 2)):
        case.check(trntune, *flags)


def test_the_split_is_a_plan_and_is_tuned(trntune, tmp_path):
    case = Case.of_text(tmp_path, MLP.replace("ROWS", "256"))
    done = trntune("tune", case.graph, "--grid", 2, "-o", "tuned", "--max-evals", 4, "--jobs", 1)
    assert "ignoring" not in done.stderr
    design = tmp_path / "tuned/autotune_result_design.json"
    assert "/cores: " in trntune("sim", case.graph, "--grid", 2, "--verbose").stderr
    assert "--grid 2" in (tmp_path / "tuned/kernel.py").read_text()
    case.check(trntune, "--grid", 2, "--design", design)


@pytest.mark.parametrize("flags", [("--grid", 4), ("--grid", 2, "--target", "trn1")])
def test_a_grid_that_the_chip_lacks_is_refused(trntune, root, flags):
    assert "--grid" in trntune.fails("sim", root / "examples/mlp.hlo.txt", *flags, status=2)
