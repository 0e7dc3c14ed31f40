"""`nki.language` and the legacy API give the values that NumPy does."""

import functools

import numpy as np
import pytest
from kernels import compute, legacy, opcodes, uniform
from numpy.testing import assert_allclose, assert_array_equal
from trntune import Error

nl, nisa = legacy.language, legacy.isa
X, Y = uniform(64, 40, low=-3, high=3), uniform(64, 40, seed=1, low=0.5, high=2)
P, F = np.ogrid[:64, :40]


def stored(tile):
    result = nl.ndarray(tile.shape, tile.dtype, buffer=nl.shared_hbm)
    nl.store(result, tile)
    return result


def on_tiles(function):
    return legacy.jit(lambda *tensors: stored(function(*map(nl.load, tensors))))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


def indices():
    return nl.mgrid[0:64, 0:40]


CASES = {
    "operators": (lambda x, y: (1 - x) * y / 4 + -x, (1 - X) * Y / 4 - X),
    "divide": (lambda x, y: x / y + 2 / y, X / Y + 2 / Y),
    "power": (lambda x, y: y**x + y**2, Y**X + Y**2),
    "column on the left": (lambda x, y: y[:, 3] - x, Y[:, 3:4] - X),
    "row across partitions": (lambda x, y: x * y[0, :], X * Y[:1]),
    "column by row": (lambda x, y: x[:, 0] + y[0, :], X[:, :1] + Y[:1]),
    "integer row": (
        lambda x, y: nl.broadcast_to(nl.copy(y[0, :] * 0 + 7, dtype=nl.int32), shape=(64, 40)),
        7 + 0 * X,
    ),
    "where": (lambda x, y: nl.where(x > y, x, -1.0), np.where(X > Y, X, -1)),
    "equality": (lambda x, y: (nl.sign(x) == 1) * y + (x != x), (X > 0) * Y),
    "abs and rpow": (lambda x, y: 2 ** abs(x), 2 ** abs(X)),
    "casts round": (lambda x, y: nl.copy(x * 100, dtype=nl.int8), np.rint(X * 100).clip(-128, 127)),
    "identity": (
        lambda x, y: nl.matmul(nl.load(nl.shared_identity_matrix(64, nl.float32)), x),
        X,
    ),
    "floor": (lambda x, y: nl.floor(x), np.floor(X)),
    "ceil past int32": (lambda x, y: nl.ceil(x * 2.0**40), X * 2.0**40),
    "ceil": (lambda x, y: nl.ceil(x), np.ceil(X)),
    "trunc": (lambda x, y: nl.trunc(x), np.trunc(X)),
    "fmod": (nl.fmod, np.fmod(X, Y)),
    "mod": (nl.mod, np.mod(X, Y)),
    "tan": (lambda x, y: nl.tan(y / 2), np.tan(Y / 2)),
    "activations": (
        lambda x, y: nl.silu(x) + nl.log(y) + nl.rsqrt(y),
        X / (1 + np.exp(-X)) + np.log(Y) + Y**-0.5,
    ),
    "mean and var": (
        lambda x, y: nl.mean(x, axis=1) + nl.var(y, axis=[1]),
        (X.mean(1) + Y.var(1))[:, None],
    ),
    "inner axis": (lambda x, y: nl.max(x.reshape((64, 5, 8)), axis=1), X.reshape(64, 5, 8).max(1)),
    "softmax": (lambda x, y: nl.softmax(x, axis=1), softmax(X)),
    "rms_norm": (
        lambda x, y: nl.rms_norm(x, y, 1, 40),
        X / np.sqrt((X * X).mean(1, keepdims=True)) * Y,
    ),
    "matmul": (lambda x, y: nl.matmul(x, y[0:40, :]), X @ Y[:40]),
    "both in psum": (lambda x, y: nl.transpose(x) + nl.transpose(y), (X + Y).T),
    "vector transpose": (lambda x, y: nisa.nc_transpose(x, engine=nisa.vector_engine), X.T),
    "iota": (
        lambda x, y: nisa.iota(3 * indices().p - indices().x + 1, dtype=nl.float32),
        3 * P - F + 1,
    ),
    "triangle": (
        lambda x, y: nisa.affine_select(indices().x < indices().p, x, 9.0),
        np.where(F < P, X, 9),
    ),
    "diagonal": (lambda x, y: nisa.affine_select(indices().x == indices().p, x, 0.0), X * (F == P)),
    "off the diagonal": (
        lambda x, y: nisa.affine_select(indices().x != indices().p, x, 0.0),
        X * (F != P),
    ),
    "strided index": (
        lambda x, y: nl.copy(x[indices().p, 39 - 2 * nl.arange(20)[None, :]]),
        X[:, 39::-2],
    ),
}


