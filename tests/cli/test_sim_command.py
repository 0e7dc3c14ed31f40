"""What `sim` and `diff` print and write."""

import gzip
import json
import subprocess

import pytest
from support.bir_sketch import Sketch, simulate


def source(number, name="relu.py"):
    return {"debug": {"filename": name, "lineno": number}}


def relu_of_product(target="trn2", columns=512):
    """y = relu(x[:, :128].T @ x[:, 128:])"""
    s = Sketch(target)
    pitch = 128 + columns
    x, y = s.tensor("DRAM", pitch, name="x"), s.tensor("DRAM", columns, name="y")
    tile, result = s.tensor("SB", pitch), s.tensor("SB", columns, addr=2 * pitch)
    product = s.tensor("PSUM", columns, "float32")
    moving = tile | {"offset": 128, "ap": [[pitch, 128], [1, columns]]}
    stationary = tile | {"ap": [[pitch, 128], [1, 128]]}
    s.add("Load", "DMA", [tile], [x], name="ld", **source(1))
    s.add("Matmult", "PE", [product], [moving, stationary], ["ld"], name="mm", **source(2))
    s.add("Activation", "Activation", [result], [product], ["mm"], name="act", **source(2))
    s.add("Save", "DMA", [y], [result], ["act"], name="st", **source(3))
    return s


@pytest.mark.parametrize(
    ("target", "costs"), [("trn2", [1745, 380, 569, 1656]), ("trn1", [1902, 325, 487, 1781])]
)
def test_a_chain_takes_the_sum_of_its_costs(trntune, target, costs):
    result, events = simulate(trntune, relu_of_product(target))
    assert [events[name][1] for name in ("ld", "mm", "act", "st")] == costs
    assert (result["target"], result["latency_ns"]) == (target, sum(costs))
    other, _ = simulate(trntune, relu_of_product("trn3"), "--target", target)
    assert other["latency_ns"] == sum(costs)


def test_the_result_says_where_the_time_went(trntune):
    result, _ = simulate(trntune, relu_of_product())
    expected = {
        "model": "vendor",
        "instructions": 4,
        "ideal_latency_ns": 4350,
        "flops": 2 * 128 * 128 * 512,
        "hbm_bytes": 128 * (640 + 512) * 2,
        "roofline_ns": 801,
        "bound": "memory",
        "sbuf_bytes_per_partition": 2304,
        "psum_banks": 1,
        "critical_path": {
            "dma_start": 2600,
            "waiting_for_data": 445,
            "PE": 380,
            "Activation": 569,
            "DMA": 356,
        },
    }
    assert {key: result[key] for key in expected} == expected
    busy = {name: engine["busy_ns"] for name, engine in result["engines"].items()}
    assert busy == {"Pool": 0, "Activation": 569, "PE": 380, "DMA": 3401, "DVE": 0, "SP": 0}
    assert [(line["line"], line["critical_ns"]) for line in result["lines"]] == [
        (1, 1745),
        (3, 1656),
        (2, 949),
    ]
    assert result["lines"][2]["busy_ns"] == {"Activation": 569, "PE": 380}


def stall_on_reuse(s):
    s.dma(after=[[s.matmul(), "Anti"]])


def stall_on_bank(s):
    s.copy("Activation", source="PSUM", after=[s.add("NoOp", "SP")])
    s.matmul()


def stall_on_queue(s):
    for _ in range(5):
        last = s.trigger([s.transfer([(s.tensor("SB"), s.tensor("DRAM"))])], dge_type="SWDGE")
    s.copy("DVE", 16384, after=[last])


@pytest.mark.parametrize(
    ("build", "cause", "ns"),
    [
        (stall_on_reuse, "buffer_reuse", 380),
        (stall_on_bank, "psum_bank", 469),
        (stall_on_queue, "full_queue", 356),
    ],
)
def test_a_stall_has_its_own_cause(trntune, build, cause, ns):
    s = Sketch()
    build(s)
    assert simulate(trntune, s)[0]["critical_path"][cause] == ns


def test_tiles_count_while_they_are_live(trntune):
    s = Sketch()
    tiles = [s.tensor("SB", size, addr=100 * size) for size in (100, 200, 400, 50, 10)]
    for target, origin in zip(tiles[1:], tiles, strict=False):
        s.add("TensorCopy", "DVE", [target], [origin])
    assert simulate(trntune, s)[0]["sbuf_bytes_per_partition"] == 2 * (100 + 200 + 400)


