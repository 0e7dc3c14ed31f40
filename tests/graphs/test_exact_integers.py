"""Integers that an f32 would round: sums, dots, and the 64-bit ones that no chip has."""

import numpy as np
import pytest
from graphs.commands import TARGETS, emit_kernel
from graphs.exact import NAMES, Graph, any_integers
from graphs.small_graphs import body

WIDE = [np.int32, np.uint32, np.int64, np.uint64]
FOLDS = {"add": np.add, "multiply": np.multiply, "maximum": np.maximum, "minimum": np.minimum}


def pair(dtype, shape=(12, 20)):
    numbers = np.random.default_rng(1)
    return any_integers(numbers, dtype, shape), any_integers(numbers, dtype, shape)


def by_python(function, dtype, *arrays):
    """On unbounded integers, and then wrapped."""
    exact = np.frompyfunc(function, len(arrays), 1)(*(x.astype(object) for x in arrays))
    return (exact % 2**64).astype(np.uint64).astype(dtype)


def quotient(x, y):
    return -1 if y == 0 else abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1)


@pytest.mark.parametrize("dtype", WIDE)
def test_arithmetic_is_exact_to_the_ends_of_the_type(trntune, dtype):
    x, y = pair(dtype)
    bits, count = np.iinfo(dtype).bits, y & dtype(127)
    graph = Graph(x=x, y=y, n=count)
    for instruction, function in {
        "add(x, y)": lambda a, b, n: a + b,
        "subtract(x, y)": lambda a, b, n: a - b,
        "multiply(x, y)": lambda a, b, n: a * b,
        "divide(x, y)": lambda a, b, n: quotient(a, b),
        "remainder(x, y)": lambda a, b, n: a - quotient(a, b) * b,
        "maximum(x, y)": lambda a, b, n: max(a, b),
        "abs(x)": lambda a, b, n: abs(a),
        "shift-left(x, n)": lambda a, b, n: a << n,
        "shift-right-logical(x, n)": lambda a, b, n: a % 2**bits >> n,
        "popcnt(x)": lambda a, b, n: (a % 2**bits).bit_count(),
    }.items():
        graph.gives(instruction, by_python(function, dtype, x, y, count))
    graph.gives("compare(x, y), direction=LT", x < y)
    graph.gives("convert(x)", x.astype(np.float32))
    graph.check(trntune, "--target", TARGETS[WIDE.index(dtype) % 3])


def test_a_power_takes_every_bit_of_its_exponent(trntune):
    x, y = pair(np.int32)
    y &= 0x7FFFFFFF
    graph = Graph(x=x, y=y)
    graph.gives("power(x, y)", by_python(lambda a, b: pow(a, b, 2**32), np.int32, x, y))
    graph.check(trntune)


@pytest.mark.parametrize("dtype", WIDE)
def test_reductions_windows_and_scatters(trntune, dtype):
    x, y = (values | dtype(1) for values in pair(dtype, (6, 9)))
    name, limits, rows = NAMES[np.dtype(dtype)], np.iinfo(dtype), np.int32([1, 4, 1, 0, 1, 4])
    scalars = f"a: {name}[] b: {name}[]"
    callees = "".join(f"by_{op} " + body(scalars, f"c = {name}[] {op}(a, b)") for op in FOLDS)
    graph = Graph(callees, x=x, y=y, rows=rows)
    for (op, fold), start in zip(FOLDS.items(), (0, 1, limits.min, limits.max), strict=True):
        graph.let(f"no_{op} = {name}[] constant({start})")
        using = f"to_apply=by_{op}"
        graph.gives(f"reduce(x, no_{op}), dimensions={{0}}, {using}", fold.reduce(x, 0, dtype))
        graph.gives(
            f"reduce-window(x, no_{op}), window={{size=1x9 pad=0_0x8_0}}, {using}",
            fold.accumulate(x, 1, dtype),
        )
        scattered = x.copy()
        fold.at(scattered, rows, y)
        graph.gives(
            "scatter(x, rows, y), update_window_dims={1}, inserted_window_dims={0}, "
            f"scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, {using}",
            scattered,
        )
    graph.check(trntune)