@pytest.mark.parametrize("target", ["trn1", "trn2"])
@pytest.mark.parametrize("name", CASES)
def test_values(name, target):
    function, expected = CASES[name]
    assert_allclose(
        compute(on_tiles(function), X, Y, target=target), expected, rtol=1e-4, atol=1e-5
    )


def test_wide_operations_are_tiled():
    left, right = uniform(16, 8), uniform(16, 1100)
    kernel = on_tiles(lambda a, b: nl.matmul(a, b, transpose_x=True) + b[0, :])
    assert_allclose(compute(kernel, left, right), left.T @ right + right[0], atol=1e-5)
    tall = uniform(300, 20)
    assert_array_equal(compute(legacy.jit(lambda x: stored(nl.load_transpose2d(x))), tall), tall.T)


def test_assignment_and_accumulation_cost_no_extra_instruction():
    @legacy.jit
    def kernel(x):
        total = nl.zeros((40, 40), nl.float32, buffer=nl.psum)
        for k in nl.affine_range(2):
            tile = nl.ndarray((32, 40), x.dtype)
            tile[...] = nl.load(x[nl.ds(32 * k, 32), :])
            total[...] += nisa.nc_matmul(tile, tile)
        return stored(total)

    assert opcodes(kernel, X) == {"Load": 2, "Matmult": 2, "TensorCopy": 1, "Save": 1}
    assert_allclose(compute(kernel, X), X.T @ X, atol=1e-4)


def test_a_result_keeps_its_value_after_it_is_assigned():
    def function(x):
        squares = nl.square(x)
        x[...] = squares
        x[...] = x + 1
        return squares + x

    assert_allclose(compute(on_tiles(function), X), 2 * X * X + 1, rtol=1e-6)


def test_zeros_in_psum_are_real_when_no_matmul_fills_them():
    def function(x):
        total = nl.zeros(x.shape, nl.float32, buffer=nl.psum)
        total += x
        total[:, 0:10] += x[:, 10:20]
        return total

    assert_allclose(compute(on_tiles(function), X), X + np.where(F < 10, np.roll(X, -10, 1), 0))


def test_zeros_in_psum_stay_where_matmuls_do_not_reach():
    def function(x):
        dirty = stored(nl.matmul(x, x, transpose_x=True))
        total = nl.zeros((40, 40), nl.float32, buffer=nl.psum)
        total[:, 0:8] += nl.matmul(nl.load(dirty) * 0 + 1, x[0:40, 0:8], transpose_x=True)
        return total

    assert_allclose(
        compute(on_tiles(function), X), (X[:40].sum(0) * (F < 8)).repeat(40, 0), atol=1e-5
    )


@pytest.mark.parametrize("seed", range(8))
def test_masks_cut_edge_tiles(seed):
    height, width, skipped = np.random.default_rng(seed).integers((1, 6, 0), (300, 90, 5)).tolist()
    x = uniform(height, width)

    @legacy.jit
    def kernel(x):
        result = nl.full(x.shape, 7.0, x.dtype, buffer=nl.shared_hbm)
        p, f = nl.mgrid[0:128, 0:32]
        for i in nl.affine_range(3):
            for j in nl.affine_range(3):
                row, column = 128 * i + p, 32 * j + f
                inside = (row < height) & (column < width) & (column >= skipped)
                tile = nl.exp(nl.load(x[row, column], mask=inside), mask=inside)
                nl.store(result[row, column], tile, mask=inside)
        return result

    assert_allclose(
        compute(kernel, x), np.where(np.arange(width) < skipped, 7, np.exp(x)), rtol=1e-6
    )


