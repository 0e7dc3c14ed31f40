"""What checking adds to a tuning run, for a kernel and for a graph such as a Llama block.

    python3 bench/compiler/winner_check.py build/trntune GRAPH

It sums the times that `tune --verbose` logs for the baseline's trial run and for each design whose
values were compared. The status is 1 if either run spent over 5 s on that.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

MOST_SECONDS = 5
MATMUL = [
    f"{Path(__file__).resolve().parents[2]}/examples/kernels/matmul.py::matmul",
    *("--arg", "bf16[4096,4096]", "--arg", "bf16[4096,4096]"),
    *("--param", "TILES_M=1,2,4,8", "--param", "TILES_N=1,2,4"),
]


def seconds_checking(trntune: str, *arguments: str) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [trntune, "tune", *arguments, "-o", folder, "--verbose"]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return [float(time) for time in re.findall(r"Checking values took ([\d.]+) s", log)]


def main(trntune: str, graph: str) -> int:
    totals = []
    for name, arguments in ("matmul kernel", MATMUL), ("graph", [graph, "--max-evals", "12"]):
        times = seconds_checking(trntune, *arguments)
        totals.append(sum(times))
        print(f"{name}: {sum(times):.2f} s in {len(times)} checks")
    return int(not all(0 < total <= MOST_SECONDS for total in totals))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
