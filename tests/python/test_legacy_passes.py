"""What the vendor's compiler does to a legacy kernel, and so the backend too."""

import numpy as np
import pytest
import trntune
from kernels import compute, instructions, legacy, nki, opcodes, uniform

nl = legacy.language


@legacy.jit
def scaled_sum(x, y, rows):
    result = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    total = nl.zeros(x.shape, dtype=x.dtype)
    for i in nl.affine_range(rows.shape[0]):
        product = nl.multiply(nl.load(x), nl.load(y))
        total[...] += nl.multiply(product, nl.load(rows[i]))
    nl.store(result, total)
    return result


def test_invariant_loads_and_arithmetic_run_once():
    x, y, rows = uniform(128, 64), uniform(128, 64, seed=1), uniform(5, 128, 64)
    np.testing.assert_allclose(compute(scaled_sum, x, y, rows), x * y * rows.sum(0), atol=1e-5)
    counts = opcodes(scaled_sum, x, y, rows)
    assert (counts["Load"], counts["TensorTensor"]) == (2 + 5, 1 + 2 * 5)


def test_a_tile_that_the_loop_changes_is_made_afresh():
    @legacy.jit
    def kernel(x, rows):
        result = nl.ndarray(rows.shape, dtype=x.dtype, buffer=nl.shared_hbm)
        for i in nl.affine_range(rows.shape[0]):
            tile = nl.load(x)
            before = nl.multiply(tile, nl.load(rows[i]))
            tile[...] = nl.multiply(tile, 2.0)
            nl.store(result[i], nl.add(before, tile))
        return result

    x, rows = uniform(128, 64), uniform(3, 128, 64)
    np.testing.assert_allclose(compute(kernel, x, rows), x * rows + 2 * x, atol=1e-6)


def test_a_load_of_what_the_loop_stores_stays():
    @legacy.jit
    def kernel(x):
        result = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
        nl.store(result, nl.load(x))
        for _ in nl.sequential_range(3):
            nl.store(result, nl.multiply(nl.load(result), 2.0))
        return result

    x = uniform(128, 64)
    np.testing.assert_array_equal(compute(kernel, x), 8 * x)


def test_a_hoisted_broadcast_moves_to_sbuf():
    @legacy.jit
    def kernel(row, rows):
        result = nl.ndarray(rows.shape, dtype=rows.dtype, buffer=nl.shared_hbm)
        for i in nl.affine_range(rows.shape[0]):
            spread = nl.load(row).broadcast_to((128, 64))
            nl.store(result[i], nl.multiply(nl.load(rows[i]), spread))
        return result

    row, rows = uniform(1, 64), uniform(4, 128, 64)
    np.testing.assert_allclose(compute(kernel, row, rows), row * rows, atol=1e-6)
    counts = opcodes(kernel, row, rows)
    assert (counts["Matmult"], counts["TensorCopy"]) == (1, 1)


def test_the_current_api_is_taken_as_written():
    @nki.jit
    def kernel(x):
        result = nki.language.ndarray((3, *x.shape), x.dtype, buffer=nki.language.shared_hbm)
        for i in nki.language.affine_range(3):
            nki.language.store(result[i], nki.language.load(x))
        return result

    assert opcodes(kernel, uniform(128, 64))["Load"] == 3


@pytest.mark.parametrize(("stride", "stores"), [(32, 1), (16, 4)])
def test_a_loop_of_transfers_becomes_one_unless_they_overlap(stride, stores):
    @legacy.jit
    def kernel(x):
        result = nl.ndarray((128, 3 * stride + 32), dtype=x.dtype, buffer=nl.shared_hbm)
        tile = nl.ndarray((128, 2, 4, 32), dtype=x.dtype)
        for i in nl.affine_range(2):
            for j in nl.affine_range(4):
                tile[:, i, j, :] = nl.load(x[nl.ds(128 * i, 128), nl.ds(32 * j, 32)])
        for j in nl.sequential_range(4):
            nl.store(result[:, nl.ds(stride * j, 32)], tile[:, 1, j, :])
        return result

    x = uniform(256, 128)
    expected = np.zeros((128, 3 * stride + 32), np.float32)
    for j in range(4):
        expected[:, stride * j : stride * j + 32] = x[128:, 32 * j : 32 * j + 32]
    np.testing.assert_array_equal(compute(kernel, x), expected)
    found = [one["opcode"] for one in instructions(kernel, x)]
    assert (found.count("Load"), found.count("Save")) == (1, stores)


