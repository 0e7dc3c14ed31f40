"""Values from Python: `run`, `check`, `tiles`, and launches by host code."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trntune
from kernels import legacy, nki, uniform
from numpy.testing import assert_allclose, assert_array_equal

nl, nisa, old = nki.language, nki.isa, legacy.language
X = uniform(256, 8)


def line_of(marker):
    lines = Path(__file__).read_text().splitlines()
    return next(n for n, text in enumerate(lines, 1) if text.endswith(f"# {marker}"))


def in_hbm(tile):
    out = nl.ndarray(tile.shape, tile.dtype, nl.shared_hbm)
    nisa.dma_copy(out, tile)
    return out


@nki.jit
def scale(x, factor=2.0, rows=None, dtype=None):
    out = nl.ndarray(x.shape, dtype or x.dtype, nl.shared_hbm)
    for start in range(0, rows or x.shape[0], 128):
        height = min(128, x.shape[0] - start)
        tile = nl.ndarray((height, x.shape[1]), x.dtype)
        nisa.dma_copy(tile, x[start : start + height])  # load
        scaled = nl.multiply(tile, factor, dtype=out.dtype)  # multiply
        nisa.dma_copy(out[start : start + height], scaled)  # store
    return out


def test_run_takes_and_returns_arrays():
    y = trntune.run(scale, X, factor=3.0)
    assert y.dtype == np.float32
    assert_array_equal(y, 3 * X)
    assert_array_equal(trntune.run(scale, x=X.T.copy().T.astype(np.float64)), 2 * X)
    with pytest.raises(trntune.Error, match="has no values"):
        trntune.run(scale, "f32[256,8]")
    with pytest.raises(trntune.Error, match="unfilled_output"):
        trntune.run(scale, X, rows=128)


def test_bfloat16_needs_no_views():
    y = trntune.run(scale, X, dtype=nl.bfloat16)
    assert_allclose(y.astype(np.float32), 2 * X, rtol=2**-8)
    assert (y.astype(np.float32) != 2 * X).any()
    assert_array_equal(trntune.run(scale, y).astype(np.float32), 2 * y.astype(np.float32))


def test_results_keep_their_structure_and_arguments_change_in_place():
    @nki.jit
    def step(inputs, state):
        total = nl.add(nl.load(inputs[0]), nl.load(state))
        nl.store(state, total)
        return {"twice": scale(inputs[1]), "both": (None, scale(inputs[0]))}

    a, b, state = uniform(4, 8), uniform(2, 8), np.ones((4, 8), np.float32)
    got = trntune.run(step, state=state, inputs=(a, b))
    assert_array_equal(got["twice"], 2 * b)
    assert got["both"][0] is None
    assert_array_equal(got["both"][1], 2 * a)
    assert_array_equal(state, a + 1)


def test_an_argument_may_be_written_in_part_unless_it_is_the_result():
    @nki.jit
    def append(cache, row, returns=True):
        nl.store(cache[1:2], nl.load(row))
        return scale(row) if returns else None

    cache, row = np.zeros((3, 2), np.float32), np.ones((1, 2), np.float32)
    trntune.run(append, cache, row)
    assert cache[:, 0].tolist() == [0, 1, 0]
    with pytest.raises(trntune.Error, match="unfilled_output"):
        trntune.run(append, cache, row, returns=False)
    with trntune.offered():
        nki.simulate(append)(cache, 5 * row, returns=False)
    assert cache[:, 0].tolist() == [0, 5, 0]


def test_the_data_decides_a_run_time_loop():
    @nki.jit
    def doubling(x, count):
        tile, register = nl.load(x), nisa.register_alloc()
        nisa.register_load(register, nl.load(count))
        for _ in nl.dynamic_range(register):
            nisa.tensor_scalar(tile, tile, nl.multiply, 2.0)
        return in_hbm(tile)

    x, five = uniform(4, 4), np.array([[5]], np.int32)
    assert_array_equal(trntune.run(doubling, x, five), 32 * x)
    assert trntune.check(doubling, x, five, reference=lambda x, n: x * 2 ** int(n[0, 0])).ok


def test_run_takes_a_graph(tmp_path):
    (tmp_path / "g.hlo").write_text(
        "HloModule m\nENTRY e {\n  a = f32[256,8] parameter(0)\n  b = f32[256,8] parameter(1)\n"
        "  ROOT c = f32[256,8] subtract(a, b)\n}\n"
    )
    assert_array_equal(trntune.run(tmp_path / "g.hlo", 2 * X, X), X)
    assert "the graph" in trntune.check(tmp_path / "g.hlo").checked
    with pytest.raises(trntune.CheckError):
        trntune.check(tmp_path / "g.hlo", reference=np.add)


@pytest.mark.parametrize("x", [X, "bf16[256,8]"], ids=["array", "shape"])
def test_check_holds_a_kernel_to_a_function(x):
    verdict = trntune.check(scale, x, factor=3.0, reference=lambda x, factor: factor * x)
    assert verdict.outputs[0].relative_l2 <= verdict.outputs[0].tolerance
    assert ("given" in verdict.checked) == (x is X)
    with pytest.raises(trntune.CheckError, match="wrong_values") as raised:
        trntune.check(scale, x, reference=lambda x: 2.1 * x)
    assert raised.value.problems[0].where.endswith(f"test_values.py:{line_of('store')}")
    assert trntune.check(scale, x, reference=lambda x: 2.1 * x, tolerance=0.1).ok


def test_check_holds_a_kernel_to_another():
    @nki.jit
    def add_to_itself(x):
        return nl.add(nl.load(x), nl.load(x))

    assert trntune.check(scale, "f32[8,8]", against=add_to_itself).ok
    with pytest.raises(trntune.CheckError):
        trntune.check(scale, "f32[8,8]", factor=3.0, against=scale)


def test_check_raises_each_kind_of_failure():
    with pytest.raises(trntune.CheckError) as raised:
        trntune.check(scale, "f32[256,8]", rows=128)
    assert [problem.kind for problem in raised.value.problems] == ["unfilled_output"]
    with pytest.raises(trntune.CheckError, match="rule"):
        trntune.check(nki.jit(lambda x: nl.load(x)), "f32[256,8]")
    with pytest.raises(trntune.KernelError, match=r"test_values.py:\d+: ZeroDivisionError"):
        trntune.check(scale, X, reference=lambda x: 1 // 0)


def test_check_generates_the_floats_that_have_only_a_shape():
    @nki.jit
    def add(a, b):
        return in_hbm(nl.add(nl.load(a), nl.load(b)))

    assert trntune.check(add, uniform(4, 4), "f32[4,4]", reference=np.add).ok


def test_tiles_are_what_a_line_wrote():
    x = uniform(300, 4)
    for marker, factor in ("load", 1), ("multiply", 2), ("store", 2):
        tiles = trntune.tiles(scale, x, line=line_of(marker))
        assert [len(tile) for tile in tiles] == [128, 128, 44]
        assert_array_equal(np.concatenate(tiles), factor * x)
    (tile,) = trntune.tiles(scale, x, rows=128, line=f"test_values.py:{line_of('load')}")
    assert_array_equal(tile, x[:128])
    with pytest.raises(trntune.KernelError, match="writes no tile"):
        trntune.tiles(scale, x, line=1)


@legacy.jit
def blocked_product(a, b):
    out = old.ndarray((4, 4), a.dtype, buffer=old.shared_hbm)
    total = old.zeros((4, 4), old.float32, buffer=old.psum)
    for k in old.affine_range(a.shape[0]):
        total += old.matmul(old.load(a[k]), old.load(b[k]), transpose_x=True)  # accumulate
    old.store(out, total)
    return out


def test_tiles_of_a_legacy_loop_come_in_order():
    a = uniform(3, 8, 4)
    tiles = trntune.tiles(blocked_product, a, a, line=line_of("accumulate"))
    sums = [tile for tile in tiles if tile.shape == (4, 4)]
    assert_allclose(sums, np.cumsum(a.transpose(0, 2, 1) @ a, axis=0), atol=1e-5)


def test_device_print_prints(capsys):
    @nki.jit
    def printing(x):
        for row in range(2):
            nl.device_print(f"row {row}", nl.load(x[row]))
        nl.device_print("long", nl.zeros((128, 8), nl.int32))
        return in_hbm(nl.load(x[0]))

    trntune.run(printing, np.arange(8, dtype=np.float32).reshape(2, 2, 2) / 2)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("row 0 (f32[2,2] at ")
    assert lines[1:3] + lines[4:6] == ["[[0 0.5]", " [1 1.5]]", "[[2 2.5]", " [3 3.5]]"]
    assert lines[7:11] == ["[[0 0 0 ... 0 0 0]", *[" [0 0 0 ... 0 0 0]"] * 2, " ..."]


def test_host_code_computes_under_offered(monkeypatch):
    a = uniform(3, 8, 4)
    product = (a.transpose(0, 2, 1) @ a).sum(0)
    with trntune.offered():
        assert_array_equal(nki.simulate(scale)(X, factor=4.0), 4 * X)
        assert_array_equal(scale(X), 2 * X)
        assert_allclose(legacy.simulate_kernel(blocked_product, a, a), product, atol=1e-5)
        assert_allclose(legacy.baremetal()(blocked_product)(a, a), product, atol=1e-5)
        with pytest.raises(trntune.Error, match="need a chip"):
            legacy.benchmark(warmup=1)(blocked_product)(a, a)
        monkeypatch.setenv("NEURON_PLATFORM_TARGET_OVERRIDE", "gen2")
        with pytest.raises(trntune.KernelError, match="trn1"):
            scale[2](X)


SUITE = """\
import numpy as np
import neuronxcc.nki as nki
import neuronxcc.nki.language as nl

