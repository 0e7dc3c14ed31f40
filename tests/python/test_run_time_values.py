"""What only values show: the length of run-time loops, ranges, and random numbers."""

import numpy as np
import pytest
from kernels import compute, legacy, nki, opcodes, uniform
from numpy.testing import assert_allclose, assert_array_equal
from trntune.errors import Error

nl, nisa = nki.language, nki.isa
X = uniform(4, 8)


def stored(tile):
    result = nl.ndarray(tile.shape, tile.dtype, buffer=nl.shared_hbm)
    nl.store(result, tile)
    return result


def doubling(style):
    def kernel(x, count):
        tile, left = nl.load(x), nl.load(count)
        bound = nisa.register_alloc(left)

        def double(_=None):
            nisa.tensor_tensor(tile, tile, tile, nl.add)
            nisa.tensor_scalar(left, left, nl.subtract, 1)
            return nisa.register_alloc(left)

        if style == "fori_loop":
            nl.fori_loop(0, bound, double)
        elif style == "while_loop":
            nl.while_loop(bound, double)
        elif style == "dynamic_range":
            for _ in nl.dynamic_range(bound):
                double()
        elif style == "do while":
            condition = nisa.register_alloc(1)
            while condition:
                condition = double()
        else:
            while bound > 0:
                bound = double()
        return stored(tile)

    return kernel


@pytest.mark.parametrize("style", ["do while", "fori_loop", "while_loop", "dynamic_range", "while"])
def test_the_data_decides_a_loop_whatever_the_trip_count(style):
    kernel = doubling(style)
    for count in (int(style == "do while"), 2, 3, 21):
        assert_array_equal(compute(kernel, X, np.int32([[count]]), trip_count=3), 2**count * X)
    assert opcodes(kernel, X, "s32[1,1]", trip_count=3)["TensorTensor"] == 3


def test_nested_loops_follow_both_of_their_bounds():
    def kernel(x, rows, spans):
        total, row = nl.zeros((1, 8), nl.float32), nl.ndarray((1, 8), nl.float32)
        for i in nl.dynamic_range(nisa.register_alloc(rows)):
            first, last = (nisa.register_alloc(spans[i : i + 1, j : j + 1]) for j in (0, 1))
            for k in nl.dynamic_range(first, last):
                nisa.dma_copy(row, x[k : k + 1, :])
                nisa.tensor_tensor(total, total, row, nl.add)
        return stored(total)

    spans = np.int32([[1, 4], [2, 2], [0, 1], [0, 900]])
    result = compute(kernel, X, np.int32([[3]]), spans, trip_count=1)
    assert_allclose(result[0], X.sum(0), rtol=1e-5, atol=1e-6)
    with pytest.raises(Error, match=r"test_run_time_values.py:\d+: "):
        compute(kernel, X, np.int32([[4]]), spans, trip_count=1)


def test_a_legacy_loop_around_a_run_time_one_differs_in_each_iteration():
    old = legacy.language

    @legacy.jit
    def kernel(x, counts):
        result = old.ndarray(x.shape, x.dtype, buffer=old.shared_hbm)
        for i in old.affine_range(4):
            row = old.load(x[i : i + 1, :])
            for _ in old.sequential_range(legacy.typing.scalar(counts[i : i + 1, :])):
                row[...] = old.add(row, row)
            old.store(result[i : i + 1, :], row)
        return result

    counts = np.int32([[3], [0], [1], [2]])
    assert_array_equal(compute(kernel, X, counts, trip_count=2), X * 2.0**counts)


def test_a_loop_that_the_data_never_ends_is_refused():
    def kernel(count):
        tile = nl.load(count)
        while nisa.register_alloc(tile):
            for _ in range(500):
                nisa.memset(tile, 1)
        return stored(tile)

    with pytest.raises(Error, match=r"values.py:\d+: .* has not ended after \d+ iterations"):
        compute(kernel, np.int32([[1]]), trip_count=1)


KERNEL_FILE = """
import nki.isa as nisa
import nki.language as nl

def halve(x, count):
    tile = nl.load(x)
    for _ in nl.dynamic_range(nisa.register_alloc(count)):
        nisa.tensor_scalar(tile, tile, nl.multiply, 0.5)
    result = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    nl.store(result, tile)
    return result
"""


def test_run_traces_a_kernel_again_and_refuses_a_saved_program_of_another_length(trntune):
    (trntune.folder / "k.py").write_text(KERNEL_FILE)
    np.save(trntune.folder / "x.npy", X)
    np.save(trntune.folder / "n.npy", np.int32([[4]]))
    kernel = ["k.py::halve", "--arg", "f32[4,8]", "--arg", "s32[1,1]"]
    inputs = ["--input", "x.npy", "--input", "n.npy", "-o", "values"]
    trntune("run", *kernel, *inputs)
    assert_array_equal(np.load(trntune.folder / "values/out0.npy"), X / 16)
    trntune("compile", *kernel, "--trip-count", "4", "-o", "four")
    trntune("run", "four/bir.json", *inputs)
    trntune("compile", *kernel, "--trip-count", "2", "-o", "two")
    assert "k.py:7: " in trntune.fails("run", "two/bir.json", *inputs)