def test_live_tiles_at_one_address_count_once(trntune):
    s = Sketch()
    places = [(0, 0), (952, 64), (9000, 0)]
    tiles = [s.tensor("SB", 1024, rows=64, addr=at, base=base) for at, base in places]
    tiles += [s.tensor("SB", 100, allocated=False), s.tensor("PSUM", 1100, bank=3)]
    s.tensor("SB", 4096, allocated=False)  # which nothing uses
    s.add("TensorTensor", "DVE", tiles[:1], tiles[1:])
    result = simulate(trntune, s)[0]
    assert (result["sbuf_bytes_per_partition"], result["psum_banks"]) == (3000 + 2048 + 200, 2)


def test_a_limit_other_than_the_roofline_is_named(trntune):
    s = Sketch()
    s.copy("DVE")
    assert "the launch takes as long" in trntune("sim", s.save(trntune.folder)).stdout
    for _ in range(200):
        s.copy("DVE", 8192)
    text = trntune("sim", s.save(trntune.folder)).stdout
    assert "DVE (vector) sets the pace" in text
    assert "the launch takes" not in text


def test_the_explanation_fits_a_screen(trntune):
    text = trntune("sim", relu_of_product().save(trntune.folder), "--model=vendor").stdout
    lines = text.splitlines()
    assert lines[0].startswith("Predicted  4.350 us on trn2")
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 100
    for part in ["memory-bound", "DMA start", "waiting for data", "relu.py:1"]:
        assert part in text


def test_a_graph_is_explained_by_operator(trntune, root):
    graph = root / "examples/mlp.hlo.txt"
    result = trntune.json("sim", graph)
    assert result["input_kind"] == "graph"
    for key in ("flops", "hbm_bytes"):
        assert sum(operator[key] for operator in result["operators"]) == result[key]
    lines = trntune("sim", graph).stdout.splitlines()
    heading = next(i for i, line in enumerate(lines) if "Operator" in line)
    assert result["operators"][0]["name"] in lines[heading + 1]
    assert len(lines) <= 36
    assert max(map(len, lines)) <= 100


def test_guessed_costs_are_owned_up_to(trntune):
    s = Sketch()
    s.matmul(after=[s.copy("DVE")])
    assert simulate(trntune, s)[0]["guessed_ns"] == 585
    assert "61% of this time is at costs" in trntune("sim", "program.json", "--model=vendor").stdout


def test_an_empty_program_takes_no_time(trntune):
    assert simulate(trntune, Sketch())[0]["latency_ns"] == 0
    assert "0 ns" in trntune("sim", "program.json", "--model=vendor").stdout


def test_names_stay_text(trntune):
    s, hostile = Sketch(), 'a"\\\x1b[2J\n%s.py'
    s.matmul(name=hostile, **source(1, hostile))
    result, events = simulate(trntune, s)
    assert result["lines"][0]["file"] == hostile
    assert hostile in events
    assert "\x1b" not in trntune("sim", "program.json").stdout


def test_the_trace_has_tracks_events_and_arrows(trntune):
    trntune("sim", relu_of_product().save(trntune.folder), "--model=vendor", "--trace=t.json.gz")
    trace = json.loads(gzip.decompress((trntune.folder / "t.json.gz").read_bytes()))
    assert [(r["ph"], r["tid"]) for r in trace[:11]] == [("M", tid) for tid in range(11)]
    assert [trace[tid]["args"]["name"] for tid in (3, 4, 7)] == ["5. PE", "1. DMA", "2.0 CCStream0"]
    events = [r for r in trace if r["ph"] == "X"]
    assert [(r["name"], r["tid"]) for r in events] == [("act", 2), ("mm", 3), ("ld", 4), ("st", 4)]
    matmul = events[1]["args"]
    assert matmul["deps"] == [{"bir_name": "ld", "edge_type": "Flow", "end_time": 1.745}]
    assert matmul["input_shapes"] == "bf16[128,512], bf16[128,128]"
    assert (matmul["bir_id"], matmul["nki_source_location"]) == (1, "relu.py:2")
    arrows = [(r["ph"], r["tid"]) for r in trace if r.get("cat") == "critical path"]
    assert arrows == [("s", 4), ("f", 3), ("s", 3), ("f", 2), ("s", 2), ("f", 4)]


def test_the_trace_has_a_track_for_each_queue(trntune):
    s = Sketch()
    stall_on_queue(s)
    simulate(trntune, s)
    trace = json.loads((trntune.folder / "trace.json").read_text())
    assert "DMA queue 10" in [r["args"]["name"] for r in trace if r["ph"] == "M"]
    assert [r["ts"] for r in trace if r["ph"] == "b"] == [0, 0, 0, 0, 0.356]