def negate(x, target, out):
    nl.store(out, nl.load(x) * target)

def test_right():
    out = np.zeros((2, 2), np.float32)
    nki.simulate_kernel(negate, np.ones((2, 2), np.float32), target=-1, out=out)
    assert (out == -1).all()

def test_wrong():
    out = np.zeros((2, 2), np.float32)
    nki.simulate_kernel(negate, np.ones((2, 2), np.float32), 3, out)
    assert (out == -1).all()

def test_time():
    nki.benchmark(negate)(np.ones((2, 2), np.float32), 1, np.ones((2, 2), np.float32))
"""


def python_with_trntune(python, root, *arguments, **keywords):
    environment = {**os.environ, "PYTHONPATH": str(root / "python")}
    return subprocess.run(
        [python, *arguments], env=environment, capture_output=True, text=True, **keywords
    )


def test_the_pytest_plugin_runs_a_suite_as_it_stands(root, tmp_path):
    (tmp_path / "conftest.py").write_text("import neuronxcc.nki\n")
    (tmp_path / "test_suite.py").write_text(SUITE)
    arguments = ("-m", "pytest", "-p", "trntune.testing")
    done = python_with_trntune(sys.executable, root, *arguments, cwd=tmp_path)
    assert "1 failed, 1 passed, 1 skipped" in done.stdout, done.stdout + done.stderr
    assert "FAILED test_suite.py::test_wrong" in done.stdout


FRAMEWORKS = """\
import jax, jax.numpy as jnp, ml_dtypes, numpy as np, torch, trntune
softmax = trntune.load("examples/kernels/softmax.py::softmax")
x = np.random.default_rng(0).normal(size=(130, 16)).astype(ml_dtypes.bfloat16)
wide = x.astype(np.float32)
y = trntune.run(softmax, x)
assert y.dtype == ml_dtypes.bfloat16
np.testing.assert_allclose(y.astype(np.float32), jax.nn.softmax(wide), rtol=0.02)

