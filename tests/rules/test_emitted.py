"""The compiler's own designs have no problem. bench/graphs/obey.py tries many more."""

import pytest
from graphs.commands import TARGETS
from graphs.random_graph import RandomGraph
from rules.emitted import design_problems, odd_graphs, random_design_problems

pytestmark = pytest.mark.unsanitized


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", ["bf16", "f32"])
def test_odd_sizes(trntune, kind, target):
    for text in odd_graphs(kind):
        (graph := trntune.folder / "graph").write_text(text)
        assert design_problems(trntune, graph, target) == []
        assert random_design_problems(trntune, graph, target, range(20), nki="0.3")[1] == []


@pytest.mark.parametrize("seed", range(3))
def test_random_designs(trntune, seed):
    (graph := trntune.folder / "graph").write_text(RandomGraph(seed).hlo)
    for target in TARGETS:
        assert random_design_problems(trntune, graph, target, range(20))[1] == []


@pytest.mark.parametrize(("release", "warns"), [("0.2", True), ("0.3", False)])
def test_a_release_that_is_too_old_for_the_kernel_is_told(trntune, release, warns):
    (trntune.folder / "graph").write_text(odd_graphs("f32")[0])
    said = trntune("compile", "graph", "-o", "out", f"--nki={release}").stderr
    assert ("needs NKI 0.3" in said) == warns