@pytest.mark.parametrize(("columns", "loads"), [(64, 4), (16384, 3 * 4)])
def test_a_repeated_load_is_dropped_if_sbuf_has_room(columns, loads):
    @legacy.jit
    def kernel(x):
        result = nl.ndarray((3, 4, 128, 1), dtype=x.dtype, buffer=nl.shared_hbm)
        for i in nl.affine_range(3):
            for j in nl.affine_range(4):
                nl.store(result[i, j], nl.max(nl.load(x[j]), axis=[1]))
        return result

    x = uniform(4, 128, columns)
    np.testing.assert_array_equal(compute(kernel, x), [x.max(2, keepdims=True)] * 3)
    assert opcodes(kernel, x)["Load"] == loads


@pytest.mark.parametrize(("target", "in_psum"), [("trn1", True), ("trn2", False)])
def test_an_input_moves_to_psum_where_that_is_faster(target, in_psum):
    @legacy.jit
    def kernel(x):
        result = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
        tile = nl.load(x)
        nl.store(result, nl.multiply(tile, nl.exp(tile)))
        return result

    x = uniform(128, 512)
    np.testing.assert_allclose(compute(kernel, x, target=target), x * np.exp(x), atol=1e-6)
    assert bool(trntune.predict(kernel, x, target=target).psum_banks) == in_psum


@pytest.mark.parametrize(
    ("target", "copy", "engines"),
    [
        ("trn1", nl.copy, {"Activation"}),
        ("trn1", legacy.isa.tensor_copy, {"DVE"}),
        ("trn2", nl.copy, {"Activation", "DVE"}),
    ],
)
def test_only_later_chips_share_out_the_copies(target, copy, engines):
    @legacy.jit
    def kernel(x):
        result = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
        for i in nl.affine_range(x.shape[0]):
            tile = nl.load(x[i])
            nl.store(result[i], copy(legacy.isa.nc_matmul(tile, tile)))
        return result

    found = instructions(kernel, uniform(8, 128, 128), target=target)
    assert {one["engine"] for one in found if one["opcode"] == "TensorCopy"} == engines


def test_a_sum_of_an_activation_stays_an_instruction_of_its_own():
    @legacy.jit
    def kernel(x):
        result = nl.ndarray((128, 1), dtype=x.dtype, buffer=nl.shared_hbm)
        nl.store(result, nl.sum(nl.exp(nl.load(x)), axis=[1]))
        return result

    assert opcodes(kernel, uniform(128, 64))["TensorReduce"] == 1


def test_skipping_the_middle_end_still_gives_a_refilled_tile_a_new_buffer():
    @legacy.compiler.skip_middle_end_transformations
    @legacy.jit
    def kernel(x, scale, reuses):
        result = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
        shared = nl.ndarray(x.shape[1:], dtype=x.dtype)
        for i in nl.sequential_range(len(x)):
            tile = shared if reuses else nl.ndarray(x.shape[1:], dtype=x.dtype)
            tile[...] = nl.load(x[i])
            nl.store(result[i], nl.multiply(tile, nl.load(scale)))
        return result

    shapes = "f32[16,128,512]", "f32[128,1]"
    reused, fresh = (trntune.predict(kernel, *shapes, how).latency_ns for how in (True, False))
    assert reused == pytest.approx(fresh, rel=0.02)
    assert opcodes(kernel, *shapes, True)["Load"] == 2 * 16  # none has left the loop
