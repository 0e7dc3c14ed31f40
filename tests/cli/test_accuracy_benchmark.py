"""The accuracy benchmark, on small tables of made-up timings."""

import json
import shutil
import subprocess
import sys

import pytest

COLUMNS = "id family chip repo commit path function args params flags latency_us grade notes method"
KERNEL = """
import nki
import nki.language as nl

@nki.jit
def kernel(x):
    result = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    nl.store(result, nl.load(x))
    return result
"""


@pytest.fixture
def benchmark(root, trntune, tmp_path):
    """Takes (id, columns, measured microseconds) for each row; a row of no columns has no file."""
    (tmp_path / "sources/some+one@0").mkdir(parents=True)
    (tmp_path / "sources/some+one@0/copy.py").write_text(KERNEL)

    def run(*rows):
        lines = [[*COLUMNS.split(), "counters"]]
        for name, columns, us in rows:
            where = ["some/one", "0", "copy.py" if columns else "absent.py", "kernel"]
            family, args = name.split("/")[0], f"f32[128,{columns}]"
            lines.append([name, family, "trn2", *where, args, "", "", str(us), "A", "", "", ""])
        (tmp_path / "kernels.tsv").write_text("".join("\t".join(line) + "\n" for line in lines))
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        script = root / "bench/accuracy/accuracy.py"
        arguments = ["kernels.tsv", "sources", "-o", "out", "--trntune", trntune.path, "--jobs=1"]
        text = subprocess.check_output(
            [sys.executable, "-B", script, *arguments], cwd=tmp_path, text=True
        )
        return text, json.loads((tmp_path / "out/predictions.json").read_text())["silicon"]

    return run


def test_a_kernel_never_sees_its_own_timing(benchmark):
    _, first = benchmark(("one_trn2/a", 64, 15), ("two_trn2/a", 64, 15))
    _, second = benchmark(("one_trn2/a", 64, 20), ("two_trn2/a", 64, 15))
    assert first["one_trn2/a"] == pytest.approx(15000, rel=0.03)
    assert second["one_trn2/a"] == first["one_trn2/a"]
    assert second["two_trn2/a"] == pytest.approx(20000, rel=0.05)


def test_kernels_count_equally_and_a_row_that_does_not_trace_misses(benchmark, tmp_path):
    text, _ = benchmark(("one_trn2/a", 64, 14), ("one_trn2/b", 0, 28), ("two_trn2/a", 64, 14))
    assert "| Within 25% | at least 90% |  | 75.0% |" in text
    assert "| Pairs in order | at least 93% |  | 0.0% |" in text
    assert "- one_trn2/b: " in text
    assert (tmp_path / "out/accuracy.svg").read_text().count("<circle") == 2 * 3
