"""Opens the reports in Chromium. `scripts/setup-browser` installs what that needs."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from conftest import ROOT, Command
from support.bir_sketch import Sketch

HERE = Path(__file__).parent
SUBJECTS = HERE / "subjects.py"
MARKUP = "</script><img src=x><!--"
MATMUL = [f"{ROOT}/examples/kernels/matmul.py::matmul", *["--arg", "bf16[512,1024]"] * 2]
REPORT = ("--report", "report.html")

pytestmark = pytest.mark.skipif(
    not shutil.which("node")
    or not (HERE / "node_modules/playwright-core").is_dir()
    or not any(map(shutil.which, [os.environ.get("CHROMIUM", "chromium"), "chromium-browser"])),
    reason="no Chromium or playwright-core; run scripts/setup-browser",
)

MAKERS = {}


def report(*scenes):
    """Registers a function that writes report.html, and the scenes of scenes.js to play on it."""
    return lambda make: MAKERS.setdefault(make.__name__, (make, scenes))[0]


@report("zoom", "lineAndBack", "keyboard", "doubleClickAndPan", "narrow", "colours")
def kernel(trntune):
    return trntune.json("sim", *MATMUL, "--param=TILES_N=2", *REPORT)


@report("links")
def shared_helper(trntune):
    shapes = ("--arg=f32[128,1024]", "--arg=f32[16,128,64]")
    return trntune.json("sim", f"{SUBJECTS}::shared_helper", *shapes, *REPORT)


@report("ink", "links")
def mostly_idle(trntune):
    return trntune.json("sim", f"{SUBJECTS}::mostly_idle", "--arg=f32[300,2048]", *REPORT)


@report("memory")
def staged(trntune):
    return trntune.json("sim", f"{SUBJECTS}::staged", "--arg=f32[128,8192]", *REPORT)


@report("lineAndBack")
def markup(trntune):
    sketch = Sketch()
    ends = [[sketch.tensor("SB", name=f"{MARKUP}{i}")] for i in range(2)]
    place = {"filename": MARKUP, "lineno": 3, "op_name": MARKUP}
    sketch.add("TensorCopy", "DVE", *ends, name=MARKUP, debug=place)
    sketch.copy("DVE", 16384)  # so that the first can be brought to the middle of the view
    return trntune.json("sim", sketch.save(trntune.folder, "<img src=x>.json"), *REPORT)


@report()
def empty(trntune):
    return trntune.json("sim", Sketch().save(trntune.folder), *REPORT)


@report("lineAndBack", "dots", "narrow")
def tuned_kernel(trntune):
    sizes = ["--arg=f32[128,1024]", "--param=WIDTH=64,256,48,512,80,1024", "--search=exhaustive"]
    return trntune.json("tune", f"{SUBJECTS}::guarded", *sizes, "--jobs=1", "-o", ".")


@report("links", "narrow")
def rewritten(trntune):
    result = trntune.json(
        "tune", f"{SUBJECTS}::staged", "--arg=f32[128,1024]", "--jobs=1", "-o", "."
    )
    trntune("report", ".")
    return result


@report("zoom", "links", "layer", "narrow")
def graph(trntune):
    graph = ROOT / "examples/mlp.hlo.txt"
    result = trntune.json("tune", graph, "--max-evals", 6, "--jobs", 1, "-o", ".")
    (trntune.folder / "report.html").unlink()
    trntune("report", ".")
    return result


@report()
def table(trntune):
    (trntune.folder / "t.csv").write_text(f"{MARKUP},b,time_ms\nx,1,4\n{MARKUP},1,1\nx,2,3\ny,2,\n")
    return trntune.json("tune", "--table", "t.csv", "--search", "exhaustive", "-o", ".")


@report()
def unfinished(trntune):
    table(trntune)
    with closing(sqlite3.connect(trntune.folder / "tuning.sqlite")) as store, store:
        store.execute("UPDATE runs SET summary = NULL")
    trntune("report", ".")


@report()
def measured(trntune):
    """The stand-in for neuron-bench reports the number in a NEFF as its microseconds."""
    build = (
        "echo $((9000 / $(sed -n 's/.*WIDTH\": *\"\\([0-9]*\\).*/\\1/p' launch.json))) >file.neff"
    )
    config = {
        "remote_benchmark_machines": ["local"],
        "neuron_bench_command": [str(ROOT / "tests/cluster/stand_ins/neuron-bench")],
        "neuron_bench_flags": [f"--control={trntune.folder}"],
        "neff_command": ["sh", "-c", build],
    }
    (trntune.folder / "config.json").write_text(json.dumps(config))
    flags = "--arg=f32[128,1024] --param=WIDTH=64,128,256 --confirm-top=2 --config=config.json"
    return trntune.json("tune", f"{SUBJECTS}::guarded", *flags.split(), "--jobs=1", "-o", ".")


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """By name: what one browser saw, with the command's own answer as "result"."""
    results, plan = [], []
    for name, (make, scenes) in MAKERS.items():
        folder = tmp_path_factory.mktemp(name)
        results.append(make(Command(folder)))
        plan.append([str(folder / "report.html"), *scenes])
    command = ["node", HERE / "explore.js", json.dumps(plan)]
    seen = json.loads(subprocess.check_output(command, timeout=600))
    return {name: seen[i] | {"result": results[i]} for i, name in enumerate(MAKERS)}


