"""trntune fit, and the bundles that it writes."""

import gzip
import json

import numpy as np
import pytest
from support.bir_sketch import Sketch

HEADER = "chip\tengine\tinstruction\tdtype\tpartitions\tsize\ttime_ns\tdetail\n"


def matmul_table(chip="trn2"):
    """A chip on which a matmul takes 1000 + 2 N, but for one stalled sample."""
    times = {size: 1000 + 2 * size for size in range(32, 257, 16)} | {112: 9000}
    return HEADER + "".join(
        f"{chip}\ttensor\tMATMUL\tbf16\t128\t{size}\t{ns}\t\n" for size, ns in times.items()
    )


def write_program(path, columns, count=1, dtype="bfloat16"):
    """`count` matmuls, and no other work."""
    sketch = Sketch("trn2")
    for _ in range(count):
        sketch.matmul(columns, dtype)
    return sketch.save(path.parent, path.name)


@pytest.fixture
def bundle(trntune, tmp_path):
    (tmp_path / "times.tsv").write_text(matmul_table())
    trntune("fit", "times.tsv", "-o", "bundle")
    return tmp_path / "bundle"


def latency(trntune, program, *flags):
    return trntune.json("sim", program, *flags)["latency_ns"]


def test_a_bundle_replaces_the_formula_despite_an_outlier(trntune, bundle, tmp_path):
    program = write_program(tmp_path / "p.json", 200)
    learned = latency(trntune, program, "--model", "vendor", "--ml-model-directory", bundle)
    assert learned == pytest.approx(1400, abs=1)
    edit_manifest(constants={"launch_ns": 5000, "tensor_ramp_ns": 0})(bundle)
    learned = latency(trntune, program, "--ml-model-directory", bundle)
    assert learned == pytest.approx(5000 + 1400, abs=2)
    assert np.load(bundle / "latency_models_8_Matmult.npy").shape == (1, 9)


@pytest.mark.parametrize(
    ("columns", "dtype", "logged"),
    [(2000, "bfloat16", "1 far outside"), (200, "float32", "1 that the bundle has no model")],
)
def test_what_was_not_trained_on_falls_back(trntune, bundle, tmp_path, columns, dtype, logged):
    program = write_program(tmp_path / "p.json", columns, dtype=dtype)
    assert latency(trntune, program, "--ml-model-directory", bundle) == latency(trntune, program)
    assert logged in trntune("sim", program, "--ml-model-directory", bundle, "--verbose").stderr


def test_verbose_logs_where_bundle_and_formula_differ(trntune, bundle, tmp_path):
    flags = ["sim", write_program(tmp_path / "p.json", 200), "--ml-model-directory", bundle]
    assert "differ most at Matmult i" in trntune(*flags, "--verbose").stderr
    assert "differ" not in trntune(*flags).stderr


def test_activations_teach_the_scalar_engines_copies_too(trntune, tmp_path):
    rows = [f"trn2\tscalar\tACTIVATE\tbf16\t128\t{n}\t{5 * n}\t\n" for n in (256, 512, 1024)]
    (tmp_path / "times.tsv").write_text(HEADER + "".join(rows))
    trntune("fit", "times.tsv", "-o", "bundle")
    sketch = Sketch("trn2")
    sketch.add("TensorCopy", "Activation", [sketch.tensor("SB", 600)], [sketch.tensor("SB", 600)])
    flags = ["--model", "vendor", "--ml-model-directory", "bundle"]
    assert latency(trntune, sketch.save(tmp_path), *flags) == pytest.approx(3000, abs=1)


@pytest.mark.parametrize(("ns_per_byte", "is_slower"), [(0.01, False), (2, True)])
def test_packets_can_slow_a_dma_but_not_excuse_short_runs(
    trntune, tmp_path, ns_per_byte, is_slower
):
    rows = [f"trn2\tdma\tpacket\t\t\t{n}\t{n * ns_per_byte}\t\n" for n in (1000, 2000, 4000)]
    (tmp_path / "times.tsv").write_text(HEADER + "".join(rows))
    trntune("fit", "times.tsv", "-o", "bundle")
    sketch = Sketch("trn2")
    sketch.dma(128)
    program = sketch.save(tmp_path)
    added = latency(trntune, program, "--ml-model-directory", "bundle") - latency(trntune, program)
    assert added > 3000 if is_slower else added == 0


