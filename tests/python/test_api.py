"""trntune.predict and @trntune.autotune."""

import importlib.util
import itertools
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import trntune as api
from trntune import tracer

KERNEL = """
import nki
import nki.isa as nisa
import nki.language as nl

FACTOR = 2.0

@nki.jit
def scale(x, WIDTH=64, ROWS=64):
    assert x.shape[1] % WIDTH == 0
    y = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    for row in range(0, x.shape[0], ROWS):
        for column in range(0, x.shape[1], WIDTH):
            tile = nl.ndarray((ROWS, WIDTH), dtype=x.dtype, buffer=nl.sbuf)
            nisa.dma_copy(dst=tile, src=x[row : row + ROWS, column : column + WIDTH])
            nisa.tensor_scalar(dst=tile, data=tile, op0=nl.multiply, operand0=FACTOR)
            nisa.dma_copy(dst=y[row : row + ROWS, column : column + WIDTH], src=tile)
    return y
"""
SHAPE = "f32[256,2048]"
RECHECKED = 2  # traces, of a kept choice and its baseline
PARAMS = {"WIDTH": [64, 100, 512, 2048], "ROWS": [64, 128, 256]}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("TRNTUNE_CACHE", str(tmp_path / "cache"))

    def load(source=KERNEL):
        (tmp_path / "scale.py").write_text(source)
        return api.load(f"{tmp_path}/scale.py::scale")

    return load


@pytest.fixture
def traces(monkeypatch):
    """Grows by one for each trace."""
    calls, trace = [], tracer.trace
    monkeypatch.setattr(tracer, "trace", lambda *a, **k: calls.append(a) or trace(*a, **k))
    return calls


def test_predict_agrees_with_the_command(load, trntune):
    predicted = api.predict(load(), np.zeros((256, 2048), np.float32), WIDTH=512, target="trn1")
    flags = ["--arg", SHAPE, "--param", "WIDTH=512", "--target", "trn1"]
    assert predicted.latency_ns == trntune.json("sim", "scale.py::scale", *flags)["latency_ns"]
    assert predicted.hbm_bytes == 2 * 256 * 2048 * 4
    assert sum(predicted.critical_path.values()) == predicted.latency_ns
    assert importlib.util.find_spec("nki") is None


def test_a_prediction_prints_its_findings_as_text(load, tmp_path):
    (tmp_path / "<b>.py").write_text(KERNEL)
    predicted = api.predict(f"{tmp_path}/<b>.py::scale", SHAPE)
    finding = predicted.findings[0]
    assert finding.saving_ns > 0
    assert "predicted on trn2" in repr(predicted)
    assert finding.message in repr(predicted)
    assert {line["line"] for line in predicted.lines} == {15, 16, 17}
    assert "<b>.py:15 " in repr(predicted)
    assert "&lt;b&gt;.py" in predicted._repr_html_()
    assert "<b>" not in predicted._repr_html_()


def test_predict_takes_a_file_or_a_lowered_function(root, trntune):
    graph = root / "examples/mlp.hlo.txt"
    expected = trntune.json("sim", graph, "--model", "vendor")["latency_ns"]
    assert api.predict(graph, model="vendor").latency_ns == expected
    lowered = SimpleNamespace(as_text=graph.read_text)
    assert api.predict(lowered, model="vendor").latency_ns == expected
    with pytest.raises(api.Error, match="takes no arguments"):
        api.predict(graph, SHAPE)
    with pytest.raises(api.Error, match="is for kernels"):
        api.predict(graph, disable_dge=True)


