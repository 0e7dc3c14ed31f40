"""What only a losing choice of a kernel reads is noticed when it changes."""

import pytest

KERNEL = """
import os
import nki
import nki.isa as nisa
import nki.language as nl

def tile_width(how):
    if how == 0:
        return 32
    if how == 1:
        return 64
    {read}

@nki.jit
def copy(x, HOW=0):
    y, width = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm), tile_width(HOW)
    for start in range(0, x.shape[1], width):
        tile = nl.ndarray((128, width), dtype=x.dtype, buffer=nl.sbuf)
        nisa.dma_copy(dst=tile, src=x[:, start : start + width])
        nisa.dma_copy(dst=y[:, start : start + width], src=tile)
    return y
"""
READS = {
    "module": "import third_width; return third_width.WIDTH",
    "file": "with open(__file__[:-4] + 'third_width.py') as f: return int(f.read()[7:])",
    "variable": "return int(os.getenv('THIRD_WIDTH'))",
}


@pytest.fixture(params=READS)
def set_width(request, tmp_path, monkeypatch):
    (tmp_path / "k.py").write_text(KERNEL.format(read=READS[request.param]))
    monkeypatch.setenv("TRNTUNE_CACHE", str(tmp_path / "cache"))

    def set_to(width):
        (tmp_path / "third_width.py").write_text(f"WIDTH = {width}")
        monkeypatch.setenv("THIRD_WIDTH", str(width))

    return set_to


def test_a_resumed_run_notices(trntune, set_width):
    command = ["tune", "k.py::copy", "--arg", "f32[128,256]", "--param", "HOW=0,1,2", "-o", "out"]
    set_width(16)
    assert trntune.json(*command)["params"] == {"HOW": 1}
    set_width(256)
    assert trntune.json(*command)["params"] == {"HOW": 2}
