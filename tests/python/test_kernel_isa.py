"""Each operation of the current nki.isa gives the values that AWS's reference describes."""

import numpy as np
import pytest
from kernels import compute, instructions, nki, opcodes, uniform
from numpy.testing import assert_allclose, assert_array_equal
from trntune import Error

nl, nisa = nki.language, nki.isa
X, Y, V = uniform(32, 24), uniform(32, 24, seed=1), uniform(32, 1)
PICKS = (uniform(32, 24, seed=2) > 0).astype(np.uint8)
RESET, REDUCE, LOAD = (nisa.reduce_cmd[name] for name in ("reset_reduce", "reduce", "load_reduce"))


def stored(tile):
    result = nl.ndarray(tile.shape, tile.dtype, nl.shared_hbm)
    nl.store(result, tile)
    return result


def apply(operation, inputs, shape, dtype=nl.float32, buffer=nl.sbuf, **options):
    """Runs operation(dst, *tiles)."""

    def kernel(*tensors):
        dst = nl.ndarray(shape, dtype, buffer)
        operation(dst, *map(nl.load, tensors))
        return stored(dst)

    return compute(kernel, *inputs, **{"target": "trn3", **options})


def scratch(like):
    return nl.ndarray(like.shape, nl.float32)


def scan():
    result, state = np.empty_like(X), V[:, 0]
    for i in range(X.shape[1]):
        state = result[:, i] = X[:, i] * state + Y[:, i]
    return result


def chained_sum(d, x, y):
    nisa.activation(scratch(x), nl.square, x, reduce_op=nl.add, reduce_cmd=RESET)
    nisa.activation(scratch(x), nl.copy, y, reduce_op=nl.add, reduce_cmd=REDUCE, reduce_res=d)


def moments(d, x):
    stats = nl.ndarray((32, 12), nl.float32)
    nisa.bn_stats(stats[:, :6], x[:, :10])
    nisa.bn_stats(stats[:, 6:], x[:, 10:])
    nisa.bn_aggr(d, stats)


def copy_where(d, x, y, picks):
    nisa.tensor_copy(d, y)
    nisa.tensor_copy_predicated(d, x, picks, reverse_pred=True)


def largest(x):
    top = nl.ndarray((32, 8), nl.float32)
    nisa.max8(top, x)
    return top


def in_range(d, x, v):
    low, high = nl.full((32, 1), 13.0, nl.float32), nl.add(nl.multiply(v, 5.0), 25.0)
    nisa.range_select(d, x, nl.greater_equal, nl.less, low, high, range_start=10)