def test_a_row_that_cannot_be_used_is_warned_of(trntune, tmp_path):
    (tmp_path / "times.tsv").write_text(matmul_table() + "trn2\ttensor\tMATMULL\tbf16\t\t8\t9\t\n")
    assert "times.tsv:17: skipped 'MATMULL'" in trntune("fit", "times.tsv", "-o", "bundle").stderr


def test_the_scheduler_uses_the_bundle(trntune, root, tmp_path):
    """With copies on the scalar engine made dear, they all go to the vector engine."""
    rows = [f"trn2\tscalar\tACTIVATE\tfp32->bf16\t128\t{n}\t{1000 * n}\tPSUM\n" for n in (256, 512)]
    (tmp_path / "times.tsv").write_text(HEADER + "".join(rows))
    trntune("fit", "times.tsv", "-o", "bundle")
    kernel = [f"{root}/examples/kernels/matmul.py::matmul"] + ["--arg", "bf16[1024,1024]"] * 2

    def uses_scalar_engine(*flags):
        engines = trntune.json("sim", *kernel, *flags)["engines"]
        return engines.get("Activation", {}).get("busy_ns", 0) > 0

    assert uses_scalar_engine()
    assert not uses_scalar_engine("--ml-model-directory", "bundle")


def edit_manifest(**changes):
    def edit(bundle):
        path = bundle / "bundle.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


def edit_array(change):
    def edit(bundle):
        path = bundle / "latency_models_8_Matmult.npy"
        path.write_bytes(change(path.read_bytes()))

    return edit


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (edit_manifest(version=2), "needs a newer trntune"),
        (edit_manifest(target="trn1"), "fitted for trn1, not trn2"),
        (edit_manifest(constants={"launch_ns": -1}), "launch_ns is -1"),
        (edit_manifest(constants={"lunch_ns": 1}), "no constant 'lunch_ns'"),
        (edit_manifest(models=None), "damaged"),
        (edit_array(lambda data: data[:-8]), "damaged"),
        (edit_array(lambda data: data[:-3] + b"\1" + data[-2:]), "checksum"),
        (lambda bundle: (bundle / "latency_models_8_Matmult.npy").unlink(), "damaged"),
        (lambda bundle: (bundle / "bundle.json").unlink(), "holds no bundle.json"),
    ],
)
def test_a_bad_bundle_is_refused(trntune, bundle, tmp_path, damage, message):
    damage(bundle)
    program = write_program(tmp_path / "p.json", 200)
    assert message in trntune.fails("sim", program, "--ml-model-directory", bundle)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\t", ",").encode(),
        lambda text: ("Timings\n\n" + text.upper()).replace("\t", ";").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_tables_as_people_save_them_train_alike(trntune, bundle, tmp_path, save):
    (tmp_path / "saved").write_bytes(save(matmul_table()))
    trntune("fit", "saved", "-o", "other")
    assert (tmp_path / "other/bundle.json").read_text() == (bundle / "bundle.json").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "no column 'instruction'"),
        (HEADER + "trn2\ttensor\tMATMUL\tbf16\t128\tmany\t5\t\n", "bad:2: size must be"),
        (HEADER + "trn9\ttensor\tMATMUL\tbf16\t128\t1\t5\t\n", "unknown chip 'trn9'"),
        (HEADER + "trn2\tsync\tDRAIN\t\t\t\t5\t\n", "no timing of a known instruction"),
        ('{"instruction": [{"opcode": ', "premature EOF"),
        ("instruction,dtype,size,time_ns\nMATMUL,bf16,512,1,440\n", "bad:2: 5 columns, but"),
        ('{"instruction": [{"opcode": "ACT_TABLE_LOAD", "duration": 1e300}]}', "no timing of"),
        ('{"instruction": [{"opcode": "ACT_TABLE_LOAD", "duration": "3 us"}]}', "no timing of"),
        ('{"other": 1}', "neither a neuron-explorer trace"),
        ('{"format": "trntune-measurements", "version": 9, "measurements": []}', "newer trntune"),
    ],
)
def test_bad_samples_name_their_cause(trntune, tmp_path, text, message):
    (tmp_path / "bad").write_text(text)
    assert message in trntune.fails("fit", "bad", "-o", "bundle")
    assert not (tmp_path / "bundle").exists()


