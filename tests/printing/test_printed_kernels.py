"""`compile` writes a kernel out again, with its loops and its names, in the current API."""

import subprocess

import numpy as np
from kernels import uniform
from printing.reading_back import LEGACY, Draft, body_of

MATMUL = """
def load(source, k, start, size):
    piece = nl.ndarray((128, size), dtype=source.dtype, buffer=nl.sbuf)
    nisa.dma_copy(dst=piece, src=source[k * 128 : k * 128 + 128, start : start + size])
    return piece

@nki.jit
def draft(left, right, tile=64):
    result = nl.ndarray((left.shape[1], right.shape[1]), dtype=nl.float32, buffer=nl.shared_hbm)
    for m in range(0, left.shape[1], tile):
        rows = min(tile, left.shape[1] - m)
        panel = []
        for k in nl.affine_range(3):
            panel.append(load(left, k, m, rows))
        n = 0
        while n < right.shape[1]:
            columns = min(32, right.shape[1] - n)
            total = nl.ndarray((rows, columns), dtype=nl.float32, buffer=nl.psum)
            for k, stationary in enumerate(panel):
                nisa.nc_matmul(total, stationary, load(right, k, n, columns), accumulate=k > 0)
            out = nl.ndarray((rows, columns), dtype=nl.float32, buffer=nl.sbuf)
            nisa.tensor_copy(out, total)
            nisa.dma_copy(dst=result[m : m + rows, n : n + columns], src=out)
            n += columns
    return result
"""


def test_loops_helpers_edges_and_lists_of_tiles(trntune, golden):
    draft = Draft(trntune, MATMUL, [uniform(384, 150), uniform(384, 100)], "--param=tile=64")
    text = draft.reads_back()
    golden("matmul.txt", text)
    command = text.partition("after an edit:\n")[2].partition('"""')[0].strip()
    pasted = command.replace("trntune", str(trntune.path), 1) + " --json"
    done = subprocess.run(["sh", "-c", pasted], cwd=trntune.folder, capture_output=True, check=True)
    assert b'"problems": []' in done.stdout.replace(b'":[', b'": [')


def test_a_loop_without_a_pattern_stays_unrolled_and_says_why(trntune):
    source = """
@nki.jit
def draft(x):
    result = nl.ndarray((8, 64), dtype=x.dtype, buffer=nl.shared_hbm)
    for row in range(8):
        for at, start in enumerate((0, 40, 8, 16, 56, 48, 24, 32)):
            nisa.dma_copy(dst=result[row, at * 8 : at * 8 + 8], src=x[row, start : start + 8])
    return result
"""
    draft = Draft(trntune, source, [uniform(8, 64)])
    body = body_of(draft.reads_back())
    assert (body.count("for "), body.count("dma_copy")) == (1, 8)
    assert "draft.py:9: kernel.py has this loop unrolled: the offsets" in draft.compiled.stderr


def test_two_cores_share_one_text(trntune):
    source = """
@nki.jit
def draft(x):
    result = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    me = nl.program_id(0)
    for i in range(3):
        own, other = nl.load(x[me, i]), nl.ndarray((4, 8), dtype=x.dtype, buffer=nl.sbuf)
        nisa.sendrecv(own, other, send_to_rank=1 - me, recv_from_rank=1 - me, pipe_id=0)
        if me == 1:
            nisa.activation(other, nl.exp, other)
        nl.store(result[me, i], nl.add(own, other))
    nisa.core_barrier(result, (0, 1))
    return result
"""
    draft = Draft(trntune, source, [uniform(2, 3, 4, 8)], "--grid=2")
    body = body_of(draft.reads_back())
    assert body.count("sendrecv") == 1
    assert "send_to_rank=1 - core" in body
    assert "if core == 1:" in body


def test_placed_tiles_and_order_by_hand(trntune):
    source = """
@nki.jit
def draft(x):
    result = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    for i in range(6):
        turn = nl.ndarray((4, 8), dtype=x.dtype, buffer=nl.sbuf, address=(0, 256 + i % 2 * 64))
        nisa.dma_copy(dst=turn, src=x[i])
        with nl.no_reorder():
            nisa.tensor_scalar(turn, turn, nl.add, i)
            nisa.reciprocal(turn, turn)
        nisa.dma_copy(dst=result[i], src=turn)
    return result
"""
    draft = Draft(trntune, source, [uniform(6, 4, 8)])
    text = draft.reads_back()
    assert "address=(0, 256 + _block % 2 * 64)" in text
    assert text.count("with nl.no_reorder():") == text.count("operand0=i)") == 1


def test_run_time_loops_stay_run_time_loops(trntune):
    source = """
@nki.jit
def draft(x, counts):
    result = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    tile, left = nl.load(x), nl.load(counts[0:1, 1:2])
    end = nisa.register_alloc()
    nisa.register_load(end, nl.load(counts[0:1, 0:1]))
    for _ in nl.dynamic_range(1, end, 2):
        nisa.tensor_scalar(tile, tile, nl.multiply, 1.5)

    def step(more):
        nisa.tensor_scalar(tile, tile, nl.add, 1.0)
        nisa.tensor_scalar(left, left, nl.subtract, 1)
        more = nisa.register_alloc()
        nisa.register_load(more, left)
        return more

    first = nisa.register_alloc()
    nisa.register_load(first, left)
    nl.while_loop(first, step)
    nl.store(result, tile)
    return result
"""
    x = uniform(4, 8)
    draft = Draft(trntune, source, [x, np.int32([[8, 5]])], "--trip-count=1")
    text = draft.reads_back([x, np.int32([[0, 0]])])
    assert "nl.dynamic_range(1, end, 2)" in text
    assert "while goes_on:" in text