def test_a_long_sum(trntune):
    x = any_integers(np.random.default_rng(2), np.int32, (3, 20000))
    graph = Graph("plus " + body("a: s32[] b: s32[]", "c = s32[] add(a, b)"), x=x)
    graph.let("none = s32[] constant(0)")
    graph.gives("reduce(x, none), dimensions={1}, to_apply=plus", x.sum(1, np.int32))
    graph.check(trntune)


@pytest.mark.parametrize("target", TARGETS)
def test_a_dot_of_bytes_whose_sum_passes_an_f32(trntune, target):
    numbers = np.random.default_rng(3)
    x, y = (numbers.integers(100, 128, shape, np.int8) for shape in ((20, 4100), (4100, 30)))
    graph = Graph(x=x, y=y)
    dimensions = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
    graph.gives(f"dot(x, y), {dimensions}", x.astype(np.int32) @ y.astype(np.int32))
    graph.check(trntune, "--target", target)
    graph.check(trntune, "--target", target, "--random-design", 1)


def test_a_convolution_of_bytes(trntune):
    numbers = np.random.default_rng(4)
    x, w = (numbers.integers(200, 256, shape, np.uint8) for shape in ((1, 150, 12), (8, 150, 5)))
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(np.int32), 5, 2)
    graph = Graph(x=x, w=w)
    graph.gives(
        "convolution(x, w), window={size=5}, dim_labels=bf0_oi0->bf0",
        np.einsum("bipk,oik->bop", windows, w.astype(np.int32)),
    )
    graph.check(trntune)


@pytest.mark.parametrize("dtype", [np.int16, np.uint32, np.int64])
def test_dots_wrap(trntune, dtype):
    x, y = pair(dtype)
    graph = Graph(x=x, y=y)
    graph.gives("dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={1}", x @ y.T)
    graph.check(trntune)


def test_words_survive_a_change_of_partition_axis(trntune):
    x = any_integers(np.random.default_rng(5), np.int32, (140, 150))
    graph = Graph("either " + body("a: s32[] b: s32[]", "c = s32[] or(a, b)"), x=x >> 9 << 9 | 1)
    graph.let(
        "none = s32[] constant(0)",
        "bits = s32[150] reduce(x, none), dimensions={0}, to_apply=either",
        "spread = s32[140,150] broadcast(bits), dimensions={1}",
    )
    graph.gives("subtract(x, spread)", graph.inputs["x"] - np.bitwise_or.reduce(x >> 9 << 9 | 1))
    for seed in range(4):
        graph.check(trntune, "--random-design", seed)


def test_a_kernel_takes_and_returns_pairs_of_words(trntune):
    x, y = pair(np.int64)
    graph = Graph(x=x, y=y)
    graph.let("odd = s64[] constant(6364136223846793005)")
    graph.let("factor = s64[12,20] broadcast(odd), dimensions={}")
    graph.gives("multiply(x, factor)", x * 6364136223846793005)
    graph.gives("subtract(x, y)", x - y)
    graph.check(trntune)
    graph.check_kernel_of_pairs(trntune)


def test_what_fits_a_word_stays_one(trntune):
    table, ids = np.arange(80, dtype=np.float32).reshape(10, 8), np.int64([3, 9, 0])
    graph = Graph(table=table, ids=ids)
    graph.gives(
        "gather(table, ids), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, "
        "index_vector_dim=1, slice_sizes={1,8}",
        table[ids],
    )
    graph.let("places = s64[9] iota(), iota_dimension=0")
    graph.gives("multiply(places, places)", np.arange(9) ** 2)
    graph.check(trntune)
    text, _ = emit_kernel(trntune, "graph")
    assert "32[3]'" in text and "last dimension of 2" not in text


def test_a_sum_across_ranks(trntune):
    x = any_integers(np.random.default_rng(6), np.int32, (4, 8))
    graph = Graph("plus " + body("a: s32[] b: s32[]", "c = s32[] add(a, b)"), x=x)
    graph.gives("all-reduce(x), replica_groups={{0,1,2}}, to_apply=plus", x * np.int32(3))
    graph.check(trntune)