def microseconds(ns):
    return f"{ns / 1000:.4g} µs"


def line_of(text):
    return next(n for n, line in enumerate(SUBJECTS.read_text().splitlines(), 1) if text in line)


def shows(view, text):
    """Whether both the timeline and a marked row with that text can be seen."""
    return view["lanesInView"] and any(text in row for row in view["rowsInView"])


def test_the_answer_comes_first(reports):
    cards, result = reports["kernel"]["cards"], reports["kernel"]["result"]
    assert list(cards)[:2] == ["answer", "findings"]
    assert {"engines", "path", "roofline", "timeline", "source"} <= set(cards)
    assert microseconds(result["latency_ns"]) in cards["answer"]
    assert "predicted, not measured" in cards["answer"]
    assert result["findings"][0]["message"] in cards["findings"]


def test_problems_stand_above_the_findings_and_lead_to_their_line(reports):
    seen = reports["mostly_idle"]
    assert list(seen["cards"])[:3] == ["answer", "problems", "findings"]
    assert seen["result"]["problems"][0]["message"] in seen["cards"]["problems"]
    assert shows(seen["links"]["problems"][0], "# the only store")


@pytest.mark.parametrize("name", ["kernel", "graph"])
def test_the_timeline_zooms(reports, name):
    whole, by_wheel, by_button, fitted = reports[name]["zoom"]["ranges"]
    assert len({whole, by_wheel, by_button}) == 3
    assert fitted == whole
    assert reports[name]["zoom"]["changesPicture"]


@pytest.mark.parametrize("name", ["kernel", "tuned_kernel"])
def test_a_line_leads_to_its_instructions_and_one_of_those_brings_it_into_view(reports, name):
    seen = reports[name]["lineAndBack"]
    words = seen["row"].split()
    assert seen["fromLine"]["selection"].endswith(f".py:{words[0]}: {words[-1]} instructions")
    assert seen["changesPicture"]
    assert f".py:{words[0]}" in seen["tooltip"]
    assert shows(seen["fromInstruction"], seen["row"])


def test_each_finding_of_a_line_shows_that_line_and_its_own_instructions(reports):
    seen = reports["shared_helper"]
    findings = zip(seen["result"]["findings"], seen["links"]["findings"], strict=False)
    views = {
        one["kind"]: view
        for one, view in findings
        if one["kind"] != "rewrite" and one["called_from"]
    }
    assert views["repeated_loads"]["selection"] == "Loaded many times: 15 instructions"
    assert views["small_dmas"]["selection"] == "DMAs too small: 64 instructions"
    assert all(shows(view, "# every load") for view in views.values())
    assert f"called from subjects.py:{line_of('# in small pieces')}" in seen["cards"]["findings"]