def test_a_graph_takes_its_flags_as_keywords(tmp_path):
    graph, x = tmp_path / "graph.hlo", np.ones((128, 64), np.float32)
    graph.write_text(
        "HloModule m\nENTRY main {\n  x = f32[128,64] parameter(0)\n"
        '  ROOT y = f32[128,64] custom-call(x), custom_call_target="AwsNeuronCustomNativeKernel"\n}'
    )
    (tmp_path / "body.py").write_text(KERNEL)
    flags = {"kernel": f"{tmp_path}/body.py::scale", "hbm_gib": 1}
    assert api.predict(graph, **flags).hbm_capacity_bytes == 2**30
    assert (api.run(graph, x, **flags) == api.run(flags["kernel"], x)).all()
    assert api.check(graph, x, **flags).ok
    with pytest.raises(api.Error, match="does not fit"):
        api.predict(graph, **flags | {"hbm_gib": 2**-20})


def test_autotune_finds_the_optimum_past_failing_choices(load):
    kernel = load()
    latencies = {}
    for width, rows in itertools.product(*PARAMS.values()):
        if width == 100 or rows == 256:
            with pytest.raises(api.Error):
                api.predict(kernel, SHAPE, WIDTH=width, ROWS=rows)
        else:
            latencies[width, rows] = api.predict(kernel, SHAPE, WIDTH=width, ROWS=rows).latency_ns
    tuned = api.autotune(PARAMS)(kernel)
    assert latencies[tuple(tuned.best(SHAPE).values())] == min(latencies.values())
    assert api.predict(tuned, SHAPE).latency_ns == min(latencies.values())
    assert list(tuned.best(SHAPE, 64)) == ["ROWS"]


def test_a_choice_is_kept_until_source_shape_or_chip_changes(load, traces, tmp_path):
    def searches(source=KERNEL, shape=SHAPE, **settings):
        traces.clear()
        api.autotune({"WIDTH": [512, 1024]}, **settings)(load(source)).best(shape)
        return len(traces) > RECHECKED

    assert searches()
    assert not searches()
    assert not searches(source=KERNEL + "# a comment\n")
    assert searches(source=KERNEL.replace("2.0", "3.0"))
    assert searches(source=KERNEL.replace("nl.multiply", "nl.add"))
    in_a_table = KERNEL.replace("2.0", "{'f': lambda: 2.0}").replace("=FACTOR", "=FACTOR['f']()")
    assert searches(source=in_a_table)
    assert not searches(source=in_a_table)
    assert searches(source=in_a_table.replace("2.0", "3.0"))
    assert searches(shape="f32[128,2048]")
    assert searches(target="trn1")
    assert searches(model="vendor")
    for entry in (tmp_path / "cache").iterdir():
        entry.write_text("{")
    assert searches()


def test_the_command_uses_an_autotuned_kernels_choice(load, trntune):
    decorator = f"import trntune\n@trntune.autotune(params={PARAMS})\n@nki.jit"
    best = api.predict(load(KERNEL.replace("@nki.jit", decorator)), SHAPE).latency_ns
    assert trntune.json("sim", "scale.py::scale", "--arg", SHAPE)["latency_ns"] == best
    assert best < api.predict(load(), SHAPE).latency_ns


def test_autotune_names_what_is_wrong(load):
    for params in load(), {"WIDTH": 64}, {"WIDTH": "64"}:
        with pytest.raises(api.Error, match="a list of values"):
            api.autotune(params)
    with pytest.raises(api.Error, match="HEIGHT"):
        api.autotune({"HEIGHT": [1]})(load())
    with pytest.raises(api.Error, match=r"every choice.*scale\.py:10"):
        api.autotune({"WIDTH": [100, 300]})(load()).best(SHAPE)


def test_autotune_passes_over_a_choice_that_does_only_part_of_the_work(load):
    kernel = load(KERNEL.replace("range(0, x.shape[0], ROWS)", "range(0, 257 - ROWS, ROWS)"))
    assert api.autotune({"ROWS": [32, 100]})(kernel).best(SHAPE, 2048) == {"ROWS": 32}
    with pytest.raises(api.Error, match=r"the baseline, \{'ROWS': 31\}"):
        api.autotune({"ROWS": [31, 100]})(kernel).best(SHAPE, 2048)


