"""Tuning a kernel over its parameters."""

import numpy as np
import pytest

DESIGN = "out/autotune_result_design.json"

KERNEL = """
import neuronxcc.nki as nki
import neuronxcc.nki.language as nl
from sizes import LIMIT

@nki.jit
def double(x, TILE=64, SHAPE=(1, 1), CHEAT=False):
    assert TILE <= LIMIT, "the tile is too wide"
    out = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    for i in nl.affine_range(x.shape[1] // TILE):
        tile = nl.load(x[:, i * TILE : (i + 1) * TILE])
        nl.store(out[:, i * TILE : (i + 1) * TILE], tile if CHEAT else nl.multiply(tile, 2.0))
    return out
"""
CALL = ["k.py::double", "--arg", "f32[128,1024]"]


@pytest.fixture
def kernel(trntune):
    (trntune.folder / "k.py").write_text(KERNEL)
    (trntune.folder / "sizes.py").write_text("LIMIT = 512\n")
    return CALL


def test_a_kernel_is_tuned_over_its_parameters(trntune, kernel):
    lists = ["--param", "TILE=64,512,1024", "--param", "SHAPE=(1, 2)"]
    result = trntune.json("tune", *kernel, *lists, "-o", "out")
    assert (result["params"], result["failed"]) == ({"TILE": 512, "SHAPE": "(1, 2)"}, 1)
    assert "the tile is too wide" in result["failures"][0]["cause"]
    assert trntune.json("sim", *kernel, "--design", DESIGN)["latency_ns"] == result["best"]
    other_shape = [*kernel[:-1], "f32[128,2048]"]
    assert "another input" in trntune.fails("sim", *other_shape, "--design", DESIGN)


def test_a_faster_kernel_with_wrong_values_is_not_kept(trntune, kernel):
    np.save(trntune.folder / "x.npy", np.linspace(1, 2, 128 * 1024, dtype="f4").reshape(128, -1))
    lists = ["--param", "TILE=256", "--param", "CHEAT=False,True"]
    result = trntune.json("tune", *kernel, *lists, "--input", "x.npy", "-o", "out")
    assert (result["kept"], result["history"][1]) == ("baseline", None)
    assert result["failures"][0]["cause"].startswith("wrong values")


def test_a_choice_that_leaves_a_result_unfilled_fails(trntune, kernel):
    result = trntune.json("tune", *kernel, "--param", "TILE=256,400", "-o", "out")
    assert (result["kept"], result["history"][1]) == ("baseline", None)
    assert "k.py:" in result["failures"][0]["cause"]
    assert "of the result 'out'" in trntune("sim", *kernel, "--param", "TILE=400").stdout


def test_a_baseline_that_fails_is_named(trntune, kernel):
    message = trntune.fails("tune", *kernel, "--param", "TILE=1024,64", "-o", "out")
    assert "the baseline" in message and "k.py:8" in message


def test_a_parameter_that_the_design_overrides_is_warned_of(trntune, kernel):
    assert "not used" not in trntune("tune", *kernel, "--param", "TILE=64,512", "-o", "out").stderr
    call = ["sim", *kernel, "--design", DESIGN, "--param"]
    assert "TILE=128 is not used: the design has TILE=512" in trntune(*call, "TILE=128").stderr
    assert not trntune(*call, "TILE=512").stderr


def test_a_change_in_an_import_is_noticed_though_the_baseline_stays(trntune, kernel):
    arguments = ["tune", *kernel, "--param", "TILE=64,1024", "-o", "out"]
    assert trntune.json(*arguments)["failed"] == 1
    assert "new run" not in trntune(*arguments).stderr
    (trntune.folder / "sizes.py").write_text("LIMIT = 1024\n")
    assert trntune.json(*arguments)["failed"] == 0


def test_the_log_of_a_kernels_compile_points_to_its_parameters(trntune, kernel):
    trntune("compile", *kernel, "-o", "first")
    message = trntune.fails("tune", "--from-log", "first/log-neuron-cc.txt", "-o", "out")
    assert "k.py::double is a kernel" in message
