"""A lifted kernel computes the same values, and one that does not lift says why."""

import os
import random
import subprocess

import numpy as np
import pytest
from kernels import uniform
from printing.reading_back import Draft, header_command


def lift(draft, build):
    """The kernel and the graph, or else the reason."""
    command = [build / "tool_kernel_lift", *draft.call]
    done = subprocess.run(command, cwd=draft.folder, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return done.stdout, done.stderr


def lifted_graph(draft, build, tolerance=1e-5):
    text, graph = lift(draft, build)
    assert text, graph
    (draft.folder / "kernel.py").write_text(text)
    for got, wanted in zip(draft.results(header_command(text)[1:]), draft.results(), strict=True):
        np.testing.assert_allclose(got, wanted, atol=tolerance * abs(wanted).max(), err_msg=graph)
    return graph


TILED = """
def tiles(size, tile, order):
    return [slice(start, min(start + tile, size)) for start in range(0, size, tile)][::order]

@nki.jit
def draft(left, right, row):
    (depth, rows), columns = left.shape, right.shape[1]
    result = nl.ndarray((rows, columns), dtype=nl.float32, buffer=nl.shared_hbm)
    for m in tiles(rows, {m}, {order}):
        y = nl.zeros((m.stop - m.start, columns), dtype=nl.float32)
        for {first} in {first_tiles}:
            for {second} in {second_tiles}:
                part = nl.matmul(nl.load(left[k, m]), nl.load(right[k, n]), transpose_x=True)
                y[:, n] = nl.add(y[:, n], part)
        {epilogue}
        for n in tiles(columns, {stored}, 1):
            nl.store(result[m, n], y[:, n])
    return result
"""
EPILOGUES = [
    "y = nl.add(nl.gelu(y), nl.broadcast_to(nl.load(row), y.shape))",
    "y = nl.softmax(y)",
    "y = nl.multiply(y, nl.rsqrt(nl.add(nl.mean(nl.square(y), 1, keepdims=True), 1e-3)))",
    "nisa.affine_select(y, [[-1, columns]], 1, y, -3.0, nl.greater_equal, m.start)",
    "y = nl.where(nl.greater(y, 0.1, dtype=nl.uint8), nl.tanh(y), nl.negative(y))",
    "nisa.tensor_tensor_scan(y, nl.sigmoid(y), nl.copy(y), 0.5, nl.multiply, nl.add)",
    "y[:, 0:8] = nl.exp(y[:, 0:8])",
]


@pytest.mark.parametrize("seed", range(140 if os.environ.get("TRNTUNE_THOROUGH") else 7))
def test_the_graph_does_not_depend_on_the_tiling(trntune, build, seed):
    generator = random.Random(seed)
    m, k, n, stored = (generator.choice([8, 16, 24, 50]) for _ in range(4))
    order = generator.choice([1, -1])
    loops = [("k", f"tiles(depth, {k}, {order})"), ("n", f"tiles(columns, {n}, 1)")]
    (first, first_tiles), (second, second_tiles) = generator.sample(loops, 2)
    epilogue = EPILOGUES[seed % len(EPILOGUES)]
    source = TILED.format_map(locals())
    rows, depth, columns = (generator.randint(20, 70) for _ in range(3))
    arrays = [uniform(depth, rows), uniform(depth, columns), uniform(1, columns)]
    graph = lifted_graph(Draft(trntune, source, arrays), build)
    assert graph.count(" dot(") == 1 + ("0:8" in epilogue), graph


def test_a_narrow_matmul_stays_narrow_and_a_scratch_tensor_goes(trntune, build):
    source = """
@nki.jit
def draft(x, w):
    turned = nl.ndarray((2, 32, 16), dtype=nl.bfloat16, buffer=nl.private_hbm)
    result = nl.ndarray((2, 16, 24), dtype=nl.float32, buffer=nl.shared_hbm)
    for b in range(2):
        nl.store(turned[1 - b], nl.transpose(nl.load(x[b], dtype=nl.bfloat16)))
    for b in range(2):
        total = nl.ndarray((16, 24), dtype=nl.float32, buffer=nl.psum)
        nisa.nc_matmul(total, nl.load(turned[b]), nl.load(w, dtype=nl.bfloat16))
        stats, moments = nl.ndarray((16, 12), nl.float32), nl.ndarray((16, 2), nl.float32)
        nisa.bn_stats(stats[:, 0:6], total[:, 0:16])
        nisa.bn_stats(stats[:, 6:12], total[:, 16:24])
        nisa.bn_aggr(moments, stats)
        nl.store(result[b], nl.multiply(nl.subtract(total, moments[:, 0:1]), moments[:, 1:2]))
    return result
"""
    draft = Draft(trntune, source, [uniform(2, 16, 32), uniform(32, 24)])
    graph = lifted_graph(draft, build)
    assert graph.count(" dot(") == 1
    assert graph.count("= bf16[32,24] convert") == 1
    assert "def kernel(x, w):" in (trntune.folder / "kernel.py").read_text()


@pytest.mark.parametrize("cores", [1, 2])
def test_a_lifted_kernel_has_the_cores_of_the_original(trntune, build, cores):
    source = """
@nki.jit
def draft(x):
    result = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    for i in range(nl.program_id(0), 4, nl.num_programs(0)):
        nl.store(result[i], nl.exp(nl.load(x[i])))
    return result
"""
    lifted_graph(Draft(trntune, source, [uniform(4, 128, 1024)], f"--grid={cores}"), build)
    assert ("--grid 2" in (trntune.folder / "kernel.py").read_text()) == (cores == 2)


def test_a_sum_that_is_kept_in_hbm_is_one_matmul(trntune, build):
    source = """
@nki.jit
def draft(left, right):
    result = nl.ndarray((2, 16, 24), dtype=nl.float32, buffer=nl.shared_hbm)
    for m in range(2):
        nl.store(result[m], nl.zeros((16, 24), dtype=nl.float32))
    for k in range(3):
        for m in range(2):
            part = nl.matmul(nl.load(left[k, :, m]), nl.load(right[k]), transpose_x=True)
            nl.store(result[m], nl.add(nl.load(result[m]), part))
    return result
"""
    graph = lifted_graph(Draft(trntune, source, [uniform(3, 8, 2, 16), uniform(3, 8, 24)]), build)
    assert (graph.count(" dot("), graph.count(" add(")) == (1, 0)


def test_a_sliding_window_is_summed_tap_by_tap(trntune, build):
    source = """
@nki.jit
def draft(x, w):
    result = nl.ndarray((12, 40), dtype=nl.float32, buffer=nl.shared_hbm)
    signal = nl.load(x)
    for start in range(0, 40, 8):
        total = nl.ndarray((12, 8), dtype=nl.float32, buffer=nl.psum)
        for tap in range(3):
            nisa.nc_matmul(total, nl.load(w[tap]), signal[:, start + tap : start + tap + 8])
        nl.store(result[:, start : start + 8], nl.copy(total))
    return result
"""
    graph = lifted_graph(Draft(trntune, source, [uniform(16, 42), uniform(3, 16, 12)]), build)
    assert graph.count(" dot(") == 3


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("nl.store(result[0:2], nl.load(x[0:2]))", "no one formula gives each element of 'result'"),
        ("nl.store(result, nl.load(x)); nl.store(result[0:1], nl.load(x[1:2]))", "each element"),
        ("nl.store(result, nl.load(x)); nl.store(x, nl.exp(nl.load(x)))", "writes to a parameter"),
        ("nl.store(result, nl.dropout(nl.load(x), 0.5))", "draft.py:8: a graph has nothing like"),
    ],
)
def test_what_does_not_lift_is_refused_with_its_reason(trntune, build, body, reason):
    source = f"""
@nki.jit
def draft(x):
    result = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    {body}
    return result
"""
    text, message = lift(Draft(trntune, source, [uniform(4, 8)]), build)
    assert not text
    assert reason in message
