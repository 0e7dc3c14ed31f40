"""JAX's models on several devices and on two cores, against JAX's own results."""

import subprocess
from pathlib import Path

import pytest
from graphs.commands import THOROUGH, Case

FORMS = ["located.stablehlo.mlir", "generic.stablehlo.mlir", "graph.hlo.txt", "graph.hlo.pb"]
AUTOMATIC = ["automatic", "automatic_gspmd", "training", "mixed"]
UNSHARDED = ["llama_attention", "decode_step", "moe_with_capacity", "resnet", "training_step"]


@pytest.fixture(scope="module")
def dumps(framework_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharded")
    script = Path(__file__).with_name("sharded_cases.py")
    done = subprocess.run(
        [framework_python, script, folder], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture
def with_jaxlib(framework_python, monkeypatch):
    monkeypatch.setenv("TRNTUNE_PYTHON", str(framework_python))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["manual", "manual_gspmd"])
def test_a_shard_map_needs_no_partitioner(trntune, dumps, monkeypatch, name, form):
    monkeypatch.setenv("TRNTUNE_PYTHON", "false")
    Case.of_dump(dumps / name / form).check(trntune)


@pytest.mark.usefixtures("with_jaxlib")
@pytest.mark.parametrize("name", AUTOMATIC)
def test_xla_partitions_the_rest(trntune, dumps, name):
    turn = AUTOMATIC.index(name)
    for form in FORMS if THOROUGH else [FORMS[0], FORMS[1 + turn % 3]]:
        Case.of_dump(dumps / name / form).check(trntune)


@pytest.mark.usefixtures("with_jaxlib")
@pytest.mark.parametrize("name", ["automatic", "manual"])
def test_random_designs_on_two_cores_of_each_device(trntune, dumps, name):
    case = Case.of_dump(dumps / name / FORMS[0])
    for flags in case.random_designs(trntune, "trn2", 2, more=("--grid", 2)):
        case.check(trntune, *flags)
    assert trntune.json("check", case.graph, "--grid", 2)["ok"]


@pytest.mark.usefixtures("with_jaxlib")
def test_the_prediction_is_for_one_device_and_keeps_names_and_donations(trntune, dumps):
    results = [trntune.json("sim", dumps / name / FORMS[0]) for name in ("automatic", "manual")]
    assert [result["devices"] for result in results] == [4, 4]
    assert results[0]["flops"] == pytest.approx(results[1]["flops"], rel=0.2)
    assert any(line["file"].endswith("sharded_cases.py") for line in results[0]["lines"])
    graph = trntune("sim", dumps / "automatic" / FORMS[0], "--print-after", "read").stderr
    assert "input_output_alias" in graph


def test_a_dump_from_after_partitioning_is_taken_as_it_is(trntune, dumps):
    assert trntune.json("sim", dumps / "automatic/optimised.hlo.txt")["devices"] == 4


@pytest.mark.parametrize("name", UNSHARDED)
def test_models_on_two_cores(trntune, dumps, name):
    case = Case.of_dump(dumps / name / FORMS[0])
    case.check(trntune, "--grid", 2)
    for flags in case.random_designs(trntune, "trn2", 2, more=("--grid", 2)):
        case.check(trntune, *flags)
