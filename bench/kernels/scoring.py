"""What `trntune score` adds to each candidate's own work. The target is 50 ms.

    python3 bench/kernels/scoring.py [COUNT]

It scores COUNT copies of a tiny kernel on one job, and one copy, and takes the difference. That
includes the kernel's own trace, prediction and check, and so is more than the overhead.
"""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("TRNTUNE_BUILD", ROOT / "build")) / "trntune"
SHAPE = "f32[128,64]"
KERNEL = """\
import nki.language as nl
def kernel(x):
    out = nl.ndarray(x.shape, x.dtype, nl.shared_hbm)
    nl.store(out, nl.multiply(nl.load(x), 2.0))
    return out
def reference(x):
    return 2 * x
"""


def cost(work: Callable[[], object]) -> tuple[float, float]:
    """Elapsed and processor seconds, those of child processes included."""

    def processor_seconds() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, used = time.monotonic(), processor_seconds()
    work()
    return time.monotonic() - started, processor_seconds() - used


def score(files: list[Path]) -> None:
    flags = [f"--arg={SHAPE}", f"--reference={files[0]}::reference", "--jobs=1"]
    lines = subprocess.check_output([COMMAND, "score", *files, *flags], text=True).splitlines()
    assert [json.loads(line)["ok"] for line in lines] == [True] * len(files)


def check_and_sim(file: Path) -> None:
    call = [f"{file}::kernel", f"--arg={SHAPE}"]
    subprocess.check_output([COMMAND, "check", *call, f"--reference={file}::reference"])
    subprocess.check_output([COMMAND, "sim", *call])


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"candidate{number}.py") for number in range(count + 1)]
        for file in files:
            file.write_text(KERNEL)
        one, many = cost(lambda: score(files[:1])), cost(lambda: score(files))
        rows = {
            "`score`: each further candidate": [
                (b - a) / count for a, b in zip(one, many, strict=True)
            ],
            "`score`: starting, and the first": one,
            "`check` and `sim`: each candidate": cost(lambda: check_and_sim(files[0])),
        }
    print("| | Elapsed | Processor |\n|---|---|---|")
    for name, (elapsed, processor) in rows.items():
        print(f"| {name} | {1000 * elapsed:.0f} ms | {1000 * processor:.0f} ms |")


if __name__ == "__main__":
    main()