REFERENCE = """
def halved(x, count):
    return x / 2.0 ** int(count[0, 0])

def halved_once(x, count):
    return x / 2
"""


def test_check_lets_the_data_decide_too(trntune):
    (trntune.folder / "k.py").write_text(KERNEL_FILE + REFERENCE)
    np.save(trntune.folder / "x.npy", X)
    np.save(trntune.folder / "n.npy", np.int32([[4]]))
    kernel = ["check", "k.py::halve", "--arg", "f32[4,8]", "--arg", "s32[1,1]", "--reference"]
    inputs = ["--input", "x.npy", "--input", "n.npy"]
    trntune(*kernel, "k.py::halved", *inputs)
    trntune(*kernel, "k.py::halved", "--trip-count", "40")
    trntune(*kernel, "k.py::halved_once", *inputs, "--trip-count", "1", status=1)


def activated(op, keep):
    """Only the columns in `keep` reach the result."""

    def kernel(x):
        tile = nl.load(x)
        unused = nl.ndarray(x.shape, x.dtype)
        nisa.activation(unused, nl.log, nl.zeros(x.shape, x.dtype))
        nisa.activation(tile, op, tile)
        nisa.tensor_copy(tile[:, 0:1], unused[:, 0:1])
        return stored(tile[:, keep])

    return kernel


@pytest.mark.parametrize(
    ("op", "inside", "outside", "words"),
    [
        ("log", 2.0**-64, 1e-30, r"Ln gets 1e-30, .* \[2\^-64, 2\^64\]"),
        ("sqrt", 2.0**118, -1, "Sqrt gets -1"),
        ("rsqrt", 2.0**-87, 0, "Rsqrt gets 0"),
        ("sin", -np.pi, 9, r"Sin gets 9, .* \[-pi, pi\]"),
        ("arctan", np.pi / 2, 2, "Arctan gets 2"),
        ("reciprocal", -(2.0**-42), 1e13, r"Reciprocal gets 1e\+13"),
    ],
)
def test_an_operand_out_of_range_fails_only_if_it_reaches_a_result(op, inside, outside, words):
    x = np.float32([[1, inside, outside]] * 2)
    assert np.isfinite(compute(activated(getattr(nl, op), slice(1, 2)), x)).all()
    with pytest.raises(Error, match=rf"test_run_time_values.py:\d+: the activation {words}"):
        compute(activated(getattr(nl, op), slice(1, 3)), x)


def test_an_index_out_of_bounds_is_named_with_its_bounds():
    def gather(x, indices):
        result = nl.ndarray(indices.shape, x.dtype)
        nisa.nc_n_gather(result, nl.load(x), nl.load(indices))
        return stored(result[:, 0:1])

    assert_array_equal(compute(gather, X, np.uint32([[7, 8]] * 4)), X[:, 7:])
    with pytest.raises(Error, match=r"the index 8 is outside .* takes 0 to 7"):
        compute(gather, X, np.uint32([[8, 7]] * 4))

    def load_row(x, index):
        row = nl.ndarray((1, 8), x.dtype)
        nisa.dma_copy(row, x.ap([[8, 1], [1, 8]], scalar_offset=nl.load(index), indirect_dim=0))
        return stored(row)

    with pytest.raises(Error, match=r"the index 4 is outside 'x', where .* takes 0 to 3"):
        compute(load_row, X, np.int32([[4]]))


def test_a_restored_generator_gives_its_numbers_again():
    def kernel(seeds):
        state = nl.ndarray(seeds.shape, nl.uint32)
        draws = [nl.ndarray((128, 4), nl.uint32) for _ in range(3)]
        nisa.rand_set_state(nl.load(seeds), engine=nisa.gpsimd_engine)
        nisa.rng(draws[0], engine=nisa.gpsimd_engine)
        nisa.rand_get_state(state, engine=nisa.gpsimd_engine)
        nisa.rng(draws[1], engine=nisa.gpsimd_engine)
        nisa.rand_set_state(state, engine=nisa.gpsimd_engine)
        nisa.rng(draws[2], engine=nisa.gpsimd_engine)
        return [stored(draw) for draw in draws]

    first, second, again = compute(kernel, np.arange(128 * 6, dtype=np.uint32).reshape(128, 6))
    assert_array_equal(second, again)
    assert np.unique([first, second]).size == 2 * first.size


def test_a_product_of_large_integers_rounds_unless_gpsimd_makes_it():
    def kernel(x):
        tile = nl.load(x)
        return stored(nl.multiply(tile, 60001)), stored(nl.multiply(tile, tile))

    x = np.uint32([[65001, 5]])
    by_scalar, by_tile = compute(kernel, x, target="trn1")
    assert_array_equal(by_scalar, (np.float32(x) * np.float32(60001)).astype(np.uint32))
    assert by_scalar[0, 0] != 65001 * 60001
    assert_array_equal(by_tile, x * x)


@pytest.mark.parametrize(("name", "expected"), [("sin", np.sin), ("cos", np.cos)])
def test_the_languages_sine_holds_beyond_one_turn(name, expected):
    def kernel(x):
        return stored(getattr(nl, name)(nl.load(x)))

    x = np.float32([np.linspace(-50, 50, 33), np.arange(-16, 17) * np.pi / 2])
    assert_allclose(compute(kernel, x), expected(x), atol=1e-5)
