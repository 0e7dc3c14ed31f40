"""`sim` and `tune` take a list of shapes, and give a table."""

import pytest
from conftest import ROOT

MATMUL = [f"{ROOT}/examples/kernels/matmul.py::matmul", "--arg=bf16[K,M]", "--arg=bf16[K,512]"]


def test_sim_gives_each_shape_its_own_prediction(trntune, tmp_path):
    (tmp_path / "shapes.csv").write_bytes(b"\xef\xbb\xbfK;M;T\r\n128;256;2\r\n\r\n256;128;2\r\n")
    flags = [*MATMUL, "--param=TILES_M=T", "--shapes=shapes.csv", "--shape=M=128,K=128,T=1"]
    first, failed, last = trntune.json("sim", *flags, status=1)["shapes"]
    sizes = ("--arg=bf16[128,256]", "--arg=bf16[128,512]", "--param=TILES_M=2")
    assert first == {
        "shape": {"K": 128, "M": 256, "T": 2},
        "result": trntune.json("sim", MATMUL[0], *sizes),
    }
    assert "blocks must divide" in failed["error"]["message"]
    assert last["result"]["latency_ns"] < first["result"]["latency_ns"]

    head, *rows = trntune("sim", *flags, status=1).stdout.splitlines()
    assert head.split()[:4] == ["K", "M", "T", "predicted"]
    assert rows[1].split()[:4] == ["256", "128", "2", "failed:"]
    assert rows[2].split()[:4] == ["128", "128", "1", f"{last['result']['latency_ns'] / 1000:#.4g}"]


def test_tune_finds_each_shapes_best_parameters(trntune, tmp_path):
    shapes = ("--shape=K=512,M=128", "--shape=K=512,M=512")
    done = trntune("tune", *MATMUL, *shapes, "--param=TILES_M=1,4", "--jobs=1", "-o", "out")
    assert [row.split()[-1] for row in done.stdout.splitlines()[1:3]] == ["TILES_M=1", "TILES_M=4"]
    assert (tmp_path / "out/K512_M512/autotune_result_design.json").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--shape=128,128", "takes sizes by name"),
        ("--shape=K=1,M=1.5", "M must be a whole number"),
        ("--shape=K=1,M=1,N=1", "no --arg or --param uses the size N"),
        ("--shape=K=1,M=1 --shape=K=1", "shape 2 must name"),
        ("--shape=K=1,M=1 --report=r.html", "--report is for one shape"),
    ],
)
def test_a_bad_list_is_refused(trntune, flags, message):
    assert message in trntune.fails("sim", *MATMUL, *flags.split(), status=2)
