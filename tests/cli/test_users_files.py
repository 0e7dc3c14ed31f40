"""No command loses a file of the user's, or leaves an earlier result among its own."""

import numpy as np
import pytest

ONE = "HloModule m\nENTRY e {\n a = f32[128,8] parameter(0)\n ROOT b = f32[128,8] add(a, a)\n}"
TWO = ONE.replace("ROOT b", "b").replace("}", "ROOT t = (f32[128,8], f32[128,8]) tuple(b, a)\n}")
SAMPLES = "chip,engine,instruction,dtype,size,time_ns\ntrn2,vector,{},fp32,64,9000\n"
KERNEL = """import nki.language as nl
def double(x):
    y = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm)
    nl.store(y, nl.multiply(nl.load(x), 2.0))
    return y
"""
TUNED = "bir.json kernel.py global_metric_store.json log-neuron-cc.txt"
WRITTEN = {
    "compile one.hlo -o .": TUNED,
    "tune one.hlo --max-evals 2 --search mcts -o .": f"{TUNED} report.html trace.json designs.csv "
    "predictions.json mcts_tree.dot autotune_result_design.json",
    "tune --table t.csv --csv all.csv": "all.csv",
    "compile one.hlo -o out --logfile notes.txt": "notes.txt",
    "run one.hlo --input a.npy -o .": "out0.npy",
    "fit copy.csv -o .": "bundle.json",
    "sim one.hlo --trace t.json --report r.html": "t.json r.html",
}


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    (tmp_path / "one.hlo").write_text(ONE)
    (tmp_path / "two.hlo").write_text(TWO)
    (tmp_path / "copy.csv").write_text(SAMPLES.format("COPY"))
    (tmp_path / "add.csv").write_text(SAMPLES.format("TENSOR_TENSOR"))
    (tmp_path / "t.csv").write_text("a,time\n1,2\n2,1\n")
    np.save(tmp_path / "a.npy", np.ones((128, 8), np.float32))


def visible(folder):
    return {path.name for path in folder.glob("[!.]*")}


@pytest.mark.parametrize("command", WRITTEN)
def test_the_users_files_and_edits_are_kept_and_ours_are_replaced(trntune, tmp_path, command):
    names = WRITTEN[command].split()
    for name in names:
        (tmp_path / name).write_text(f"my {name}")
    warnings = trntune(*command.split()).stderr
    for name in names:
        assert (tmp_path / f"{name}.kept").read_text() == f"my {name}"
        assert f"kept as {name}.kept" in warnings

    before = visible(tmp_path)
    assert "kept" not in trntune(*command.split()).stderr
    assert visible(tmp_path) == before

    edited = (tmp_path / names[0]).read_bytes() + b"\n"
    (tmp_path / names[0]).write_bytes(edited)
    assert "has been edited" in trntune(*command.split()).stderr
    assert (tmp_path / f"{names[0]}.kept2").read_bytes() == edited


def test_a_link_among_the_results_is_not_written_through(trntune, tmp_path):
    (tmp_path / "out").mkdir()
    for name in ("kernel.py", "report.html", "log-neuron-cc.txt"):
        (tmp_path / "out" / name).symlink_to("../t.csv")
    trntune("tune", "one.hlo", "--max-evals", 1, "-o", "out")
    assert (tmp_path / "t.csv").read_text().startswith("a,time")
    assert len([path for path in (tmp_path / "out").glob("*.kept") if path.is_symlink()]) == 3


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("run two.hlo --input a.npy", "run one.hlo --input a.npy"),
        ("fit copy.csv", "fit add.csv"),
        ("compile one.hlo", "compile program/bir.json"),
        ("tune one.hlo --max-evals 2 --search mcts", "tune --table t.csv"),
    ],
)
def test_no_earlier_result_stays_among_new_ones(trntune, tmp_path, first, second):
    trntune("compile", "one.hlo", "-o", "program")
    trntune(*first.split(), "-o", "used")
    trntune(*second.split(), "-o", "used")
    trntune(*second.split(), "-o", "fresh")
    assert visible(tmp_path / "used") - {"runs"} == visible(tmp_path / "fresh")


def test_an_earlier_result_stays_if_it_is_an_input_or_was_edited(trntune, tmp_path):
    trntune("compile", "one.hlo", "-o", "out")
    trntune("compile", "out/kernel.py::kernel", "--arg", "f32[128,8]", "-o", "out")
    assert (tmp_path / "out/kernel.py").exists()
    trntune("run", "two.hlo", "--input", "a.npy", "-o", "out")
    np.save(tmp_path / "out/out1.npy", np.arange(3))
    done = trntune("run", "one.hlo", "--input", "a.npy", "-o", "out")
    assert "out1.npy is no result of this command" in done.stderr
    assert list(np.load(tmp_path / "out/out1.npy")) == [0, 1, 2]


@pytest.mark.parametrize(
    "command",
    [
        "tune kernel.py::double --arg f32[128,8]",
        "tune other.py::double --arg f32[128,8]",
        "tune call.hlo --kernel kernel.py::double",
        "compile call.hlo --kernel b=kernel.py::double",
    ],
)
def test_a_kernel_that_cannot_give_way_to_the_result_is_refused(trntune, tmp_path, command):
    call = 'custom-call(a), custom_call_target="AwsNeuronCustomNativeKernel"'
    (tmp_path / "call.hlo").write_text(ONE.replace("add(a, a)", call))
    for name in ("kernel.py", "other.py"):
        (tmp_path / name).write_text(KERNEL)
    assert "kernel.py is yours" in trntune.fails(*command.split(), "-o", ".", status=2)
    assert (tmp_path / "kernel.py").read_text() == KERNEL


def test_a_log_that_is_tuned_in_its_own_folder_is_left_alone(trntune, tmp_path):
    log = tmp_path / "log-neuron-cc.txt"
    log.write_text("neuronx-cc compile one.hlo\n")
    trntune("tune", "--from-log", log.name, "--max-evals", 1, "-o", ".")
    assert log.read_text() == "neuronx-cc compile one.hlo\n"


def test_work_in_the_best_childs_folder_outlives_a_better_child(trntune, tmp_path):
    (tmp_path / "space.json").write_text('{"params": {"X": [9, 8, 7, 6]}, "value": "stdout"}')

    def tune(count):
        flags = f"--space space.json --search exhaustive --max-evals {count} -o out"
        trntune("tune", *flags.split(), "--", "echo", "{X}")

    tune(2)
    tune(3)
    (tmp_path / "out/runs/1/best/notes").write_text("mine")
    tune(4)
    assert visible(tmp_path / "out/runs/1") == {"baseline", "best", "best.kept"}
    assert (tmp_path / "out/runs/1/best.kept/notes").read_text() == "mine"