def test_two_masks_on_one_operand_both_count():
    @legacy.jit
    def kernel(x):
        p, f = nl.mgrid[0:64, 0:40]
        tile = nl.load(x)
        return stored(nisa.nc_matmul(tile[p, f][p < 20][p < 32], tile[p, f][p < 20]))

    assert_allclose(compute(kernel, X), X[:20].T @ X[:20], atol=1e-4)


def test_a_negative_position_in_an_arange_counts_from_its_end():
    kernel = legacy.jit(lambda x: stored(nl.load(x[:, nl.arange(8, 16)[-1] + nl.arange(4)])))
    assert_array_equal(compute(kernel, X), X[:, 15:19])


def test_an_operand_can_carry_a_matmuls_mask():
    def function(x, y):
        p, f = indices()
        return nl.matmul(x[p, f][p < 50], y[p, f][p < 50], transpose_x=True)

    assert_allclose(compute(on_tiles(function), X, Y), X[:50].T @ Y[:50], atol=1e-4)


def test_loop_reduce_starts_from_the_first_iteration():
    def function(x):
        total = nl.ndarray((64, 10), nl.float32)
        for i in nl.affine_range(4):
            total[...] = nl.loop_reduce(x[:, nl.ds(10 * i, 10)], op=np.max, loop_indices=[i])
        return total

    assert_array_equal(compute(on_tiles(function), -Y), -Y.reshape(64, 4, 10).min(1))


def test_loop_reduce_keeps_a_total_of_its_own_for_each_other_index():
    @legacy.jit
    def kernel(x):
        result = nl.ndarray((64, 10), x.dtype, buffer=nl.shared_hbm)
        for k in nl.affine_range(4):
            for j in nl.affine_range(2):
                part = nl.load(x[:, nl.ds(10 * k + 5 * j, 5)])
                total = nl.loop_reduce(part, op=np.add, loop_indices=[k])
                nl.store(result[:, nl.ds(5 * j, 5)], total)
        return result

    assert_allclose(compute(kernel, X), X.reshape(64, 4, 10).sum(1), atol=1e-5)


def test_a_type_that_numpy_lacks_keeps_its_meaning_through_numpy():
    def function(x):
        halves = nl.load(nl.shared_constant(nl.static_cast(np.full((64, 1), 0.5), nl.bfloat16)))
        assert halves.dtype == nl.bfloat16 and np.dtype(nl.bfloat16).itemsize == 2
        return x * halves

    assert_array_equal(compute(on_tiles(function), X), X / 2)


def test_a_placement_function_is_called_by_keyword():
    def place(banks, idx, pdim_size, fdim_size):
        assert (pdim_size, fdim_size) == (64, 160)
        return banks[idx[0]], 0, 0

    def function(x):
        buffer = legacy.compiler.psum.alloc(functools.partial(place, banks=[3, 3]))
        tiles = nl.ndarray((2, nl.par_dim(64), 40), x.dtype, buffer=buffer)
        tiles[0] = x
        return tiles[1]

    assert_array_equal(compute(on_tiles(function), X), X)


def test_blocks_placed_by_hand_take_turns():
    @legacy.jit
    def kernel(x, kept):
        buffer = legacy.compiler.sbuf.mod_alloc(base_addr=64, num_free_tiles=(2,))
        tiles = nl.ndarray((4, nl.par_dim(64), 10), x.dtype, buffer=buffer)
        for i in nl.affine_range(4):
            tiles[i] = nl.load(x[:, nl.ds(10 * i, 10)])
        return stored(tiles[kept])

    assert_array_equal(compute(kernel, X, 2), X[:, 20:30])
    with pytest.raises(Error, match="overwritten_tile"):
        compute(kernel, X, 1)


