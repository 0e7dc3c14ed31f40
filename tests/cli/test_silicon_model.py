"""The silicon model's rules that span instructions, and how sure it says that it is."""

import json

import pytest
from support.bir_sketch import Sketch, simulate

MATMUL_NS = 512 / 2.4


def predict(trntune, sketch, *flags):
    return simulate(trntune, sketch, *flags, model="silicon")


def set_constants(folder, target, **constants):
    """Returns the flags that use them."""
    bundle = {"format": "trntune-bundle", "version": 1, "target": target, "models": []}
    (folder / "bundle.json").write_text(json.dumps(bundle | {"constants": constants}))
    return "--ml-model-directory", folder


def bursts(pause_elements):
    """Two bursts of matmuls, and between them a copy of about a nanosecond an element."""
    sketch, after = Sketch("trn2"), []
    for _ in range(2):
        names = [sketch.matmul(after=after) for _ in range(30)]
        after = [sketch.copy("Activation", pause_elements, after=names[-1:])]
    return sketch


@pytest.mark.parametrize(("pause_elements", "ramps"), [(100, 1), (8000, 2)])
def test_the_tensor_engine_ramps_up_again_after_a_long_pause(
    trntune, tmp_path, pause_elements, ramps
):
    sketch = bursts(pause_elements)
    flags = set_constants(tmp_path, "trn2", tensor_ramp_ns=0)
    added = predict(trntune, sketch)[0]["latency_ns"]
    added -= predict(trntune, sketch, *flags)[0]["latency_ns"]
    assert added == pytest.approx(ramps * 1500, abs=2)


def test_descriptors_from_gpsimd_do_not_hold_up_the_vector_engine(trntune):
    sketch = Sketch("trn1")
    loads = [sketch.dma(8, dge_type="SWDGE") for _ in range(2)]
    copy = sketch.copy("DVE")
    _, events = predict(trntune, sketch)
    assert events[loads[1]][0] - events[loads[0]][0] == 650
    assert events[copy][0] < events[loads[0]][0]


def test_the_range_holds_the_prediction_and_stops_at_the_roofline(trntune):
    sketch = Sketch("trn2")
    for _ in range(2000):
        sketch.matmul()
    result, _ = predict(trntune, sketch)
    low, high = result["range_ns"]
    assert low == result["roofline_ns"] == pytest.approx(2000 * MATMUL_NS, abs=1)
    assert low < result["latency_ns"] < high
    assert result["warnings"] == []


def widths_and_warnings(trntune, target, fill):
    sketch = Sketch(target)
    fill(sketch)
    result, _ = predict(trntune, sketch)
    return result["range_ns"][1] / result["range_ns"][0], " ".join(result["warnings"])


def add_on_gpsimd(sketch):
    tiles = [sketch.tensor("SB", 8000, "float32") for _ in range(3)]
    sketch.add("TensorTensor", "Pool", tiles[:1], tiles[1:], op="add")


@pytest.mark.parametrize(
    ("target", "fill", "warning", "is_wider"),
    [
        ("trn3", Sketch.matmul, "trn3", False),
        ("trn1", Sketch.collective, "collectives is a guess", True),
        ("trn2", add_on_gpsimd, "instructions whose cost is a guess", True),
    ],
)
def test_a_prediction_that_rests_on_little_says_so(trntune, target, fill, warning, is_wider):
    usual, _ = widths_and_warnings(trntune, "trn2", Sketch.matmul)
    width, warnings = widths_and_warnings(trntune, target, fill)
    assert warning in warnings
    assert (width > 1.2 * usual) == is_wider


def stream_ns(trntune, target, groups, elements=512):
    sketch = Sketch(target)
    sketch.collective(elements)
    sketch.instructions[-1]["replica_groups"] = groups
    result, _ = predict(trntune, sketch)
    return result["latency_ns"] - result["critical_path"]["launch"], result["guessed_ns"]


def test_a_collective_goes_by_how_far_apart_its_ranks_lie(trntune):
    near, far, many = (
        stream_ns(trntune, "trn2", [list(ranks)], 1 << 13)
        for ranks in (range(4), range(0, 16, 4), range(16))
    )
    assert near == (pytest.approx(27190, rel=0.15), 0)  # published, for these 2 MiB
    assert far == many == (pytest.approx(67160, rel=0.15), 0)


def test_a_collective_beyond_the_timed_ranks_is_a_guess_and_no_faster(trntune):
    timed, beyond = (stream_ns(trntune, "trn2", [list(range(n))]) for n in (64, 512))
    assert beyond[0] == beyond[1] >= timed[0]


def test_ordered_transfers_are_issued_in_order_and_overlap(trntune):
    sketch = Sketch("trn3")
    first = sketch.dma(dge_type="None")
    second = sketch.dma(dge_type="None", after=[[first, "Ordered"]])
    _, events = predict(trntune, sketch)
    assert 0 < events[second][0] - events[first][0] < events[first][1] / 2


@pytest.mark.parametrize(("second_row", "speedup"), [(0, 1), (64, 2)])
def test_matmuls_in_different_parts_of_the_array_run_together(trntune, second_row, speedup):
    sketch = Sketch("trn2")
    for i in range(1000):
        sketch.matmul(bank=i % 2, tile_size=[64, 128], tile_position=[i % 2 * second_row, 0])
    result, _ = predict(trntune, sketch)
    running_ns = result["latency_ns"] - result["critical_path"]["launch"]
    assert running_ns == pytest.approx(1000 * MATMUL_NS / speedup, rel=0.05)


def test_the_profiler_is_no_part_of_a_prediction(trntune, tmp_path):
    sketch = Sketch("trn2")
    sketch.matmul()
    usual, _ = predict(trntune, sketch)
    dear, _ = predict(trntune, sketch, *set_constants(tmp_path, "trn2", profiler_ns=20000))
    assert (dear["latency_ns"], dear["profiler_ns"]) == (usual["latency_ns"], 20000)
