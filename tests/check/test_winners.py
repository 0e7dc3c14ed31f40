"""A design that is fast because it is wrong does not win."""

import numpy as np
import pytest
import trntune as api
from check.subjects import SOURCE, arguments, call

KERNELS = """
import nki
import nki.isa as nisa
import nki.language as nl

@nki.jit
def into(x, out, WIDTH=32, FUNCTION="exp", bias=0.0, QUICK=False):
    for j in range(x.shape[1] // WIDTH):
        tile = nl.ndarray((128, WIDTH), dtype=x.dtype, buffer=nl.sbuf)
        nisa.dma_copy(dst=tile, src=x[:, nl.ds(j * WIDTH, WIDTH)])
        if not QUICK:
            result = nl.ndarray((128, WIDTH), dtype=x.dtype, buffer=nl.sbuf)
            nisa.activation(dst=result, op=getattr(nl, FUNCTION), data=tile, bias=bias)
            tile = result
        nisa.dma_copy(dst=out[:, nl.ds(j * WIDTH, WIDTH)], src=tile)

@nki.jit
def softmax(x, SHIFTS=True, PASSES=2):
    y, scores = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm), nl.load(x)
    for _ in range(PASSES * SHIFTS):
        scores = nl.subtract(scores, nl.max(scores, axis=1, keepdims=True))
    powers = nl.exp(scores)
    nl.store(y, nl.multiply(powers, nl.reciprocal(nl.sum(powers, axis=1, keepdims=True))))
    return y
"""
INTO = ["into.py::into", "--arg=f32[128,480]", "--arg=f32[128,480]"]


@pytest.fixture
def tune(trntune):
    (trntune.folder / "k.py").write_text(SOURCE)
    (trntune.folder / "into.py").write_text(KERNELS)
    return lambda *words: trntune.json("tune", *words, "-o", "out")


def causes(result):
    return " ".join(failure["cause"] for failure in result["failures"])


def test_a_sum_that_drops_one_tile_in_a_hundred_loses(tune, trntune):
    for name, columns in ("a", 32), ("b", 64):
        np.save(trntune.folder / name, np.random.default_rng(0).random((3200, columns), "f4"))
    shapes = ["k.py::product", "--arg=bf16[3200,32]", "--arg=bf16[3200,64]", "--param=STEP=32"]
    result = tune(*shapes, "--param=GROUP=1,2,33", "--input=a.npy", "--input=b.npy")
    assert result["failed"] == 1 and result["params"]["GROUP"] != 33
    assert "it drops work: it uses 202752 bytes of tensor argument 1" in causes(result)


def test_a_design_that_fills_less_of_an_argument_loses(tune):
    result = tune(*INTO, "--param=WIDTH=32,96,256,512")
    assert (result["params"], result["failed"]) == ({"WIDTH": 96}, 2)
    assert result["checked"] == "against the baseline, on generated inputs (normal)"


def test_the_best_right_design_wins_behind_wrong_ones(tune):
    result = tune(*INTO, "--param=WIDTH=32,160,480", "--param=QUICK=False,True")
    assert result["params"]["QUICK"] == "False" and result["params"]["WIDTH"] != 32
    assert "wrong values: into.py:" in causes(result)


def test_a_design_that_overflows_where_the_baseline_does_not_loses(tune):
    words = ["into.py::softmax", "--arg=f32[128,256]", "--param=PASSES=2,1"]
    result = tune(*words, "--param=SHIFTS=1,0")
    assert result["params"] == {"PASSES": 1, "SHIFTS": 1}
    assert "on large inputs, which the baseline can take" in causes(result)
    assert tune(*words, "--param=SHIFTS=0,1")["failed"] == 0


def test_results_may_differ_only_if_that_is_asked_for(tune):
    words = [*INTO, "--param=QUICK=False,True"]
    assert tune(*words)["kept"] == "baseline"
    result = tune(*words, "--allow-different-results")
    assert result["params"] == {"QUICK": "True"} and "may differ" in result["checked"]


def test_another_order_of_summing_passes(tune):
    result = tune(*call("product", "bf16"), "--param=STEP=32,128", "--param=NARROW=True,False")
    assert (result["params"]["STEP"], result["failed"]) == (128, 0)


def test_a_baseline_that_needs_special_inputs_asks_for_them(tune, trntune):
    words = [*INTO, "--param=WIDTH=32,96", "--param=FUNCTION=log", "--param=bias=-5.0"]
    assert "--input" in trntune.fails("tune", *words, "-o", "out")
    assert not (trntune.folder / "out").exists()
    np.save(trntune.folder / "x.npy", np.random.default_rng(0).uniform(6, 9, (128, 480)))
    result = tune(*words, "--input=x.npy", "--input=x.npy")
    assert result["params"]["WIDTH"] == 96 and "the given inputs" in result["checked"]


def test_a_graphs_winner_is_held_to_the_graph(tune, root):
    result = tune(root / "examples/mlp.hlo.txt", "--max-evals=4")
    assert result["checked"].startswith("against the graph, on generated inputs")


@pytest.mark.unsanitized
def test_autotune_checks_its_winner(tune, tmp_path, monkeypatch):
    monkeypatch.setenv("TRNTUNE_CACHE", str(tmp_path / "cache"))
    product, into = api.load(f"{tmp_path}/k.py::product"), api.load(f"{tmp_path}/into.py::into")
    best = api.autotune({"GROUP": [1, 2, 5, 16]})(product).best(*arguments("product", "bf16"))
    assert best["GROUP"] <= 2
    shapes, params = ["f32[128,480]"] * 2, {"QUICK": [False, True]}
    assert api.autotune(params)(into).best(*shapes) == {"QUICK": False}
    assert api.autotune(params, allow_different_results=True)(into).best(*shapes) == {"QUICK": True}


SMALL_KERNELS = """import nki, nki.isa as nisa, nki.language as nl
@nki.jit
def row_max(x, FROM_ZERO=False):
    tile = nl.load(x)
    for _ in range(0 if FROM_ZERO else 8):
        nisa.tensor_scalar(tile, tile, nl.maximum, -1e30)
    out = nl.ndarray((128, 1), x.dtype, buffer=nl.shared_hbm)
    nl.store(out, nl.maximum(nl.max(tile, axis=1, keepdims=True), 0.0 if FROM_ZERO else -1e30))
    return out
@nki.jit
def update(cache, new):
    nl.store(cache[:, 0 : new.shape[1]], nl.load(new))
    return cache
"""


def test_a_maximum_that_starts_from_zero_loses(trntune, tmp_path):
    (tmp_path / "k.py").write_text(SMALL_KERNELS)
    flags = "--arg", "f32[128,2048]", "--param", "FROM_ZERO=False,True", "-o", "out"
    result = trntune.json("tune", "k.py::row_max", *flags)
    assert result["kept"] == "baseline" and "wrong values" in result["failures"][0]["cause"]


def test_a_cache_may_get_a_new_entry_but_a_result_must_be_filled(trntune, tmp_path):
    (tmp_path / "k.py").write_text(SMALL_KERNELS)
    command = "check", "k.py::update", "--arg", "f32[128,1024]", "--arg"
    assert trntune.json(*command, "f32[128,64]")["ok"]
    assert "unfilled_output" in trntune(*command, "f32[128,512]", status=1).stdout
