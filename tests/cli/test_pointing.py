"""What is said of a kernel points to its author's own lines and names."""

import pytest

KERNEL = """\
import nki.isa as nisa
import nki.language as nl
def fetch(source):
    tile = nl.ndarray(source.shape, source.dtype)
    nisa.dma_copy(tile, source)
    return tile
def kernel(x, WIDTH=16):
    assert WIDTH <= 64, f"{WIDTH} will not do"
    assert WIDTH % 16 == 0, f"{WIDTH} will not do"
    out, pieces = nl.ndarray(x.shape, x.dtype, nl.shared_hbm), {}
    for start in range(nl.program_id(0) * WIDTH, x.shape[1], nl.num_programs(0) * WIDTH):
        pieces[start] = fetch(x[:8, start : start + WIDTH])
        nisa.activation(pieces[start], nl.exp, pieces[start])
        nisa.activation(pieces[start], nl.tanh, pieces[start])
        nisa.dma_copy(out[:, start : start + WIDTH], pieces[start])
    return out
"""


@pytest.fixture
def call(tmp_path):
    (tmp_path / "k.py").write_text(KERNEL)
    return ("k.py::kernel", "--arg=f32[8,1088]")


def test_a_finding_in_a_helper_names_the_call(trntune, call):
    findings = trntune.json("sim", *call)["findings"]
    assert ("k.py:5", "k.py:12") in [(one["where"], one["called_from"]) for one in findings]
    assert not any("'tile'" in one["message"] for one in findings)
    assert "at k.py:5 in fetch, called from line 12\n" in trntune("sim", *call, "-v").stdout


def test_a_tensor_has_the_name_that_its_author_keeps_it_under(trntune, call, tmp_path):
    trntune("compile", *call, "-o", "out")
    text = (tmp_path / "out/bir.json").read_text()
    assert '"pieces' in text and '"out' in text and '"tile' not in text


def test_on_two_cores_the_lines_add_up_to_the_engines(trntune, call):
    result = trntune.json("sim", *call, "--grid=2", "--param=WIDTH=64")  # one core has a tile more
    for engine, use in result["engines"].items():
        of_lines = sum(line["busy_ns"].get(engine, 0) for line in result["lines"])
        assert of_lines == pytest.approx(use["busy_ns"], abs=len(result["lines"]))


def test_each_assert_line_is_a_cause_of_its_own(trntune, call):
    result = trntune.json("tune", *call, "--param=WIDTH=64,8,128,24", "--jobs=1", "-o", "out")
    causes = {one["cause"].rpartition("/")[2][:6]: one["count"] for one in result["failures"]}
    assert causes == {"k.py:8": 1, "k.py:9": 2}
    assert not any("exit status" in one["cause"] for one in result["failures"])


@pytest.mark.parametrize(
    "helper",
    [
        "def like(x):\n    return nl.ndarray(x.shape, x.dtype)",
        "def like(x): return nl.ndarray(x.shape, x.dtype)",
        "like = lambda x: nl.ndarray(x.shape, x.dtype)",
    ],
    ids=["function", "one_line", "lambda"],
)
def test_a_printed_kernel_names_what_a_helper_allocates(trntune, tmp_path, helper):
    (tmp_path / "k.py").write_text(f"""\
import nki.isa as nisa
import nki.language as nl
{helper}
def kernel(x):
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    for _ in range(2):
        loaded, grown = like(x), like(x)
        nisa.dma_copy(loaded, x)
        nisa.activation(grown, nl.exp, loaded)
        nisa.dma_copy(out, grown)
    return out
""")
    trntune("compile", "k.py::kernel", "--arg=f32[8,64]", "-o", "out")
    text = (tmp_path / "out/kernel.py").read_text()
    assert "dst=grown, op=nl.exp, data=loaded" in text
    assert "k.py:3" not in text and "k.py:4" not in text
