"""What a program takes of HBM, and the refusal of one that takes too much."""

import pytest
from graphs.small_graphs import hlo

MIB, GIB = 2**20, 2**30
ARRAY = "f32[256,1024]"  # 1 MiB

COPY_KERNEL = """
import nki
import nki.isa as nisa
import nki.language as nl

@nki.jit
def kernel(x):
    out = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    nisa.dma_copy(dst=out, src=x)
    return out
"""


def predict(trntune, text, *flags):
    (trntune.folder / "graph").write_text(text)
    return trntune.json("sim", "graph", *flags)


def stored_chain(length):
    lines = []
    for i in range(length):
        lines += [f"t{i} = {ARRAY} tanh(x{i})", f"x{i + 1} = {ARRAY} opt-barrier(t{i})"]
    return lines


def test_temporaries_that_are_never_live_together_share_memory(trntune):
    chain = stored_chain(8)
    passed_on = predict(trntune, hlo(f"x0: {ARRAY}", *chain, f"y = {ARRAY} negate(x8)"))
    assert passed_on["hbm_parameter_bytes"] == MIB
    assert passed_on["hbm_peak_bytes"] == (1 + 1 + 2) * MIB

    sums = [f"s{i} = {ARRAY} add(x{i}, {f's{i + 1}' if i < 7 else 'x8'})" for i in range(7, 0, -1)]
    kept = predict(trntune, hlo(f"x0: {ARRAY}", *chain, *sums))
    assert kept["hbm_peak_bytes"] == (1 + 1 + 8) * MIB


@pytest.mark.parametrize("target, gib", [("trn1", 16), ("trn2", 24), ("trn3", 36)])
def test_the_capacity_is_what_a_core_reaches(trntune, target, gib):
    result = predict(trntune, hlo(f"x: {ARRAY}", f"y = {ARRAY} tanh(x)"), "--target", target)
    assert result["hbm_capacity_bytes"] == gib * GIB


def test_a_graph_that_does_not_fit_is_refused(trntune):
    text = hlo(
        "table: f32[1048576,8192] row: f32[1,8192]",
        "first = f32[1,8192] slice(table), slice={[0:1], [0:8192]}",
        "y = f32[1,8192] add(first, row)",
    )
    assert predict(trntune, text, "--hbm-gib", 33)["hbm_capacity_bytes"] == 33 * GIB
    message = trntune.fails("sim", "graph")
    assert "needs 32 GiB, and a core reaches 24 GiB" in message
    assert "Largest: 'table' of 32 GiB" in message
    assert "does not fit" in trntune.fails("compile", "graph", "-o", "compiled")


def test_a_check_does_not_advise_the_capacity_that_it_was_given(trntune):
    (trntune.folder / "graph").write_text(
        hlo(
            "table: f32[1048576,8192] at: s32[]",
            "y = f32[1,8192] dynamic-slice(table, at, at), dynamic_slice_sizes={1,8192}",
        )
    )
    message = trntune.fails("check", "graph", "--hbm-gib", 33)
    assert "one loop nest has 32.0 GiB" in message and "--hbm-gib" not in message


def test_a_kernel_that_does_not_fit_is_refused(trntune):
    (trntune.folder / "copy_kernel.py").write_text(COPY_KERNEL)
    kernel = "copy_kernel.py::kernel", "--arg"
    assert trntune.json("sim", *kernel, ARRAY)["hbm_peak_bytes"] == 2 * MIB
    assert "needs 2 GiB" in trntune.fails("sim", *kernel, "f32[16384,16384]", "--hbm-gib", 1)


def test_one_tensor_may_be_larger_than_the_chip_in_a_what_if(trntune):
    source = COPY_KERNEL.replace("x.shape", "(128, 8192)").replace("src=x", "src=x[:128]")
    (trntune.folder / "copy_kernel.py").write_text(source)
    kernel, large = ("copy_kernel.py::kernel", "--arg"), "f32[4194304,8192]"
    assert "Largest: 'x' of 128 GiB" in trntune.fails("sim", *kernel, large)
    assert trntune.json("sim", *kernel, large, "--hbm-gib", 200)["hbm_parameter_bytes"] == 128 * GIB
    assert "limit of 1024 GiB" in trntune.fails("sim", *kernel, "f32[1073741824,8192]")
