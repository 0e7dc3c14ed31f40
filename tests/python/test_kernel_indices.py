"""Legacy index expressions and masks choose the elements that NumPy's would, or are refused."""

import random

import numpy as np
import pytest
from kernels import compute, legacy, uniform
from numpy.testing import assert_allclose, assert_array_equal
from trntune.errors import KernelError

nl, nisa = legacy.language, legacy.isa
X, Y = uniform(64, 40), uniform(64, 40, seed=1)


def on_tiles(function):
    @legacy.jit
    def kernel(*tensors):
        tile = function(*tensors, *nl.mgrid[0:64, 0:40])
        result = nl.ndarray(tile.shape, tile.dtype, buffer=nl.shared_hbm)
        nl.store(result, tile)
        return result

    return kernel


@pytest.mark.parametrize(
    "mask",
    [
        lambda p, f: (p < 9) and (f < 20),
        lambda p, f: (f < 9) or (f > 20),
        lambda p, f: 5 <= f < 20,
        lambda p, f: not f < 20,
        lambda p, f: f and p < 3,
    ],
    ids=["and", "or", "chain", "not", "index"],
)
def test_a_mask_that_python_would_drop_is_refused_at_its_line(mask):
    with pytest.raises(KernelError, match="join masks with `&`") as caught:
        compute(on_tiles(lambda x, p, f: nl.load(x, mask=mask(p, f))), X)
    assert (caught.value.file, caught.value.line) == (__file__, mask.__code__.co_firstlineno)


def test_a_mask_that_keeps_everything_may_be_joined_by_and():
    kernel = on_tiles(lambda x, p, f: nl.sum(nl.load(x), 1, mask=(p < 64) and (f < 20)))
    assert_allclose(compute(kernel, X)[:, 0], X[:, :20].sum(1), atol=1e-5)


def test_conditions_in_tiles_cannot_be_joined_by_and():
    def function(x, p, f):
        tile = nl.load(x)
        above, below = tile > 0, tile < 0.5
        return nl.where(above and below, tile, 0.0)

    with pytest.raises(KernelError, match="cannot branch on a tile's value"):
        compute(on_tiles(function), X)


@pytest.mark.parametrize("name", ["mean", "var"])
@pytest.mark.parametrize("on_operand", [False, True])
def test_a_masked_average_is_that_of_what_the_mask_keeps(name, on_operand):
    def function(x, p, f):
        tile, mask, average = nl.load(x)[p, f], (f >= 3) & (f < 20), getattr(nl, name)
        return average(tile[mask], 1) if on_operand else average(tile, 1, mask=mask)

    expected = getattr(X[:, 3:20], name)(1)
    assert_allclose(compute(on_tiles(function), X)[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize("kept", [0, 20])
@pytest.mark.parametrize(
    ("operation", "expected"),
    [
        (lambda x, mask: nl.load(x, dtype=nl.float16, mask=mask), X.astype(np.float16)),
        (lambda x, mask: nl.matmul(nl.load(x), nl.load(x), True, mask=mask), X.T @ X),
    ],
    ids=["another type", "another memory"],
)
def test_a_masked_result_that_must_be_copied_leaves_the_rest_alone(operation, expected, kept):
    def function(x, p, f):
        tile = nl.full(expected.shape, 7.0, nl.float32)
        for _ in range(4):
            tile[...] = operation(x, f < kept)
        return tile

    wanted = np.where(np.arange(40) < kept, expected, 7)
    assert_allclose(compute(on_tiles(function), X), wanted, atol=1e-4)


def test_a_softmax_keeps_its_operands_mask():
    kernel = on_tiles(lambda x, p, f: nl.softmax(nl.load(x)[p, f][f < 20])[:, :20])
    powers = np.exp(X[:, :20])
    assert_allclose(compute(kernel, X), powers / powers.sum(1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize("replaced", ["condition", "first half", "second half"])
def test_a_selection_may_replace_any_of_its_operands(replaced):
    def function(x, y, p, f):
        values, condition = nl.load(x), nl.greater(nl.load(y)[:, :20], 0, dtype=nl.float32)
        halves = values[:, :20], values[:, 20:]
        dst = condition if replaced == "condition" else halves[replaced == "second half"]
        dst[...] = nl.where(condition, *halves)
        return dst

    expected = np.where(Y[:, :20] > 0, X[:, :20], X[:, 20:])
    assert_array_equal(compute(on_tiles(function), X, Y), expected)


def test_a_transpose_in_blocks_may_replace_its_operand():
    def function(x, p, f):
        tile = nl.load(x)
        tile[...] = nisa.nc_transpose(tile, engine=nisa.vector_engine)
        return tile

    square = uniform(64, 64)
    assert_array_equal(compute(on_tiles(function), square), square.T)


def test_a_flat_index_may_be_divided_into_row_and_column():
    @legacy.jit
    def kernel(x):
        result = nl.ndarray((64, 5, 8), x.dtype, buffer=nl.shared_hbm)
        p, f = nl.mgrid[0:64, 0:10]
        for block in nl.affine_range(4):
            flat = 10 * block + f
            nl.store(result[p, flat // 8, flat % 8], nl.load(x[p, flat]))
        return result

    assert_array_equal(compute(kernel, X), X.reshape(64, 5, 8))


def test_a_divided_index_reads_what_numpy_does_or_is_refused():
    generator, cube, outcomes = random.Random(0), uniform(2, 20, 6), []
    for _ in range(75):
        start, step, count = (generator.randint(1, 6) for _ in range(3))
        divisor, shift = generator.choice([2, 3, 6, 6, 6]), generator.randint(0, 1)

        def chosen(x, arange, start=start, step=step, count=count, by=divisor, shift=shift):
            flat = start + step * arange(count)[None, :]
            return x[arange(2)[:, None], flat // by + shift, flat % by]

        try:
            got = compute(on_tiles(lambda x, *_, f=chosen: nl.load(f(x, nl.arange))), cube)
        except KernelError as error:
            assert "does not move in even steps" in str(error)
            outcomes.append("refused")
        else:
            assert_array_equal(got, chosen(cube, np.arange))
            outcomes.append("read")
    assert outcomes.count("read") > 30 and "refused" in outcomes


def test_arithmetic_on_blocks_is_refused_with_their_shape():
    kernel = on_tiles(lambda x, *_: nl.ones((3, nl.par_dim(64), 8), x.dtype) * nl.load(x)[:, 0])
    with pytest.raises(KernelError, match=r"\[3, 64, 8\] in sbuf is several tiles"):
        compute(kernel, X)
