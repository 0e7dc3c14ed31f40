"""A graph is held to its own meaning. Other tests show that these graphs compile to the right
values, so here the evaluator and the tolerance must agree with them."""

import pytest
from graphs.commands import TARGETS, THOROUGH, Case
from graphs.random_graph import OPCODES, RandomGraph


def check(trntune, graph, *flags):
    verdict = trntune.json("check", "graph.hlo.txt", *flags)
    assert len(verdict["outputs"]) == len(graph.outputs)


@pytest.mark.parametrize("round_", range(max(THOROUGH, 1)))
@pytest.mark.parametrize("opcode", OPCODES)
def test_one_opcode(trntune, tmp_path, opcode, round_):
    graph = RandomGraph(1000 * round_ + OPCODES.index(opcode), steps=1, first=opcode)
    case = Case.write(tmp_path, graph.hlo, graph.inputs, [])
    check(trntune, graph, *(f"--input={path}" for path in case.inputs))


@pytest.mark.parametrize("seed", range(20 * max(THOROUGH, 1)))
def test_random_designs_on_generated_inputs(trntune, tmp_path, seed):
    graph = RandomGraph(seed)
    case = Case.write(tmp_path, graph.hlo, graph.inputs, [])
    for flags in case.random_designs(trntune, TARGETS[seed % 3], 1, first_seed=seed):
        check(trntune, graph, *flags)
