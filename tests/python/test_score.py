"""`score` times and checks many candidates, each in a process of its own."""

import json
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import trntune as package

pytestmark = pytest.mark.unsanitized

KERNEL = """\
import nki.language as nl
import os, sys
ROWS = 128
{prelude}
def kernel(x, factor=2.0):
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    for row in range(0, {rows}, ROWS):
        nl.store(out[row : row + ROWS], nl.multiply(nl.load(x[row : row + ROWS]), {factor}))
    return out
"""
REFERENCE = """\
def scaled(x, factor=2.0):
    print("a call of the reference")
    return factor * x
"""
CANDIDATES = {
    "right": {},
    "slower": {"prelude": "ROWS = 32"},
    "wrong": {"factor": "factor + 1"},
    "partial": {"rows": 128},
    "too_tall": {"prelude": "ROWS = 256"},
    "syntax": {"prelude": "def ("},
    "prints": {"prelude": "print('x' * 300000, 'the end')"},
    "crashes": {"prelude": "os.kill(os.getpid(), 11)"},
    "exits": {"prelude": "os._exit(0)"},
    "hungry": {"prelude": "hoard = bytearray(1 << 30)"},
    "meddles": {"prelude": "nl.multiply = nl.add"},
    "right_again": {},
}


def write(folder, name, prelude="", rows=256, factor="factor"):
    path = folder / f"{name}.py"
    path.write_text(KERNEL.format(prelude=prelude, rows=rows, factor=factor))
    return path


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_each_candidate_gets_a_line_whatever_it_does(trntune, tmp_path):
    (tmp_path / "reference.py").write_text(REFERENCE)
    files = [write(tmp_path, name, **changes).name for name, changes in CANDIDATES.items()]
    flags = "--arg=f32[256,64] --param=factor=3 --reference=reference.py::scaled --tolerance=1e-5"
    listed = "\ufeff" + "\r\n\r\n".join([*files[1:], "absent.py"])
    limits = ("--child-memory=500", "--jobs=2")
    done = trntune("score", files[0], "-", *flags.split(), *limits, input=listed)
    got = {Path(line["candidate"]).stem: line for line in lines(done)}

    assert list(got) == [*CANDIDATES, "absent"]
    assert len({tuple(line) for line in got.values()}) == 1
    fit = {name for name, line in got.items() if line["ok"]}
    assert fit == {"right", "slower", "prints", "right_again"}
    alone = trntune.json("sim", "right.py::kernel", *flags.split()[:2])["latency_ns"]
    assert alone == got["right"]["latency_ns"] < got["slower"]["latency_ns"]
    assert got["wrong"]["relative_l2"] == pytest.approx(1 / 3)
    for name, kind in (
        ("wrong", "wrong_values"),
        ("partial", "unfilled_output"),
        ("too_tall", "rule"),
    ):
        assert got[name]["problems"][0]["kind"] == kind
    assert got["syntax"]["error"]["where"] == "syntax.py:4"
    assert got["prints"]["printed"].endswith("x the end\n") and len(got["prints"]["printed"]) < 3000
    assert "Segmentation fault" in got["crashes"]["error"]["message"]
    assert "exit status 0" in got["exits"]["error"]["message"]
    assert "MemoryError" in got["hungry"]["error"]["message"]
    assert done.stderr.count("a call of the reference") == 1


def has_ended(pid):
    status = Path(f"/proc/{pid}/stat")
    return not status.exists() or status.read_text().rpartition(")")[2].split()[0] == "Z"


def test_a_candidate_that_hangs_is_ended_with_what_it_started(trntune, tmp_path):
    hang = "import subprocess; p = subprocess.Popen(['sleep', '99']); print(p.pid); p.wait()"
    write(tmp_path, "hangs", prelude=hang)
    (line,) = lines(trntune("score", "hangs.py", "--arg=f32[256,64]", "--child-timeout=1.5"))
    assert "took over 1.5 s" in line["error"]["message"]
    deadline = time.monotonic() + 30
    while not has_ended(int(line["printed"])):
        assert time.monotonic() < deadline


def test_a_score_comes_before_the_next_name_is_read(trntune, tmp_path):
    write(tmp_path, "right")
    write(tmp_path, "wrong", factor=5)
    (tmp_path / "scratch").mkdir()
    command = [trntune.path, "score", "-", "--arg=f32[256,64]", "--against=right.py", "--findings"]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = {**os.environ, "TMPDIR": str(tmp_path / "scratch")}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, **streams) as scorer:
        for name in "wrong", "right":
            print(f"{name}.py::kernel", file=scorer.stdin, flush=True)
            line = json.loads(scorer.stdout.readline())
            assert line["ok"] == (name == "right") and "findings" in line
        scorer.stdin.close()
    assert scorer.returncode == 0
    assert not list((tmp_path / "scratch").iterdir())


def test_what_is_no_candidates_fault_fails_the_command(trntune, tmp_path):
    write(tmp_path, "right")
    (tmp_path / "reference.py").write_text("def broken(x):\n    return x.nothing\n")
    start = ("score", "right.py", "--arg=f32[256,64]")
    (line,) = lines(trntune(*start, "--reference=reference.py::broken", status=1))
    assert line["error"]["where"] == "reference.py:2"
    assert "trn9" in trntune.fails(*start, "--target=trn9", status=2)
    assert "absent.py" in trntune.fails(*start, "--against=absent.py")


def test_from_python_the_reference_may_be_a_closure(tmp_path):
    files = [write(tmp_path, "right"), write(tmp_path, "wrong", factor=1), tmp_path / "right.py"]
    x, seen = np.random.default_rng(0).normal(size=(256, 8)), []

    def reference(x, factor):
        seen.append(x)
        return factor * x

    scores = package.score(files, x, factor=4.0, reference=reference, tolerance=1e-5, jobs=1)
    assert [score["ok"] for score in scores] == [True, False, True]
    assert len(seen) == 1 and (seen[0] == x.astype(np.float32)).all()
