"""PyTorch's programs, from memory and from .pt2 files, against PyTorch's own results."""

import json
import os
import pickle
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from graphs.commands import Case

OPERATORS = ["arithmetic", "movement", "indexing", "reductions", "contractions", "windows"]
MODELS = [
    "updates",
    "decoder",
    "resnet",
    "resnet_training",
    "llama",
    "llama_bf16",
    "mixtral",
    "bert",
    "vit",
]


@pytest.fixture(scope="module")
def exported(framework_python, tmp_path_factory):
    """The folder of the cases, with what `trntune.predict` answered in answers.json."""
    folder = tmp_path_factory.mktemp("pytorch")
    script = Path(__file__).with_name("torch_cases.py")
    done = subprocess.run(
        [framework_python, script, folder], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    (folder / "answers.json").write_text(done.stdout.splitlines()[-1])
    return folder


@pytest.fixture
def with_frameworks(framework_python, monkeypatch):
    monkeypatch.setenv("TRNTUNE_PYTHON", str(framework_python))


@pytest.mark.parametrize("name", OPERATORS + MODELS)
def test_values_match_pytorch(trntune, exported, name):
    graph = exported / name / "graph.hlo"
    assert graph.with_name("from_file.hlo").read_text() == graph.read_text()
    Case.of_dump(graph).check(trntune)


def test_a_model_on_the_meta_device_keeps_its_type_names_and_lines(trntune, exported):
    text = (exported / "large.hlo").read_text()
    attention = [line for line in text.splitlines() if " dot(" in line and "self_attn" in line]
    assert len(attention) == 6
    assert all(" = bf16[" in line for line in attention)
    assert 'op_name="model/layers.0/mlp/up_proj/linear"' in text
    result = trntune.json("sim", exported / "large.hlo")
    assert any(line["file"].endswith("modeling_llama.py") for line in result["lines"])

    tokens, width = 2048, 512
    unmasked = 2 * 2 * tokens * tokens * width
    others = 2 * tokens * width * (3 * width + 3 * 48 + 50)
    assert result["flops"] < others + 0.8 * unmasked


def test_a_model_that_is_split_over_devices_matches_too(trntune, exported, with_frameworks):
    case = Case.of_dump(exported / "llama/split.hlo")
    case.check(trntune, "--grid", 2)
    whole = trntune.json("sim", exported / "llama/graph.hlo")
    split = trntune.json("sim", case.graph)
    assert split["devices"] == 2 and split["flops"] < 0.7 * whole["flops"]


def test_a_run_takes_the_weights_from_the_module_or_its_file(trntune, exported, with_frameworks):
    assert json.loads((exported / "answers.json").read_text())["run"] < 1e-5
    case = Case.of_dump(exported / "resnet/model.pt2")
    replace(case, inputs=case.inputs[-1:]).check(trntune)


def test_check_takes_a_module(exported):
    assert json.loads((exported / "answers.json").read_text())["checks"] == [
        [],
        [],
        [],
        ["wrong_values"],
    ]


def test_a_buffer_that_is_updated_is_donated(exported):
    header, *lines = (exported / "decoder/graph.hlo").read_text().splitlines()
    assert "input_output_alias={ {1}: (2, {}, may-alias) }" in header
    assert any("cache" in line and "parameter(2)" in line for line in lines)


def test_a_module_its_export_and_its_file_agree(trntune, exported, with_frameworks):
    answers = json.loads((exported / "answers.json").read_text())
    assert "aten.nonzero" in answers["refusal"] and "torch_cases.py:" in answers["refusal"]

    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(trntune.folder / "unpickled"),)

    with (
        zipfile.ZipFile(exported / "dynamic.pt2") as source,
        zipfile.ZipFile(trntune.folder / "renamed.bin", "w") as copy,
    ):
        for name in source.namelist():
            copy.writestr(name, pickle.dumps(Trap()) if name.endswith(".pt") else source.read(name))
    from_file = trntune.json("sim", "renamed.bin")["latency_ns"]
    assert from_file == answers["module"] == answers["exported"]
    assert not (trntune.folder / "unpickled").exists()


def test_without_pytorch_the_refusal_says_how_to_get_it(trntune):
    (trntune.folder / "torch.py").write_text("raise ImportError('no torch')")
    with zipfile.ZipFile(trntune.folder / "model.pt2", "w") as archive:
        archive.writestr("model/archive_format", "pt2")
    message = trntune.fails("sim", "model.pt2", env={**os.environ, "PYTHONPATH": "."})
    assert "model.pt2" in message and "pip install torch" in message