def test_a_finding_that_is_a_rewrite_shows_its_line_or_its_loop(reports):
    seen = reports["shared_helper"]
    findings = zip(seen["result"]["findings"], seen["links"]["findings"], strict=False)
    rewrites = [(one, view) for one, view in findings if one["kind"] == "rewrite"]
    assert rewrites
    for finding, view in rewrites:
        assert shows(view, finding["where"].rpartition(":")[2] + "\t")
        assert re.search(r": [1-9]\d* instructions$", view["selection"])


def test_the_keyboard_alone_picks_an_instruction_and_follows_its_wait(reports):
    seen = reports["kernel"]["keyboard"]
    first, blocker, beside, below = (
        view["picked"].split(" · ")[0] for view in list(seen.values())[:4]
    )
    assert re.search(rf"It (waited|was)[^·]* {blocker} ·", seen["Enter"]["picked"])
    assert first != blocker != beside != below
    assert not seen["wasOnCanvas"]
    assert seen["Escape"]["selection"] == "along the critical path"


def test_an_engine_that_is_seldom_busy_has_a_thin_lane(reports):
    result = reports["mostly_idle"]["result"]
    busy = [
        result["engines"][key]["busy_ns"] / result["latency_ns"]
        for key in ("DMA", "DVE", "Activation")
    ]
    assert busy[0] < 0.1 < 0.5 < busy[1] and busy[2] < 0.1
    assert reports["mostly_idle"]["ink"] == pytest.approx(busy, abs=0.05)


def test_a_double_click_keeps_the_selection(reports):
    seen = reports["kernel"]["doubleClickAndPan"]
    (selected, span), (still_selected, zoomed) = seen["before"], seen["after"]
    assert "matmul.py" in selected and still_selected == selected
    assert zoomed != span


def test_the_tooltip_follows_a_pan(reports):
    before, after, afresh = reports["kernel"]["doubleClickAndPan"]["tooltips"]
    assert before and after != before and after == afresh


@pytest.mark.parametrize("name", ["kernel", "tuned_kernel", "rewritten", "graph"])
def test_a_narrow_window_cuts_nothing_off(reports, name):
    seen = reports[name]["narrow"]
    assert seen["cutOff"] == [] and seen["hiddenCells"] == 0
    assert min(seen["labelSizes"]) >= 11


def test_the_header_has_the_call_and_the_answer_the_winner(reports):
    assert "left_t bf16[512,1024]\nright bf16[512,1024]\nTILES_N=2" in reports["kernel"]["header"]
    assert "x f32[128,1024]\nWIDTH=64,256," in reports["tuned_kernel"]["header"]
    assert "Best parameters: WIDTH=256" in reports["tuned_kernel"]["cards"]["answer"]


def test_a_run_shows_its_gain_and_decisions(reports):
    cards, result = reports["tuned_kernel"]["cards"], reports["tuned_kernel"]["result"]
    assert microseconds(result["best"]) in cards["answer"]
    assert microseconds(result["baseline"]) in cards["answer"]
    assert "predicted, not measured" in cards["answer"]
    assert "Baseline\tWinner" in cards["engines"]
    assert "WIDTH: 256, not 64\t" in cards["decisions"]


def test_asserts_on_two_lines_are_two_causes_each_with_its_designs(reports):
    seen = reports["tuned_kernel"]
    causes = re.findall(
        r"subjects.py:(\d+): .*will not do((?:\nWIDTH=\d+)+)", seen["cards"]["failures"]
    )
    assert {int(line): set(designs.split()) for line, designs in causes} == {
        line_of("<= 256"): {"WIDTH=512", "WIDTH=1024"},
        line_of("% 32"): {"WIDTH=48", "WIDTH=80"},
    }
    assert [failure["count"] for failure in seen["result"]["failures"]] == [2, 2]
    assert all(one["cause"].startswith(str(SUBJECTS)) for one in seen["result"]["failures"])


