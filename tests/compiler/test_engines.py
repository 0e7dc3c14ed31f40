"""Forms that fill the partitions or spare the vector engine. `check` holds each to its graph."""

import numpy as np
import pytest
from compiler.attention import OTHER_MASKS, attention, splat
from compiler.designs import kernel_text
from graphs.commands import THOROUGH, Case
from graphs.small_graphs import hlo

NHWC, NCHW = "b01f_01io->b01f", "bf01_oi01->bf01"

# input, weights, result, window, labels, groups
GROUPED = {
    "a band, with images stacked": (
        "4,40,44,40", "7,7,1,40", "4,40,44,40", "size=7x7 pad=3_3x3_3", NHWC, 40,
    ),
    "a band with a stride": (
        "2,24,150,140", "24,1,9,3", "2,24,75,138", "size=9x3 stride=2x1 pad=4_4x0_0", NCHW, 24,
    ),
    "merged depthwise": (
        "2,30,30,160", "3,3,1,160", "2,30,30,160", "size=3x3 pad=1_1x1_1", NHWC, 160,
    ),
    "merged groups": (
        "2,64,34,34", "128,4,3,3", "2,128,34,34", "size=3x3 pad=1_1x1_1", NCHW, 16,
    ),
}  # fmt: skip


def checked(trntune, text, designs=1, options=()):
    """The prediction for the graph, whose baseline and random designs have no problems."""
    (trntune.folder / "graph").write_text(text)
    trntune("check", "graph", *options)
    case = Case(trntune.folder / "graph", [], [], 0)
    for flags in case.random_designs(trntune, "trn2", designs * max(THOROUGH, 1)):
        trntune("check", "graph", *flags, *options)
    return trntune.json("sim", "graph", *options)


def busy_ns(predicted, engine):
    return predicted["engines"][engine]["busy_ns"]


def grouped(name):
    image, weights, result, window, labels, groups = GROUPED[name]
    return hlo(
        f"x: bf16[{image}] w: bf16[{weights}]",
        f"y = bf16[{result}] convolution(x, w), window={{{window}}}, dim_labels={labels}, "
        f"feature_group_count={groups}",
    )


def test_a_nan_stays_within_its_window_and_its_group(trntune, tmp_path):
    (tmp_path / "graph").write_text(grouped("merged depthwise"))
    image = np.ones((2, 30, 30, 160), "f4")
    image[0, 9, 9, 5] = np.nan
    np.save(tmp_path / "x.npy", image)
    np.save(tmp_path / "w.npy", np.ones((3, 3, 1, 160), "f4"))
    trntune("run", "graph", "--input", "x.npy", "--input", "w.npy", "-o", "out")
    result = (np.load(tmp_path / "out/out0.npy").astype("u4") << 16).view("f4")
    assert np.isnan(result).sum() == np.isnan(result[0, 8:11, 8:11, 5]).sum() == 9


@pytest.mark.parametrize("name", GROUPED)
def test_finite_grouped_convolutions_run_on_the_tensor_engine(trntune, name):
    predicted = checked(trntune, grouped(name), options=["--finite-math"])
    assert busy_ns(predicted, "DVE") < 1.5 * busy_ns(predicted, "PE")
    assert predicted["latency_ns"] < 80_000


@pytest.mark.parametrize("length", [128 * 1187, 100_003])
def test_an_argmax_uses_every_partition(trntune, length):
    text = hlo(
        f"x: f32[1,{length}]",
        'y = u32[1] custom-call(x), custom_call_target="AwsNeuronArgMax", backend_config="1"',
    )
    assert busy_ns(checked(trntune, text, 2), "DVE") < length / 10


def test_arrays_that_are_summed_whole_each_use_every_partition(trntune):
    shapes = "1001,768", "48,64,96", "100003"
    lines = []
    for n, shape in enumerate(shapes):
        dims = ",".join(map(str, range(shape.count(",") + 1)))
        lines += [
            f"square{n} = f32[{shape}] multiply(x{n}, x{n})",
            f"sum{n} = f32[] reduce(square{n}, zero), dimensions={{{dims}}}, to_apply=add",
        ]
    parameters = " ".join(f"x{n}: f32[{shape}]" for n, shape in enumerate(shapes))
    text = hlo(parameters, *lines, "two = f32[] add(sum0, sum1)", "all = f32[] add(two, sum2)")
    assert busy_ns(checked(trntune, text), "DVE") < 30_000


def test_padded_keys_may_hold_anything(trntune, tmp_path):
    case = Case.of_text(tmp_path, attention(OTHER_MASKS["padding"], 2, 300, 24, "f32"))
    keys, keep = np.load(case.inputs[1]), np.load(case.inputs[3]).astype(bool)
    keys[0, ~keep], keys[1, ~keep] = np.nan, np.inf
    np.save(case.inputs[1], keys)
    case.check(trntune)


def test_silu_s_derivative_is_one_activation(trntune):
    lines = [
        *splat("one", "f32", 1),
        "gate = f32[S] logistic(x)",
        "rest = f32[S] subtract(one, gate)",
        "slope = f32[S] multiply(gate, rest)",
        "direct = f32[S] multiply(g, gate)",
        "scaled = f32[S] multiply(x, g)",
        "gated = f32[S] multiply(scaled, slope)",
    ]
    for last, is_derivative in ("add(direct, gated)", True), ("add(direct, scaled)", False):
        text = hlo("x: f32[S] g: f32[S]", *lines, f"y = f32[S] {last}")
        checked(trntune, text.replace("[S]", "[130,70]"))
        assert ("nl.silu_dx" in kernel_text(trntune, "graph")) == is_derivative


def test_a_batch_norm_and_its_relu_are_one_activation(trntune):
    lines = [f"{x}s = f32[S] broadcast({x}), dimensions={{0}}" for x in ("mean", "scale", "bias")]
    text = hlo(
        "x: bf16[S] mean: f32[128] scale: f32[128] bias: f32[128]",
        *lines,
        *splat("least", "bf16", 0),
        "wide = f32[S] convert(x)",
        "centred = f32[S] subtract(wide, means)",
        "scaled = f32[S] multiply(centred, scales)",
        "moved = f32[S] add(scaled, biass)",
        "narrow = bf16[S] convert(moved)",
        "y = bf16[S] maximum(narrow, least)",
    )
    assert busy_ns(checked(trntune, text.replace("[S]", "[128,4096]")), "DVE") < 1000
