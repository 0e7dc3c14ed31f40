"""The closed loop on our own compiler: graphs and logged compiles."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

DESIGN = "out/autotune_result_design.json"


@pytest.fixture
def graph(trntune, root):
    return shutil.copy(root / "examples" / "mlp.hlo.txt", trntune.folder)


def test_the_saved_design_gives_exactly_the_best(trntune, graph):
    result = trntune.json("tune", graph, "-o", "out", "--max-evals", 25, "--target", "trn1")
    assert result["evaluations"] == 25
    assert result["best"] == min(value for value in result["history"] if value)
    sim = ["--target", "trn1"]
    assert trntune.json("sim", graph, *sim)["latency_ns"] == result["baseline"]
    assert trntune.json("sim", graph, *sim, "--design", DESIGN)["latency_ns"] == result["best"]
    assert trntune.json("sim", "out/bir.json")["latency_ns"] == result["best"]
    for name in ["global_metric_store.json", "trace.json", "designs.csv", "tuning.sqlite"]:
        assert (trntune.folder / "out" / name).exists()


def test_partial_replay_gives_the_same_program_as_a_full_compile(trntune, graph):
    trntune("tune", graph, "-o", "out", "--max-evals", 1)
    for seed in range(3):
        copy = trntune.folder / f"copy{seed}"
        shutil.copytree(trntune.folder / "out/runs/1/baseline", copy)
        (copy / "command.json").write_text(json.dumps({"role": "sampler", "seed": seed}))
        subprocess.run([copy / "replay.sh", "--internal-save-all"], check=True, capture_output=True)
        trntune("compile", graph, "-o", "full", "--design", copy / "command_output.json")
        assert (copy / "bir.json").read_bytes() == (trntune.folder / "full/bir.json").read_bytes()


def test_another_target_or_model_is_another_run(trntune, graph):
    def tune(*flags):
        done = trntune("tune", graph, "-o", "out", "--max-evals", 2, "--json", *flags)
        return "starting a new run" in done.stderr, json.loads(done.stdout)["baseline"]

    runs = [tune(), tune("--target", "trn1"), tune("--model", "vendor"), tune()]
    assert [is_new for is_new, _ in runs] == [False, True, True, False]
    assert len({baseline for _, baseline in runs}) == 3


def test_a_design_is_refused_for_another_target(trntune, graph):
    assert trntune.json("tune", graph, "-o", "out", "--max-evals", 40)["kept"] == "tuned"
    assert "another input or target" in trntune.fails(
        "sim", graph, "--design", DESIGN, "--target", "trn1"
    )


@pytest.mark.parametrize("text", [None, "", "HloModule m\nENTRY e {\n  ROOT x = f32[4] add("])
def test_bad_input_gets_the_readers_message_and_no_output(trntune, text):
    if text is not None:
        (trntune.folder / "bad.hlo").write_text(text)
    assert trntune.fails("tune", "bad.hlo", "-o", "out") == trntune.fails("sim", "bad.hlo")
    assert not (trntune.folder / "out").exists()


def test_a_compile_is_tuned_from_its_log_or_from_within(trntune, graph):
    flags = ["--target", "trn1", "--model", "vendor"]
    direct = trntune.json("tune", graph, "-o", "direct", *flags, "--max-evals", 12)
    trntune("compile", "--framework", "XLA", graph, *flags, "-O1", "-o", "first")
    logged = ["--from-log", "first/log-neuron-cc.txt", "--max-evals", 12]
    assert trntune.json("tune", *logged, "-o", "out") == direct
    assert trntune.json("sim", "out/bir.json", *flags)["latency_ns"] == direct["best"]

    (trntune.folder / "config.json").write_text('{"max_evals": 12}')
    within = ["--internal-autotune", "--internal-autotune-config", "config.json"]
    assert (
        trntune.json("compile", graph, *flags, *within, "-o", "x")["latency_ns"] == direct["best"]
    )


def test_nothing_is_written_outside_the_output_folder(trntune, graph):
    trntune("sim", graph)
    trntune("compile", graph, "-o", "out/plain")
    trntune("compile", graph, "-o", "out/child", "--internal-autotune-subprocess")
    trntune("tune", graph, "-o", "out/tuned", "--max-evals", 2)
    assert sorted(path.name for path in trntune.folder.iterdir()) == ["mlp.hlo.txt", "out"]
    assert (trntune.folder / "out/child/command_output.json").exists()


def test_a_pipe_is_refused_by_name(trntune, graph):
    text = Path(graph).read_text()
    assert "save it as a file" in trntune.fails("tune", "/dev/stdin", "-o", "out", input=text)


@pytest.mark.parametrize("logged", ["./far/away/model/graph.hlo", "/far/away/model"])
def test_a_copied_logs_model_folder_is_found_beside_it(trntune, root, logged):
    model = trntune.folder / "copy/model"
    model.mkdir(parents=True)
    (model / "graph.hlo").write_text((root / "tests/released/0.1.0/twice.hlo").read_text())
    (model.parent / "log").write_text(f"neuronx-cc compile {logged} --framework XLA\n")
    result = trntune.json("tune", "--from-log", "copy/log", "--max-evals", 1, "-o", "out")
    assert result["baseline"] == trntune.json("sim", model)["latency_ns"]


def test_tuning_can_be_limited_to_one_node(trntune, graph):
    flag = "--internal-autotune-tritium-only-with-id"
    node = re.findall(r"Plan for (dot\.\d+)/", trntune("sim", graph, "--verbose").stderr)[-1]
    for name in (node, node.split(".")[1]):
        shutil.rmtree(trntune.folder / "out", ignore_errors=True)
        result = trntune.json("tune", graph, "-o", "out", "--max-evals", 3, flag, name)
        saved = (trntune.folder / DESIGN).read_text()
        assert set(re.findall(r'"(\w+\.\d+)/', saved)) == {node}
        assert trntune.json("sim", graph, "--design", DESIGN)["latency_ns"] == result["best"]
    assert "no node 'dot.999'" in trntune.fails(
        "compile", graph, "-o", "c", flag, "dot.999", status=2
    )