def test_a_run_time_loop_whose_python_tells_iterations_apart_is_refused(trntune):
    source = """
@nki.jit
def draft(x, count):
    tile, end = nl.load(x), nisa.register_alloc()
    nisa.register_load(end, nl.load(count))
    for i in nl.dynamic_range(end):
        nisa.tensor_scalar(tile, tile, nl.add, 1.0)
        if i == 0:
            nisa.reciprocal(tile, tile)
    nl.store(x, tile)
    return x
"""
    draft = Draft(trntune, source, [uniform(4, 8), np.int32([[3]])], "--trip-count=3")
    assert "run-time loop are not all alike" in trntune("compile", *draft.call, "-o", ".").stderr
    assert not (trntune.folder / "kernel.py").exists()


def test_a_rank_is_asked_for_and_not_assumed(trntune):
    source = """
import nki.collectives as ncc

@nki.jit
def draft(x):
    result = nl.ndarray((1, 8), dtype=x.dtype, buffer=nl.shared_hbm)
    nl.store(result, nl.load(x.ap([[8, 1], [1, 8]], scalar_offset=ncc.rank_id(), indirect_dim=0)))
    return result
"""
    assert "= ncc.rank_id()" in Draft(trntune, source, [uniform(4, 8)]).reads_back()


def test_a_legacy_kernel_comes_back_in_the_current_api(trntune):
    source = """
@nki.jit
def draft(x, scale, keep):
    result = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    tiles = nl.ndarray((3, nl.par_dim(32), 40), dtype=x.dtype, buffer=nl.sbuf)
    p, f = nl.mgrid[0:32, 0:40]
    for i in nl.affine_range(3):
        tiles[i, p, f] = nl.load(x[i * 32 + p, f], mask=i * 32 + p < 70)
    for i in nl.affine_range(3):
        factor = nl.load(scale, dtype=nl.bfloat16)
        scaled = nl.multiply(tiles[i, p, f], factor, mask=i * 32 + p < 70)
        chosen = nl.where(nl.load(keep), scaled[p, f], 0.0, mask=i * 32 + p < 70)
        nl.store(result[i * 32 + p, f], chosen, mask=i * 32 + p < 70)
    return result
"""
    arrays = [uniform(70, 40), uniform(32, 1), np.float32(uniform(32, 40) > 0)]
    draft = Draft(trntune, source, arrays, "--target=trn1", imports=LEGACY)
    text = draft.reads_back()
    assert "neuronxcc" not in text
    assert "min(70 - i * 32, 32)" in text
    assert draft.problems(text) == []


def test_the_less_common_instructions(trntune):
    source = """
@nki.jit
def draft(x, picks):
    result = nl.ndarray((9, 32, 32), dtype=x.dtype, buffer=nl.shared_hbm)
    data, rows = nl.load(x), nl.load(picks)
    out = nl.ndarray((32, 9, 32), dtype=x.dtype, buffer=nl.sbuf)
    small = nl.ndarray((32, 16), dtype=x.dtype, buffer=nl.sbuf)
    mask = nl.ndarray((32, 32), dtype=nl.uint8, buffer=nl.sbuf)
    nisa.memset(out, -2.5)
    nisa.bn_stats(small[:, 0:6], data)
    nisa.bn_aggr(out[:, 0, 0:2], small[:, 0:6])
    nisa.max8(small[:, 8:16], data)
    nisa.nc_match_replace8(out[:, 1], data, small[:, 8:16], float("-inf"))
    nisa.nc_stream_shuffle(out[:, 2], data, [31 - row for row in range(32)])
    nisa.tensor_scalar(mask, data, nl.greater, 0.25)
    nisa.select_reduce(out[:, 3], mask, data, 7.0, out[:, 0, 2:3], nisa.reduce_cmd.reset_reduce)
    nisa.tensor_scalar_cumulative(out[:, 4], data, nl.multiply, nl.add, 0.5)
    nisa.memset(small[:, 0:1], 3.0)
    nisa.memset(small[:, 1:2], 20.0)
    nisa.range_select(
        out[:, 5], data, nl.greater_equal, nl.less, small[:, 0:1], small[:, 1:2], range_start=2)
    nisa.affine_select(out[:, 6], [[-1, 32]], 1, data, 0.125, nl.greater_equal, 3)
    nisa.dma_copy(out[:, 7], x.ap([[32, 32], [1, 32]], vector_offset=rows, indirect_dim=0))
    nisa.dma_compute(out[:, 8], [x, x.ap([[1, 32], [32, 32]])], nl.add)
    bits = out[:, 8].view(nl.uint32)
    nisa.tensor_scalar(bits, bits, nl.bitwise_and, 0xFFFF0001)
    nisa.dma_copy(result.permute((1, 0, 2)), out)
    return result
"""
    picks = np.arange(32, dtype=np.uint32)[::-1].reshape(32, 1).copy()
    assert "operand0=4294901761" in Draft(trntune, source, [uniform(32, 32), picks]).reads_back()


def test_a_kernel_py_of_the_users_stays_where_it_is(trntune):
    source = "import nki\nimport nki.isa as nisa\nimport nki.language as nl\n" + MATMUL
    (trntune.folder / "kernel.py").write_text(source)
    done = trntune("compile", "kernel.py::draft", *["--arg=f32[384,64]"] * 2, "-o", ".")
    assert "is yours" in done.stderr
    assert (trntune.folder / "kernel.py").read_text() == source