def test_an_unwritable_trace_is_an_error(trntune):
    done = trntune("sim", relu_of_product().save(trntune.folder), "--trace=no/t.json", status=1)
    assert "no/t.json" in done.stderr
    assert done.stdout == ""


def test_the_metric_store_has_both_layouts(trntune):
    s = relu_of_product()
    s.begin_function("Sum")
    s.matmul()
    trntune("compile", s.save(trntune.folder), "--model=vendor", "-o", "out")
    store = json.loads((trntune.folder / "out/global_metric_store.json").read_text())
    assert list(store) == sorted(store)
    assert store["metrics"]["nc_latency"] == store["Sum"]["backend"]["PostSchedEstLatency"] == 4730
    assert store["sg0000"]["backend"]["PostSchedEstLatency"] == 4350
    assert store["Sum"]["backend"]["NumPEInstructions"] == 2
    assert store["Average"]["backend"]["NumDMAInstructions"] == 1
    assert (
        "Time-aware simulation time: 4730" in (trntune.folder / "out/log-neuron-cc.txt").read_text()
    )


@pytest.fixture
def pair(trntune):
    small = relu_of_product(columns=256).save(trntune.folder, "small.json")
    return small, relu_of_product().save(trntune.folder, "large.json"), "--model=vendor"


def test_diff_splits_the_change_by_engine_and_cause(trntune, pair):
    diff = trntune.json("diff", *pair)
    assert diff["latency_ns"] == {"before": 3674, "after": 4350, "change": 676}
    assert diff["change_percent"] == pytest.approx(100 * 676 / 3674)
    assert diff["engines"]["PE"] == {"before": 273, "after": 380, "change": 107}
    assert sum(cause["change"] for cause in diff["critical_path"].values()) == 676
    text = trntune("diff", *pair).stdout
    assert "3.674 us to 4.350 us (+18.4%)" in text
    assert "+107 ns" in text


def test_diff_fails_above_a_limit(trntune, pair):
    small, large, model = pair
    trntune("diff", *pair, "--fail-above", "18.5%")
    trntune("diff", large, small, model, "--fail-above", 0)
    trntune("diff", large, large, model, "--fail-above", 0)
    done = trntune("diff", *pair, "--fail-above", 18, "--json", status=1)
    assert "+18.40%" in done.stderr
    assert json.loads(done.stdout)["latency_ns"]["change"] == 676
    assert "percentage" in trntune.fails("diff", *pair, "--fail-above", "lots", status=2)


def test_diff_takes_folders_and_options_for_one_side(trntune, pair):
    _, large, model = pair
    trntune("compile", large, "-o", "out")
    assert trntune.json("diff", "out", large, model)["change_percent"] == 0
    diff = trntune.json("diff", large, model, "--after", "target=trn1")
    assert diff["latency_ns"] == {"before": 4350, "after": 4495, "change": 145}
    assert "second input" in trntune.fails("diff", large, status=2)
    assert "target" in trntune.fails("diff", large, "--after", "targte=trn1", status=2)


def test_diff_compares_two_settings_of_a_kernel(trntune, root):
    kernel = [f"{root}/examples/kernels/matmul.py::matmul", *["--arg=bf16[512,1024]"] * 2]
    times = [
        trntune.json("sim", *kernel, "--param=TILES_N=2", f"--param=TILES_M={tiles}")["latency_ns"]
        for tiles in (1, 4)
    ]
    shared = ["--param=TILES_N=2", "--param=TILES_M=1"]
    latency = trntune.json("diff", *kernel, *shared, "--after=param=TILES_M=4")["latency_ns"]
    assert [latency["before"], latency["after"]] == times
    text = trntune(
        "diff", *kernel, *["--after=arg=bf16[512,2048]"] * 2, "--fail-above=10", status=1
    )
    assert "matmul --arg=bf16[512,2048] --arg=bf16[512,2048] (trn2" in text.stdout


def test_diff_compares_a_design_with_the_baseline(trntune, root):
    graph = root / "examples/mlp.hlo.txt"
    tuned = trntune.json("tune", graph, "-o", "run", "--max-evals=6", "--jobs=1")
    diff = trntune.json("diff", graph, "--design=run/autotune_result_design.json")
    assert diff["latency_ns"]["before"] == tuned["baseline"]
    assert diff["latency_ns"]["after"] == tuned["best"]


def test_the_c_example_builds_a_program_and_lists_its_events(build):
    example = build / "example_build_and_predict"
    if not example.exists():
        pytest.skip("the examples are not built")
    lines = subprocess.run(
        [example], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["Load", "Activation", "Save", "4635"]
    assert lines[1].endswith("from 2012 for 611 ns")