def test_a_dot_of_the_search_tells_its_design(reports):
    tooltips, result = reports["tuned_kernel"]["dots"], reports["tuned_kernel"]["result"]
    outcomes = {tip.split("\n")[1]: tip.split("\n")[0].split(": ")[1] for tip in tooltips}
    assert len(outcomes) == 6
    assert outcomes["WIDTH=256"] == microseconds(result["best"])
    assert outcomes["WIDTH=48"] == "failed"


def test_a_graphs_decisions_are_in_its_authors_terms_and_lead_to_their_line(reports):
    seen = reports["graph"]
    rows = re.findall(r"^(\w+)/\w+, line (\d+): (.*?)\t", seen["cards"]["decisions"], re.M)
    assert rows and {scope for scope, _, _ in rows} <= {"up", "gelu", "down"}
    assert not re.search(r"dot\.\d|block_|swap-|sg0000", seen["cards"]["decisions"])
    assert shows(seen["links"]["decisions"][0], f"{rows[0][1]}\t")
    assert "def mlp(" in seen["cards"]["source"]


def test_a_layer_selects_its_instructions(reports):
    selection = reports["graph"]["layer"]["selection"]
    assert re.fullmatch(r"(up|down): [1-9][\d,]* instructions", selection)


def test_hbm_is_shown_over_time(reports):
    at_launch, later = reports["staged"]["memory"]
    assert at_launch.startswith("Temporaries hold 0 B of HBM")
    assert later.startswith("Temporaries hold 4 MiB of HBM")


def test_a_rewritten_kernel_stands_beside_its_original(reports):
    seen = reports["rewritten"]
    source, result = seen["cards"]["source"], seen["result"]
    original, new = source.split(f"Rewritten, {microseconds(result['best'])}")
    assert f"Original, {microseconds(result['baseline'])}" in original
    assert "def staged(" in original and "def kernel(" in new
    assert all(change["message"] in seen["cards"]["changes"] for change in result["changes"])
    places = [one["where"] for one in result["changes"] + result["left"]]
    lines = [found[1] for place in places if (found := re.search(r"py:(\d+)$", place))]
    assert all(str(SUBJECTS) in place for place in places)
    for line, view in zip(lines[:8], seen["links"]["changes"], strict=True):
        assert shows(view, f"{line}\t")


def test_a_decision_is_worth_the_lead_over_the_best_design_without_it(reports):
    assert f"{MARKUP}: {MARKUP}, not x\t2 ms" in reports["table"]["cards"]["decisions"]


def test_an_unfinished_run_shows_its_best_so_far(reports):
    answer = reports["unfinished"]["cards"]["answer"]
    assert "Best\n1 ms" in answer
    assert "not finished" in answer


def test_the_finalists_show_prediction_beside_measurement(reports):
    cards, result = reports["measured"]["cards"], reports["measured"]["result"]
    assert "measured on a chip." in cards["answer"]
    assert f"Best\n{microseconds(result['best'])}" in cards["answer"]
    rows = [row.split("\t") for row in cards["finalists"].splitlines() if "µs" in row]
    assert len(rows) == len(result["finalists"]) > 1
    for row, finalist in zip(rows, result["finalists"], strict=True):
        assert row[1:3] == [microseconds(finalist[key]) for key in ("predicted", "measured")]
        error = 100 * (finalist["predicted"] / finalist["measured"] - 1)
        assert float(row[3].removesuffix("%")) == pytest.approx(error, abs=0.5)
    assert [row[0] for row in rows] == ["baseline", "WIDTH=256", "WIDTH=128"]


def test_names_stay_text(reports):
    assert f"TensorCopy {MARKUP}" in reports["markup"]["lineAndBack"]["tooltip"]
    assert not any(seen["foreignElements"] for seen in reports.values())


def test_an_empty_program_has_a_report(reports):
    assert "0 instructions" in reports["empty"]["cards"]["answer"]


def test_the_colours_follow_the_system(reports):
    dark, light = reports["kernel"]["colours"]
    assert dark != light
