"""`run` prints what a kernel prints, and saves the tiles of a line."""

import numpy as np

KERNEL = """\
import nki.language as nl
def kernel(x, fills=True):
    out = nl.ndarray(x.shape, nl.bfloat16, nl.shared_hbm)
    for part in range(x.shape[0] if fills else 1):
        square = nl.square(nl.load(x[part]), dtype=nl.bfloat16)
        nl.device_print("square", square)
        nl.store(out[part], square)
    return out
"""
X = np.arange(12, dtype=np.float32).reshape(3, 2, 2)
RUN = ("k.py::kernel", "--arg=f32[3,2,2]", "--input=x.npy", "-o", "values")


def test_run_prints_and_saves_tiles(trntune, tmp_path):
    (tmp_path / "k.py").write_text(KERNEL)
    np.save(tmp_path / "x.npy", X)
    assert "square (bf16[2,2] at k.py:6)\n[[16 25]\n [36 49]]\n" in trntune("run", *RUN).stderr

    (saved,) = trntune.json("run", *RUN, "--save-tile=7")["tiles"]
    assert (saved["where"], saved["dtype"], saved["shape"]) == ("k.py:7", "bfloat16", [3, 2, 2])
    assert (np.load(tmp_path / saved["file"]) == X * X).all()

    assert "unfilled_output" in trntune.fails("run", *RUN, "--param=fills=0", "--save-tile=k.py:7")
    assert np.load(tmp_path / "values/tile0.npy").shape == (1, 2, 2)
    assert "k.py:3: this line writes no tile" in trntune.fails("run", *RUN, "--save-tile=3")
