"""Small forms of kernels whose published timings showed how the vendor's compiler treats them."""

import numpy as np
import pytest
import trntune
from kernels import compute, instructions, legacy, nki, opcodes, uniform

nl, nisa, old = nki.language, nki.isa, legacy.language


def zeros(*shape, dtype=np.float16):
    return np.zeros(shape, dtype)


def predict(kernel, *args, **options):
    return trntune.predict(kernel, *args, **options).json


def running_ns(result):
    return result["latency_ns"] - result["critical_path"]["launch"]


def tiny_loads(api):
    language = api.language

    @api.jit
    def kernel(x):
        result = language.ndarray(x.shape, dtype=x.dtype, buffer=language.shared_hbm)
        for i in language.affine_range(x.shape[0]):
            language.store(result[i], language.exp(language.load(x[i])))
        return result

    return kernel


def test_only_the_current_api_waits_for_descriptors_from_gpsimd():
    current, older = (predict(tiny_loads(api), zeros(100, 128, 64)) for api in (nki, legacy))
    assert running_ns(current) >= 200 * 600
    assert current["engines"]["Pool"]["busy_ns"] == 200 * 600
    assert running_ns(older) < 200 * 300


def test_a_transfer_at_a_run_time_offset_first_loads_a_register():
    @nki.jit
    def kernel(table, rows):
        result = nl.ndarray((rows.shape[1], 128, 64), dtype=table.dtype, buffer=nl.shared_hbm)
        chosen = nl.load(rows)
        for i in range(rows.shape[1]):
            tile = nl.ndarray((128, 64), dtype=table.dtype, buffer=nl.sbuf)
            row = table.ap([[64, 128], [1, 64]], scalar_offset=chosen[:, i : i + 1], indirect_dim=0)
            nisa.dma_copy(dst=tile, src=row)
            nisa.dma_copy(dst=result[i], src=tile, dge_mode=nisa.dge_mode.none)
        return result

    result = predict(kernel, zeros(8, 128, 64), zeros(1, 50, dtype=np.int32))
    assert result["engines"]["Pool"]["busy_ns"] / 50 == pytest.approx(1200, rel=0.05)


def test_copies_within_sbuf_are_shared_between_two_engines_on_trn1():
    @legacy.jit
    def kernel(x):
        result = old.ndarray(x.shape, dtype=x.dtype, buffer=old.shared_hbm)
        for i in old.affine_range(x.shape[0]):
            source = old.load(x[i])
            swapped = old.ndarray((128, 512), dtype=x.dtype, buffer=old.sbuf)
            swapped[:, 0:256] = source[:, 256:512]
            swapped[:, 256:512] = source[:, 0:256]
            old.store(result[i], swapped)
        return result

    engines = predict(kernel, zeros(40, 128, 512), target="trn1")["engines"]
    assert engines["DVE"]["busy_ns"] == pytest.approx(engines["Activation"]["busy_ns"], rel=0.3)


def test_a_legacy_loop_of_short_instructions_becomes_one():
    @legacy.jit
    def kernel(x):
        result = old.ndarray((128, 61), dtype=x.dtype, buffer=old.shared_hbm)
        signal = old.load(x)
        sums = old.ndarray((128, 61), dtype=x.dtype, buffer=old.sbuf)
        for i in old.affine_range(61):
            window = signal[:, old.ds(i, 4)]
            sums[:, old.ds(i, 1)] = old.sum(old.multiply(window, window), axis=1, keepdims=True)
        old.store(result, sums)
        return result

    x = uniform(128, 64)
    expected = sum(x[:, k : k + 61] ** 2 for k in range(4))
    np.testing.assert_allclose(compute(kernel, x), expected, atol=1e-5)
    assert opcodes(kernel, x)["TensorReduce"] == 1


@nki.jit
def two_tables(x, y, rounds):
    """Each table is loaded whole and used in slices. Together they are a little too large."""
    result = nl.ndarray((128, 1024), dtype=x.dtype, buffer=nl.shared_hbm)
    first, second = nl.load(x), nl.load(y)
    total = nl.zeros((128, 1024), dtype=x.dtype, buffer=nl.sbuf)
    for _ in range(rounds):
        for i in range(x.shape[1] // 1024):
            for table in (first, second):
                nisa.tensor_tensor(total, total, table[:, nl.ds(i * 1024, 1024)], op=nl.add)
    nl.store(result, total)
    return result


def test_a_tile_that_one_transfer_fills_spills_in_parts():
    x, y = uniform(128, 28 * 1024), uniform(128, 28 * 1024, seed=1)
    result = predict(two_tables, x, y, 2)
    assert x.nbytes + y.nbytes < result["hbm_bytes"] < 2 * (x.nbytes + y.nbytes)
    expected = 2 * (x + y).reshape(128, -1, 1024).sum(1)
    np.testing.assert_allclose(compute(two_tables, x, y, 2), expected, atol=1e-4)


def test_spills_widen_the_range():
    def width(result):
        return result["range_ns"][1] / result["latency_ns"]

    fits, spills = (
        predict(two_tables, *[zeros(128, size * 1024, dtype=np.float32)] * 2, 4) for size in (8, 48)
    )
    assert (fits["spill_ns"], fits["warnings"]) == (0, [])
    assert "spills" in spills["warnings"][0]
    assert width(spills) > 1.1 * width(fits)


def test_the_order_of_a_program_does_not_follow_the_chips_constants(tmp_path):
    (tmp_path / "bundle.json").write_text(
        '{"format": "trntune-bundle", "version": 1, "target": "trn2", "models": [], '
        '"constants": {"dma_start_ns": 3000, "scalar_start_cycles": 300}}'
    )
    usual, slow = (
        [one["opcode"] for one in instructions(tiny_loads(legacy), zeros(30, 128, 64), **options)]
        for options in ({}, {"ml_model_directory": tmp_path})
    )
    assert usual == slow