def test_a_tile_of_indices_gathers_and_adds():
    @legacy.jit
    def kernel(x):
        rows, f = nisa.iota(2 * nl.arange(32)[:, None] + 1, dtype=nl.int32), nl.arange(40)[None, :]
        result = stored(nl.load(x))
        nl.atomic_rmw(result[rows, f], value=nl.load(x[rows, f]), op=np.add)
        return result

    assert_array_equal(compute(kernel, X), X * (1 + P % 2))


@pytest.mark.parametrize("grid", [(4, 2), "2*nc(2),2", "nc(2)*2x2"])
def test_a_grid_runs_every_program(grid):
    @legacy.jit
    def kernel(x):
        result = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm)
        height = len(x) // nl.num_programs(0)
        part = nl.ds(nl.program_id(0) * height, height), nl.ds(nl.program_id(1) * 20, 20)
        nl.store(result[part], nl.load(x[part]) + 1)
        return result

    assert_array_equal(compute(kernel, X, grid=grid), X + 1)


def test_a_kernel_that_returns_nothing_gives_what_it_wrote():
    kernel = legacy.jit(lambda x, out: nl.store(out, nl.load(x) * 2))
    assert_array_equal(compute(kernel, X, Y), 2 * X)


@pytest.mark.parametrize(
    "types",
    [
        "int32 float16 float16",
        "float32 tfloat32 float32",
        "float16 bfloat16 float32",
        "float8_e4m3 float16 float16",
        "float8_e4m3 float8_e5m2 bfloat16",
        "uint8 uint16 uint16",
        "uint16 int32 int32",
        "int8 uint8 int16",
        "int8 uint16 int32",
        "int32 uint32 float32",
        "bool int8 int8",
    ],
)
def test_a_result_has_the_promoted_type(types):
    first, second, promoted = types.split()

    def add(x):
        a, b = nl.copy(x, dtype=first), nl.copy(x, dtype=second)
        assert (a + b).dtype == (b + a).dtype == promoted
        return a + b

    assert opcodes(on_tiles(add), X)["TensorTensor"] == 1


@pytest.mark.parametrize("style", ["while", "range"])
def test_a_scalar_makes_a_run_time_loop(style):
    @legacy.jit
    def kernel(x, count):
        tile, left, going = nl.load(x), nl.load(count), legacy.typing.scalar(True)
        if style == "range":
            for _ in nl.sequential_range(legacy.typing.scalar(count)):
                tile[...] = tile * 2
        while style == "while" and going:
            tile[...] = tile * 2
            left[...] = left - 1
            going = legacy.typing.scalar(left) > 0
        return stored(tile)

    assert_array_equal(compute(kernel, X, np.int32([[3]]), trip_count=2), 8 * X)


def test_all_reduce_joins_two_cores():
    @legacy.jit
    def kernel(x):
        result, core = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm), nl.program_id(0)
        half = nl.ds(32 * core, 32)
        nl.store(result[half], nl.all_reduce(nl.load(x[half]), np.add, program_axes=[core]))
        return result

    assert_array_equal(compute(kernel, X, grid="nc(2)"), X + np.roll(X, 32, 0))


def test_an_address_counter_in_a_loop_moves_once():
    @legacy.jit
    def kernel(x):
        result, address = nl.ndarray(x.shape, x.dtype, buffer=nl.shared_hbm), 0
        for column in nl.affine_range(40):
            place = legacy.compiler.sbuf.mod_alloc(base_addr=address)
            tile = nl.ndarray((64, 1), x.dtype, buffer=place)
            address += 100_000
            tile[...] = nl.load(x[:, column])
            nl.store(result[:, column], tile)
        return result

    assert_array_equal(compute(kernel, X), X)
