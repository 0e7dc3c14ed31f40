"""Usage, exit statuses and bad input, for every command that reads a program."""

import gzip
import json
import random
import resource
import subprocess

import numpy as np
import pytest

GRAPH = """HloModule small
ENTRY main {
  a = f32[40,24]{1,0} parameter(0)
  b = f32[24,56]{1,0} parameter(1)
  ROOT c = f32[40,56]{1,0} dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}
"""
COMMANDS = [["sim"], ["compile", "-o", "out"], ["run", "-o", "out"], ["tune", "-o", "out"]]


@pytest.fixture
def graph(tmp_path):
    (tmp_path / "graph.txt").write_text(GRAPH)
    return "graph.txt"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "usage: trntune COMMAND"),
        (["simulate"], "did you mean 'sim'"),
        (["sim"], "usage: trntune sim"),
        (["sim", "graph.txt", "more.txt"], "unexpected argument 'more.txt'"),
        (["sim", "graph.txt", "--traget", "trn1"], "did you mean '--target'"),
        (["sim", "graph.txt", "--target", "trn9"], "trn1|inf2|trn2|trn3"),
        (["sim", "graph.txt", "--target"], "needs a value"),
        (["sim", "graph.txt", "--json=yes"], "takes no value"),
        (["sim", "graph.txt", "--max-evals", "3"], "it is for: tune"),
        (["sim", "graph.txt", "-x"], "unknown option '-x'"),
        (["sim", "graph.txt", "--print-after", "nothing"], "read, lower"),
        (["sim", "graph.txt", "-target", "trn1"], "did you mean '--target'"),
        (["tune", "graph.txt", "-j", "2"], "did you mean '--jobs'"),
        (["diff", "graph.txt", "--after", "seed=3"], "changes no prediction"),
        (["compile", "graph.txt"], "-o DIR"),
        (["compile", "graph.txt", "-o", "out", "--modle", "vendor"], "did you mean '--model'"),
        (["tune", "graph.txt", "-o", "out", "--max-evals", "many"], "whole number"),
    ],
)
def test_bad_usage_exits_with_2(trntune, graph, arguments, message):
    assert message in trntune.fails(*arguments, status=2)


def test_help_man_page_and_completion_list_the_same_flags(trntune, tmp_path):
    assert "--max-evals N" in trntune("tune", "--help").stdout
    assert "--max-evals" not in trntune("help", "sim").stdout
    assert r"max\-evals" in trntune("--man-page").stdout
    (tmp_path / "completion").write_text(trntune("--completion").stdout)
    script = (
        '. ./completion; COMP_WORDS=(trntune tune); COMP_CWORD=2; _trntune trntune "$1" "$2";'
        ' echo "${COMPREPLY[*]}"'
    )

    def complete(word, previous):
        command = ["bash", "-c", script, "-", word, previous]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert complete("--max", "tune") == ["--max-evals", "--maximize"]
    assert complete("tr", "--target") == ["trn1", "trn2", "trn3"]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (GRAPH[:120].encode(), "bad.txt:5"),
        (random.Random(1).randbytes(500), "bad.txt"),
        (gzip.compress(GRAPH.encode())[:60], "cut off"),
        (GRAPH.replace("f32[24,56]", "f32[25,56]").encode(), "bad.txt:5"),
        (GRAPH.replace("dot(", "cholesky(").encode(), "cholesky"),
    ],
    ids=["missing", "empty", "truncated", "binary", "cut gzip", "shapes", "opcode"],
)
def test_bad_input_names_the_cause_and_writes_nothing(
    trntune, tmp_path, command, contents, message
):
    if contents is not None:
        (tmp_path / "bad.txt").write_bytes(contents)
    done = trntune(*command, "bad.txt", status=1)
    assert message in done.stderr
    assert done.stdout == ""
    assert not (tmp_path / "out").exists()


def test_an_input_is_told_by_its_content(trntune, tmp_path, graph):
    expected = trntune.json("compile", graph, "-o", "out")["latency_ns"]
    for text in GRAPH, (tmp_path / "out/bir.json").read_text():
        windows = "\r\n" + text.replace("\n", "\r\n")
        for saved in windows.encode("utf-8-sig"), gzip.compress(windows.encode("utf-16")):
            (tmp_path / "input.pb").write_bytes(saved)
            assert trntune.json("sim", "input.pb")["latency_ns"] == expected


def test_a_bir_file_names_its_chip(trntune, graph):
    compiled = trntune.json("compile", graph, "-o", "out", "--target", "TRN1")
    predicted = trntune.json("sim", "out/bir.json")
    assert (predicted["target"], predicted["latency_ns"]) == ("trn1", compiled["latency_ns"])


def test_compile_takes_the_vendors_flags(trntune, tmp_path, graph):
    vendor = "--framework XLA --pipeline compile SaveTemps -O1 --lnc=2 --auto-cast none"
    done = trntune("compile", *vendor.split(), graph, "--verbose=35", "--output", "a b/file.neff")
    assert "ignoring neuronx-cc's flag --auto-cast" in done.stderr
    log = (tmp_path / "a b/log-neuron-cc.txt").read_text()
    assert log.splitlines()[0].endswith(f"{vendor} graph.txt --verbose=35 --output 'a b/file.neff'")
    latency = trntune.json("sim", "a b/bir.json")["latency_ns"]
    assert f"Time-aware simulation time: {latency}\n" in log