def test_the_target_picks_among_chips(trntune, tmp_path):
    (tmp_path / "times.tsv").write_text(matmul_table() + matmul_table("inf2")[len(HEADER) :])
    report = trntune.json("fit", "times.tsv", "-o", "bundle", "--target", "trn1")
    assert (report["target"], report["other_chips"]) == ("trn1", 15)
    assert "no timing from trn3" in trntune.fails("fit", "times.tsv", "-o", "b", "--target", "trn3")


def test_a_folder_of_profiles_trains_a_bundle(trntune, tmp_path):
    (tmp_path / "traces").mkdir()
    for size in range(64, 513, 64):
        operands = f"src=fp16@0x2fb50[1,0,0][{size},1,1] dst=0x2000800[1,0,0][{size},1,1] 128*128"
        profile = {
            "instruction": [
                {"opcode": "MATMUL", "operands": operands, "duration": 500 + size},
                {"opcode": "ACT_TABLE_LOAD", "operands": "table_sel=0", "duration": 900},
                {"opcode": "DRAIN", "operands": " ", "duration": 7},
            ],
            "dma": [{"transfer_size": 8 * size, "duration": size, "aggregated": "no"}],
            "summary": [{"instance_type": "trn2u.48xlarge" if size > 64 else "trn2.48xlarge"}],
            "summary_groups": [{"instance_type": "system"}],
        }
        (tmp_path / f"traces/{size}.json").write_text(json.dumps(profile))
    report = trntune.json("fit", "traces", "-o", "bundle")
    assert (report["instructions"]["samples"], report["instructions"]["skipped"]) == (24, 8)
    assert report["constants"]["activation_table_ns"]["to"] == 900
    assert "no timing from trn1" in trntune.fails("fit", "traces", "-o", "b", "--target", "trn1")
    program = write_program(tmp_path / "p.json", 200)
    flags = ["--model", "vendor", "--ml-model-directory", "bundle"]
    assert latency(trntune, program, *flags) == pytest.approx(700, abs=1)


def test_whole_kernels_calibrate_the_constants(trntune, tmp_path):
    truth = {"launch_ns": 17000, "tensor_sustained_share": 0.9}
    (tmp_path / "chip").mkdir()
    manifest = {"format": "trntune-bundle", "version": 1, "target": "trn2", "models": []}
    (tmp_path / "chip/bundle.json").write_text(json.dumps(manifest | {"constants": truth}))
    (tmp_path / "run").mkdir()
    measurements = []
    for count in (1, 3, 10, 30, 100, 200, 400, 800, 1200, 2000):
        program = write_program(tmp_path / f"run/{count}.json", 512, count)
        measured = latency(trntune, program, "--ml-model-directory", "chip")
        measurements.append({"program": program.name, "target": "trn2", "latency_ns": measured})
    header = {"format": "trntune-measurements", "version": 1}
    (tmp_path / "run/measurements.json").write_text(
        json.dumps(header | {"measurements": measurements})
    )

    report = trntune.json("fit", "run", "-o", "bundle")
    errors = report["kernels"]["median_error_percent"]
    assert errors["before"] > 8
    assert errors["held_out"] < 3
    for name, value in truth.items():
        assert report["constants"][name]["to"] == pytest.approx(value, rel=0.04)
    assert "dma_start_ns" not in report["constants"]
    assert latency(trntune, program, "--ml-model-directory", "bundle") == pytest.approx(
        measured, rel=0.03
    )


def test_the_published_timings_train_a_better_model(trntune, shared):
    report = trntune.json("fit", shared / "data/measured/instructions.tsv", "-o", "bundle")
    assert report["target"] == "inf2"
    for row in report["instructions"]["held_out"]:
        errors = row["median_error_percent"]
        assert errors["bundle"] <= errors["silicon"], row["opcode"]
        assert errors["bundle"] < errors["vendor"], row["opcode"]


def test_the_formula_stays_where_the_learned_cost_is_worse(trntune, tmp_path):
    """These lie a tenth above and below the formula, so a line through one misses the other."""
    rows = "trn1,packet,8192,530\ntrn1,packet,12288,655\n"
    (tmp_path / "s.csv").write_text("chip,instruction,size,time_ns\n" + rows)
    said = trntune("fit", "s.csv", "-o", "b").stdout
    assert "keep the formula" in said and "Use it" not in said
    assert json.loads((tmp_path / "b/bundle.json").read_text())["models"] == []
