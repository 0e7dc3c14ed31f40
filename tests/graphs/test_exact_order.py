"""Sorts, top-ks and arg-reductions of NaNs and of integers that an f32 would take for equal."""

import numpy as np
import pytest
from graphs.exact import NAMES, Graph, any_integers, shape_of
from graphs.small_graphs import body, call

LARGEST = np.finfo(np.float32).max
SPECIAL = np.float32([np.nan, -np.nan, np.inf, -np.inf, 0, -0.0, LARGEST, -LARGEST, 1, 2, 1e-37])


def total_order(x):
    if x.dtype.kind != "f":
        return x
    bits = x.view(np.int32)
    return np.where(bits < 0, bits ^ 0x7FFFFFFF, bits)


def rows_of(dtype, shape):
    numbers = np.random.default_rng(0)
    if dtype == np.float32:
        return numbers.choice(SPECIAL, shape)
    close = numbers.integers(0, 50, shape).astype(dtype) + dtype(np.iinfo(dtype).max // 5 * 4)
    return np.where(numbers.random(shape) < 0.7, close, any_integers(numbers, dtype, shape))


def gives_pair(graph, name, instruction, x, places):
    values, places = np.take_along_axis(x, places, -1), places.astype(np.int32)
    graph.let(f"{name} = ({shape_of(values)}, {shape_of(places)}) {instruction}")
    graph.gives(f"get-tuple-element({name}), index=0", values)
    graph.gives(f"get-tuple-element({name}), index=1", places)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint32, np.int64])
def test_sorts_top_ks_and_arg_reductions(trntune, dtype):
    x, name = rows_of(dtype, (5, 30)), NAMES[np.dtype(dtype)]
    kind = ", type=TOTALORDER" if dtype == np.float32 else ""
    pairs = f"a: {name}[] b: {name}[] i: s32[] j: s32[]"
    graph = Graph("less " + body(pairs, f"c = pred[] compare(a, b), direction=LT{kind}"), x=x)
    rising, falling = (np.argsort(key, -1, "stable") for key in (total_order(x), ~total_order(x)))
    graph.let("places = s32[5,30] iota(), iota_dimension=1")
    gives_pair(graph, "sorted", "sort(x, places), dimensions={1}, to_apply=less", x, rising)
    for k in 1, 11:
        gives_pair(graph, f"top{k}", f"topk(x), k={k}, largest=true", x, falling[:, :k])
        gives_pair(graph, f"low{k}", f"topk(x), k={k}, largest=false", x, rising[:, :k])
    graph.gives(call("AwsNeuronArgMax", config="0"), x.argmax(0).astype(np.int32))
    graph.gives(call("AwsNeuronArgMin", config="1"), x.argmin(1).astype(np.int32))
    graph.check(trntune)


def test_a_plain_comparison_sorts_nans_last_and_takes_zeros_for_equal(trntune):
    x = rows_of(np.float32, (4, 25))
    pairs = "a: f32[] b: f32[] i: s32[] j: s32[]"
    graph = Graph("less " + body(pairs, "c = pred[] compare(a, b), direction=LT"), x=x)
    graph.let("places = s32[4,25] iota(), iota_dimension=1")
    order = np.argsort(x, -1, "stable")
    gives_pair(graph, "sorted", "sort(x, places), dimensions={1}, to_apply=less", x, order)
    graph.check(trntune)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_the_top_of_a_row_that_is_searched_in_chunks(trntune, dtype):
    x = rows_of(dtype, (2, 8300))
    graph = Graph(x=x)
    best = np.argsort(~total_order(x), -1, "stable")[:, :5]
    gives_pair(graph, "top", "topk(x), k=5, largest=true", x, best)
    graph.check(trntune)


@pytest.mark.parametrize(
    ("dtype", "shape"), [(np.float32, (17000,)), (np.float32, (3, 2048)), (np.int32, (2, 3000))]
)
def test_long_rows_are_sorted_by_a_network(trntune, dtype, shape):
    x, name = rows_of(dtype, shape), NAMES[np.dtype(dtype)]
    if dtype == np.float32:
        x[..., ::2] = np.random.default_rng(1).normal(size=x[..., ::2].shape)
    kind = ", type=TOTALORDER" if dtype == np.float32 else ""
    pairs = f"a: {name}[] b: {name}[] i: s32[] j: s32[]"
    graph = Graph("less " + body(pairs, f"c = pred[] compare(a, b), direction=LT{kind}"), x=x)
    rising, last = np.argsort(total_order(x), -1, "stable"), x.ndim - 1
    graph.let(f"places = {shape_of(rising.astype(np.int32))} iota(), iota_dimension={last}")
    gives_pair(graph, "sorted", f"sort(x, places), dimensions={{{last}}}, to_apply=less", x, rising)
    graph.check(trntune)
    assert trntune.json("sim", "graph")["latency_ns"] < 4e6