def test_a_full_disk_loses_no_earlier_result(trntune, tmp_path, graph):
    def files():
        return {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    trntune("compile", graph, "-o", "out")
    before = files()
    message = trntune.fails(
        *("compile", graph, "-o", "out", "--target", "trn1"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert "out/bir.json: cannot write" in message
    assert files() == before


def test_an_output_folder_that_cannot_be_made_is_named(trntune, graph):
    assert "graph.txt/out" in trntune.fails("compile", graph, "-o", "graph.txt/out")


def test_run_checks_its_inputs(trntune, tmp_path, graph):
    a, b = np.arange(960, dtype=np.float32).reshape(40, 24), np.ones((24, 56), np.float32)
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b)
    assert "2" in trntune.fails("run", graph, "--input", "a.npy", "-o", "out")
    assert "24" in trntune.fails("run", graph, "--input", "b.npy", "--input", "a.npy", "-o", "out")
    assert not (tmp_path / "out").exists()
    result = trntune.json("run", graph, "--input", "a.npy", "--input", "b.npy", "-o", "out")
    assert result["outputs"] == [{"file": "out/out0.npy", "dtype": "float32", "shape": [40, 56]}]
    assert np.array_equal(np.load(tmp_path / "out/out0.npy"), a @ b)


def test_print_after_shows_the_program_on_stderr(trntune, graph):
    assert "dot(" in trntune("sim", graph, "--print-after", "read").stderr
    assert "Matmult" in trntune("sim", graph, "--print-after", "verify").stderr


@pytest.mark.parametrize(
    ("victim", "line"),
    [
        ("graph.txt", "sim graph.txt --trace ./graph.txt"),
        ("k.py", "sim k.py::f --report k.py"),
        ("graph.txt", "compile graph.txt -o out --logfile graph.txt"),
        ("bir.json", "compile bir.json -o ."),
        ("bir.json", "tune bir.json -o ."),
        ("t.csv", "tune --table t.csv --csv t.csv"),
        ("designs.csv", "tune --table designs.csv -o ."),
    ],
)
def test_an_input_is_never_overwritten(trntune, tmp_path, victim, line):
    (tmp_path / victim).write_text(GRAPH)
    assert "would be overwritten" in trntune.fails(*line.split(), status=2)
    assert (tmp_path / victim).read_text() == GRAPH


def test_what_has_no_effect_on_this_input_is_a_warning(trntune, graph):
    assert "ignoring --arg" in trntune("compile", graph, "-o", "out", "--arg", 2).stderr
    done = trntune("tune", "out/bir.json", "-o", "tuned")
    assert "offers no choices" in done.stderr
    assert "ignoring" not in trntune.fails("check", graph, "--input", "absent.npy")


def test_report_repeats_the_runs_own_after_the_kernel_is_edited(trntune, tmp_path, root):
    kernel = tmp_path / "k.py"
    kernel.write_text((root / "examples/kernels/matmul.py").read_text())
    call = ["k.py::matmul", *["--arg", "bf16[512,1024]"] * 2]
    call += ["--model", "vendor", "--modular-flow-runs", 3]
    won = trntune.json("tune", *call, "--param", "TILES_M=1,2", "--jobs", 1, "-o", "out")["params"]
    page = tmp_path / "out/report.html"
    written = page.read_text()

    direct = trntune.json("sim", *call, "--param", f"TILES_M={won['TILES_M']}")
    winner = json.loads((tmp_path / "out/predictions.json").read_text())["winner"]
    assert winner["input_kind"] == "kernel" and winner["findings"] == direct["findings"]

    kernel.write_text("# edited\n" * 100)
    assert not trntune("report", "out").stderr
    assert "nc_matmul" in written and page.read_text() == written


def test_a_prediction_names_its_bundle_and_a_report_finds_it_again(trntune, tmp_path, graph):
    rows = [f"trn2,vector,TENSOR_TENSOR,fp32,128,{64 * n},{900 + 70 * n}\n" for n in range(1, 25)]
    header = "chip,engine,instruction,dtype,partitions,size,time_ns\n"
    (tmp_path / "samples.csv").write_text(header + "".join(rows))
    trntune("fit", "samples.csv", "-o", "mine")
    assert trntune.json("sim", graph)["bundle"] is None
    flag = "--ml-model-directory=mine"
    assert "silicon model with the bundle mine" in trntune("sim", graph, flag).stdout

    trntune("tune", graph, flag, "--max-evals=2", "--jobs=1", "-o", "out")
    assert not trntune("report", ".", cwd=tmp_path / "out").stderr
    (tmp_path / "mine").rename(tmp_path / "moved")
    assert "mine holds no bundle.json" in trntune.fails("report", "out")
    trntune("report", "out", "--ml-model-directory=moved")


def test_names_in_messages_cannot_drive_the_terminal(trntune, tmp_path):
    instructions = [{"opcode": "\x1b[2J"}, {"opcode": "NoOp", "engine": "\x1b[2J"}]
    program = {"functions": [{"blocks": [{"instructions": instructions}]}]}
    (tmp_path / "p.json").write_text(json.dumps(program))
    message = trntune.fails("sim", "p.json")
    assert "unknown opcode '?[2J'" in message and "unknown engine '?[2J'" in message