HELPERS = {
    "method": "class A:\n def get(self): return 2.0\nH = A()\ndef get(): return H.get()",
    "property": "class A:\n @property\n def x(self): return 2.0\ndef get(): return A().x",
    "base": "class A:\n x = 2.0\nclass B(A): pass\ndef get(): return B.x",
    "partial": "import functools\nget = functools.partial(lambda x: x, 2.0)",
    "cycle": "class A: pass\nH = A()\nH.me, H.x = H, 2.0\ndef get(): return H.x",
}


@pytest.mark.parametrize("kind", HELPERS)
def test_a_change_in_any_kind_of_helper_starts_a_search(load, traces, kind):
    source = KERNEL.replace("FACTOR = 2.0", HELPERS[kind]).replace("=FACTOR", "=get()")
    searched = []
    for text in source, source, source.replace("2.0", "3.0"):
        traces.clear()
        api.autotune({"WIDTH": [2048]})(load(text)).best(SHAPE)
        searched.append(len(traces) > RECHECKED)
    assert searched == [True, False, True]


def test_functions_as_arguments_are_told_apart(load):
    kernel = load(KERNEL.replace("ROWS=64):", "ROWS=64, fits=None):\n    assert fits(WIDTH)"))
    tuned = api.autotune({"WIDTH": [1024, 2048]})(kernel)
    assert tuned.best(SHAPE, fits=lambda width: width < 2000) == {"WIDTH": 1024}
    assert tuned.best(SHAPE, fits=lambda width: width > 2000) == {"WIDTH": 2048}


@pytest.mark.parametrize("helper", ["extents", "parts/extents"])
def test_a_kernel_gets_its_own_folders_helper_as_it_is_now(tmp_path, helper):
    def write(folder, width):
        (tmp_path / folder / helper).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / f"{helper}.py").write_text(f"class Sizes: width = {width}")
        head = "from parts " * ("/" in helper) + "import extents\nSizes = extents.Sizes"
        (tmp_path / folder / "k.py").write_text(head + KERNEL.replace("=64,", "=Sizes.width,"))
        return tmp_path / folder / "k.py::scale"

    for folder, width in ("a", 512), ("b", 256), ("b", 1024):
        reference = write(folder, width)
        assert api.predict(reference, SHAPE).instructions == 3 * 4 * 2048 // width
    first, again = (tracer.unwrap(api.load(str(reference))).__globals__ for _ in range(2))
    assert first["Sizes"] is again["Sizes"]


LAST_WIDTHS = {
    "module": ("import last_width", "last_width.LAST"),
    "file": ("pass", "int(open(__file__.replace('scale', 'last_width')).read()[6:])"),
    "variable": ("import os", "int(os.environ['LAST_WIDTH'])"),
    "global": ("pass", "LAST"),
}


@pytest.mark.parametrize("kind", LAST_WIDTHS)
def test_autotune_notices_what_only_a_losing_choice_reads(
    load, traces, tmp_path, monkeypatch, kind
):
    statement, value = LAST_WIDTHS[kind]
    body = f"ROWS=64):\n    if WIDTH == 0:\n        {statement}\n        WIDTH = {value}"
    kernel = load(KERNEL.replace("ROWS=64):", body))
    tuned = api.autotune({"WIDTH": [256, 512, 0]})(kernel)

    def best(width):
        (tmp_path / "last_width.py").write_text(f"LAST = {width}")
        monkeypatch.delitem(sys.modules, "last_width", raising=False)
        monkeypatch.setenv("LAST_WIDTH", str(width))
        monkeypatch.setitem(tracer.unwrap(kernel).__globals__, "LAST", width)
        return tuned.best(SHAPE)["WIDTH"]

    assert [best(128), best(2048)] == [512, 0]
    traces.clear()
    assert best(2048) == 0 and not traces