COLUMNS, ROWS = np.arange(24), np.arange(32)[:, None]
EIGHTH = np.sort(X)[:, -8:-7]
INDICES = (uniform(32, 5, low=0, high=24)).astype(np.uint32)
CASES = {
    "memset": (lambda d: nisa.memset(d, -np.inf), [], np.full((4, 3), -np.inf)),
    "tensor_tensor": (lambda d, x, y: nisa.tensor_tensor(d, x, y, nl.subtract), [X, Y], X - Y),
    "power": (lambda d, x, y: nisa.tensor_tensor(d, x, y, nl.power), [abs(X), Y], abs(X) ** Y),
    "tensor_scalar": (
        lambda d, x, v: nisa.tensor_scalar(d, x, nl.subtract, v, True, nl.maximum, 0.25),
        [X, V],
        np.maximum(V - X, 0.25),
    ),
    "unary operators": (
        lambda d, x: nisa.tensor_scalar(d, x, nl.square, None, op1=nl.reciprocal),
        [X],
        X**-2,
    ),
    "relu as an operator": (lambda d, x: nisa.tensor_scalar(d, x, nl.relu, 0), [X], X * (X > 0)),
    "scalar_tensor_tensor": (
        lambda d, x, v, y: nisa.scalar_tensor_tensor(
            d, x, nl.multiply, v, nl.subtract, y, reverse1=True
        ),
        [X, V, Y],
        Y - X * V,
    ),
    "scan": (
        lambda d, x, y, v: nisa.tensor_tensor_scan(d, x, y, v, nl.multiply, nl.add),
        [X, Y, V],
        scan(),
    ),
    "cumulative": (
        lambda d, x, v: nisa.tensor_scalar_cumulative(d, x, nl.multiply, nl.add, 2.0, v, LOAD),
        [X, V],
        V + np.cumsum(2 * X, 1),
    ),
    "tensor_scalar_reduce": (
        lambda d, x: nisa.tensor_scalar_reduce(
            scratch(x), x, nl.add, 1.0, nl.max, d, reduce_res_negate=True
        ),
        [X],
        -(X + 1).max(1, keepdims=True),
    ),
    "tensor_reduce": (
        lambda d, x: nisa.tensor_reduce(d, nl.add, x.reshape((32, 2, 3, 4)), (2, 3), negate=True),
        [X],
        -X.reshape(32, 2, 12).sum(2),
    ),
    "partition_reduce": (
        lambda d, x: nisa.tensor_partition_reduce(d, nl.max, x),
        [X],
        X.max(0, keepdims=True),
    ),
    "activation": (
        lambda d, x, v: nisa.activation(d, nl.tanh, x, v, 2.0),
        [X, V],
        np.tanh(2 * X + V),
    ),
    "scale alone": (lambda d, x, v: nisa.activation(d, nl.exp, x, scale=v), [X, V], np.exp(X * V)),
    "chained sum": (chained_sum, [X, Y], (X * X + Y).sum(1, keepdims=True)),
    "activate2": (
        lambda d, x: nisa.activate2(d, nl.prelu, x, 2.0, 0.5, nl.multiply, nl.subtract, 0.1),
        [X],
        np.maximum(2 * X - 0.5, 0.1 * (2 * X - 0.5)),
    ),
    "activate2 from a tile": (
        lambda d, x, v: nisa.activate2(d, nl.exp, x, v, 0, nl.subtract, nl.bypass, reverse0=True),
        [X, V],
        np.exp(V - X),
    ),
    "average": (
        lambda d, x: nisa.tensor_partition_reduce(d, nl.average, x),
        [X],
        X.mean(0, keepdims=True),
    ),
    "rsqrt": (lambda d, x: nisa.tensor_copy(d, nl.rsqrt(x)), [X + 2], (X + 2) ** -0.5),
    "a comparison keeps its type": (
        lambda d, x: nisa.tensor_copy(d, nl.greater(x, 0).view(nl.float32)),
        [X],
        1.0 * (X > 0),
    ),
    "0.2 affine_select": (
        lambda d, x: nisa.affine_select(d, [[-1, 24]], 2, 1, x, -9.0, nl.greater_equal),
        [X],
        np.where(ROWS + 2 >= COLUMNS, X, -9),
    ),
    "0.2 dst_rmw_op": (
        lambda d, x, y: (
            nisa.tensor_copy_dynamic_src(d, x),
            nisa.dma_copy(d, y, dst_rmw_op=nl.add),
        ),
        [X, Y],
        X + Y,
    ),
    "0.2 last axis": (
        lambda d, x: nisa.tensor_reduce(d, nl.add, x.reshape((32, 2, 12)), 1),
        [X],
        X.reshape(32, 2, 12).sum(2),
    ),
    "exponential": (lambda d, x, v: nisa.exponential(d, x, v), [X, V], np.exp(X - V)),
    "reciprocal": (nisa.reciprocal, [X], 1 / X),
    "bn_stats": (moments, [X], np.stack([X.mean(1), X.var(1)], 1)),
    "vector transpose": (nisa.nc_transpose, [X], X.T),
    "shuffle": (
        lambda d, x: nisa.nc_stream_shuffle(d, x, [(i + 1) % 32 for i in range(32)]),
        [X],
        np.roll(X, -1, 0),
    ),
    "iota": (
        lambda d: nisa.iota(d, [[10, 2], [-1, 12]], 7, 100),
        [],
        7 + 100 * ROWS + COLUMNS // 12 * 10 - COLUMNS % 12,
    ),
    "affine_select": (
        lambda d, x: nisa.affine_select(d, [[-1, 24]], 1, x, -9.0, nl.greater_equal, offset=2),
        [X],
        np.where(ROWS + 2 >= COLUMNS, X, -9),
    ),
    "predicated": (copy_where, [X, Y, PICKS], np.where(PICKS, Y, X)),
    "select_reduce": (
        lambda d, p, x, v: nisa.select_reduce(d, p, x, v),
        [PICKS, X, V],
        np.where(PICKS, X, V),
    ),
    "range_select": (
        in_range,
        [X, V],
        np.where((COLUMNS >= 3) & (COLUMNS < 15 + 5 * V), X, nl.fp32.min),
    ),
    "max8": (nisa.max8, [X], np.sort(X)[:, :-9:-1]),
    "find_index8": (
        lambda d, x: nisa.nc_find_index8(d, x, largest(x)),
        [X],
        np.argsort(-X)[:, :8].astype(np.uint32),
    ),
    "match_replace8": (
        lambda d, x: nisa.nc_match_replace8(d, x, largest(x), 5.0),
        [X],
        np.where(X >= EIGHTH, 5, X),
    ),
    "gather": (nisa.nc_n_gather, [X, INDICES], np.take_along_axis(X, INDICES, 1)),
    "dma_compute": (lambda d, x, y: nisa.dma_compute(d, [x, y, x], nl.add), [X, Y], 2 * X + Y),
    "dma_transpose": (
        lambda d, x: nisa.dma_transpose(d, x.reshape((32, 2, 12))),
        [X],
        X.reshape(32, 2, 12).T,
    ),
    "sequence_bounds": (
        nisa.sequence_bounds,
        [np.array([[1, 1, 2, 0]], np.float32)],
        np.array([[[0, 0, 2, 4], [2, 2, 3, -1]]]),
    ),
    "nonzero_with_count": (
        lambda d, x: nisa.nonzero_with_count(d, x, 16),
        [np.array([[0, 1, 1, 0]], np.float32)],
        np.array([[17, 18, -1, -1, 2]], np.int32),
    ),
    "dropout": (
        lambda d, x, p: nisa.dropout(d, x, p),
        [X, (V > 0).astype(np.float32)],
        X * (V <= 0),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_values(name):
    operation, inputs, expected = CASES[name]
    dtype = expected.dtype if expected.dtype in (np.uint32, np.int32) else nl.float32
    assert_allclose(apply(operation, inputs, expected.shape, dtype), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("flags", "times"), [((None, None), 2), ((None, False), 1), ((False, True, None), 3)]
)
def test_matmuls_accumulate_unless_told_otherwise(flags, times):
    def products(d, x, y):
        for flag in flags:
            nisa.nc_matmul(d, x, y, accumulate=flag)

    assert_allclose(apply(products, [X, Y], (24, 24), buffer=nl.psum), times * X.T @ Y, atol=1e-5)


def test_double_row_contracts_the_first_free_dimension():
    left, right = np.round(uniform(32, 2, 16) * 4), np.round(uniform(32, 2, 8) * 4)

    def product(d, x, y):
        narrow = (nl.copy(tile, nl.float8_e4m3) for tile in (x, y))
        nisa.nc_matmul(d, *narrow, perf_mode=nisa.matmul_perf_mode.double_row)

    expected = left.reshape(64, 16).T @ right.reshape(64, 8)
    assert_array_equal(apply(product, [left, right], (16, 8), buffer=nl.psum), expected)


def test_local_gather_reads_indices_down_each_group_of_partitions():
    index = uniform(32, 2, low=0, high=12).astype(np.uint16)
    groups = [X[g : g + 16].reshape(16, 12, 2)[:, index[g : g + 16].T.flatten()] for g in (0, 16)]
    got = apply(lambda d, x, i: nisa.local_gather(d, x, i, 2), [X, 2 * index], (32, 32, 2))
    assert_array_equal(got, np.concatenate(groups))


VIEWS = {
    "steps": (lambda t: t[:, 1:20:3], X[:, 1:20:3]),
    "from the end": (lambda t: t[:, -5:], X[:, -5:]),
    "ellipsis": (lambda t: t.reshape((32, 4, 6))[..., 2], X[:, 2::6]),
    "permute": (
        lambda t: t.reshape_dim(1, (4, -1)).permute((0, 2, 1)),
        X.reshape(32, 4, 6).swapaxes(1, 2),
    ),
    "rearrange": (
        lambda t: t.rearrange(("b", ("h", "w")), ("b", "w", "h"), {"h": 4}),
        X.reshape(32, 4, 6).swapaxes(1, 2),
    ),
    "broadcast": (
        lambda t: t.slice(1, 2, 5).expand_dim(1).broadcast(1, 2),
        np.stack([X[:, 2:5]] * 2, 1),
    ),
    "flatten": (lambda t: t.reshape((32, 2, 3, 4)).select(1, 1).flatten_dims(1, 2), X[:, 12:]),
    "ap in a view's own terms": (lambda t: t[:, 4:12].ap([[8, 32], [2, 3]], 1), X[:, 5:11:2]),
    "ap of a view": (lambda t: t[:, 4:].ap([[24, 32], [2, 3]], offset=1), X[:, 5:11:2]),
    "view": (lambda t: t[:, 2:4].view(nl.uint8), X[:, 2:4].copy().view(np.uint8)),
}


@pytest.mark.parametrize("name", VIEWS)
def test_views(name):
    view, expected = VIEWS[name]
    assert_array_equal(compute(lambda x: stored(nl.copy(view(nl.load(x)))), X), expected)


def test_a_pattern_that_is_not_used_may_reach_outside():
    def kernel(x):
        rows = [x.ap([[24, 1], [1, 24]], offset=24 * row) for row in (31, 32)]
        return stored(nl.load(rows[0]))

    assert_array_equal(compute(kernel, X), X[31:])


def test_rows_are_gathered_and_scattered_by_run_time_indices():
    rows = np.array([[5], [0], [99], [31]], np.int32)

    def kernel(x, rows):
        index, tile = nl.load(rows), nl.zeros((4, 24), nl.float32)
        nisa.dma_copy(tile, x.vector_select(0, index), oob_mode=nisa.oob_mode.skip)
        result = nl.zeros(x.shape, nl.float32, nl.shared_hbm)
        nisa.dma_copy(result.ap([[24, 2], [1, 24]], vector_offset=index), tile[:2])
        register = nisa.register_alloc()
        nisa.register_load(register, index[0, 0])
        return (
            stored(tile),
            result,
            stored(nl.load(x.ap([[24, 1], [1, 24]], scalar_offset=register))),
        )

    gathered, scattered, one = compute(kernel, X, rows)
    assert_array_equal(gathered, [X[5], X[0], 0 * X[0], X[31]])
    assert_array_equal(scattered, X * np.isin(ROWS, (0, 5)))
    assert_array_equal(one, X[5:6])


def test_two_cores_exchange_tiles_and_share_hbm():
    def kernel(x):
        core = nl.program_id()
        theirs = nl.ndarray((16, 24), nl.float32)
        nisa.sendrecv(nl.load(x[nl.ds(16 * core, 16)]), theirs, 1 - core, 1 - core, pipe_id=0)
        swapped, doubled = (nl.ndarray(x.shape, x.dtype, nl.shared_hbm) for _ in range(2))
        nl.store(swapped[nl.ds(16 * core, 16)], theirs)
        nisa.core_barrier(swapped, (0, 1))
        half = nl.ds(12 * core, 12)
        nl.store(doubled[:, half], nl.multiply(nl.load(swapped[:, half]), 2))
        return doubled

    assert_array_equal(compute(kernel, X, grid=2), 2 * np.roll(X, 16, 0))


def test_tiles_placed_by_hand_share_their_bytes():
    def kernel(x):
        whole = nl.ndarray((32, 24), nl.float32, address=(0, 1024))
        tail = nl.ndarray((32, 4), nl.float32, address=(0, 1024 + 80))
        nisa.dma_copy(whole, x)
        return stored(tail)

    assert_array_equal(compute(kernel, X), X[:, 20:])


def test_a_collective_is_one_instruction():
    def kernel(x):
        result = nl.ndarray((128, 24), x.dtype, nl.shared_hbm)
        nki.collectives.all_gather([x], [result], nki.collectives.ReplicaGroup([[0, 1, 2, 3]]), 0)
        return result

    assert opcodes(kernel, X) == {"CollectiveCompute": 1}


def test_depends_on_orders_independent_instructions():
    def kernel(x, ordered):
        first, second = nl.ndarray(x.shape, x.dtype), nl.ndarray(x.shape, x.dtype)
        load, fill = nisa.dma_copy(first, x), nisa.memset(second, 1.0)
        if ordered:
            fill.depends_on(load)
        return stored(first), stored(second)

    for ordered in (False, True):
        (fill,) = (one for one in instructions(kernel, X, ordered) if one["opcode"] == "Memset")
        assert bool(fill.get("dependencies")) == ordered


@pytest.mark.parametrize(
    ("mode", "disabled", "expected"), [(0, True, "None"), (1, True, "SWDGE"), (2, False, "HWDGE")]
)
def test_descriptor_modes(mode, disabled, expected):
    def kernel(x):
        result = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        nisa.dma_copy(result, x, dge_mode=mode)
        return result

    assert instructions(kernel, X, disable_dge=disabled)[0]["dge_type"] == expected


def test_topk_searches_each_16_partitions_column_by_column():
    def kernel(x):
        values, indices = nl.ndarray((32, 20), nl.bfloat16), nl.ndarray((32, 20), nl.uint32)
        nisa.topk(values, indices, nl.load(x, nl.bfloat16), n=70)
        return stored(nl.copy(values, nl.float32)), stored(indices)

    def by_group(tile):
        return tile.reshape(2, 16, -1).transpose(0, 2, 1).reshape(2, -1)

    x = np.random.default_rng(0).permutation(160).reshape(32, 5).astype(np.float32)
    values, indices = compute(kernel, x)
    searched = by_group(x)[:, :70]
    assert_array_equal(by_group(values)[:, :20], np.sort(searched)[:, -20:])
    assert_array_equal(by_group(indices)[:, :20], np.argsort(searched)[:, -20:])


def test_a_gathering_transpose_takes_its_indices_column_by_column():
    def kernel(x, rows):
        tile = nl.ndarray((24, 256), x.dtype)
        nisa.dma_transpose(tile, x.ap([[24, 256], [1, 24]], vector_offset=nl.load(rows)))
        return stored(tile)

    x, rows = X.astype(np.float16), np.random.default_rng(0).integers(0, 32, (128, 2), np.uint32)
    assert_array_equal(compute(kernel, x, rows), x[rows.T.ravel()].T)


@pytest.mark.parametrize("name", ["all_gather_v", "all_to_all_v"])
def test_a_collective_of_run_time_length_is_timed_but_not_run(name):
    def kernel(x, counts):
        result = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        getattr(nki.collectives, name)([x], [result], [[0, 1, 2, 3]], counts)
        return result

    counts = np.zeros((3, 4), np.uint32)
    assert opcodes(kernel, X, counts)["CollectiveCompute"] == 1
    with pytest.raises(Error, match="can be timed, but not run"):
        compute(kernel, X, counts)


def test_a_shape_equals_a_list_and_an_empty_view_can_be_made():
    def kernel(x):
        assert x.shape == [32, 24] and x.shape == (32, 24) and x.shape != [24, 32]
        assert x[32:].shape == (0, 24)
        return stored(nl.load(x))

    assert_array_equal(compute(kernel, X), X)


def test_spellings_of_nki_0_2():
    def kernel(x: nki.tensor):
        identity = nl.load(nl.shared_constant(nki.tensor.identity(32, nl.int8)), nl.float32)
        product, result = nl.ndarray(x.shape, x.dtype, nl.psum), scratch(x)
        nisa.nc_matmul(product, identity, nl.load(x))
        nisa.tensor_scalar(result, product, nl.add, 1.0, dtype=nl.float32)
        return stored(result)

    assert_array_equal(compute(kernel, X), X + 1)


def test_a_slice_can_start_at_a_register():
    def kernel(x):
        result = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
        nl.fori_loop(0, 32, lambda i: nisa.dma_copy(result[nl.ds(i, 8)], x[nl.ds(i, 8)]), step=8)
        return result

    assert_array_equal(compute(kernel, X), X)


def test_two_cores_share_a_result_that_is_declared_in_their_own_hbm():
    def kernel(x):
        result, half = nl.ndarray(x.shape, x.dtype, nl.hbm), nl.ds(16 * nl.program_id(), 16)
        nisa.dma_copy(result[half], x[half])
        return result

    assert_array_equal(compute(kernel, X, grid=2), X)


def test_a_kernels_class_is_a_dataclass_and_math_needs_no_import():
    class Tiling(nl.NKIObject):
        rows: int
        mask: object
        size: int = 10

        def __post_init__(self):
            self.count = math.ceil(self.rows / self.size)  # noqa: F821

    def kernel(x):
        tiling = Tiling(len(x))
        assert tiling.mask is None
        return stored(nl.load(x[: tiling.count]))

    assert_array_equal(compute(kernel, X), X[:4])