from_jax = trntune.run(softmax, jnp.asarray(x))
assert isinstance(from_jax, jax.Array) and (from_jax == y).all()
trntune.check(softmax, jax.ShapeDtypeStruct((130, 16), jnp.bfloat16), reference=jax.nn.softmax)
summed = trntune.run(jax.jit(lambda p: p["a"] - p["b"]).lower({"b": x, "a": x}), {"b": x, "a": y})
assert (summed == y - x).all()

tensor = torch.from_numpy(wide).bfloat16().requires_grad_()
from_torch = trntune.run(softmax, tensor)
assert from_torch.dtype == torch.bfloat16 and (from_torch.float().numpy() == y).all()
trntune.check(softmax, tensor, reference=lambda x: torch.softmax(x, -1))

with trntune.offered():
    import nki, nki.language as nl
copy = nki.jit(lambda x, out: nl.store(out, nl.load(x)))
for kind in ml_dtypes.float8_e4m3, ml_dtypes.float8_e5m2, np.int8, np.float16:
    out = np.zeros((8, 16), kind)
    copy(wide[:8].astype(kind), out)
    assert (out == wide[:8].astype(kind)).all()
out = torch.zeros(8, 16, dtype=torch.bfloat16)
copy(tensor[:8], out)
assert torch.equal(out, tensor[:8])
"""


def test_the_arrays_of_ml_dtypes_jax_and_pytorch(root, framework_python):
    done = python_with_trntune(framework_python, root, "-c", FRAMEWORKS, cwd=root)
    assert done.returncode == 0, done.stderr
