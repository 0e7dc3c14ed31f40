"""What it costs to score a design: for a large graph, for small ones, and as programs grow.

    python bench/compiler/speed.py build/trntune GRAPHS [--only large small growth]

GRAPHS has a folder for each graph; the names of the large ones start with "full_". Times are CPU
time, user and system. The status is 1 if a goal is missed. docs/speed.md has the results.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

LARGE_GRAPH = "full_llama8b_block_bf16"
MOST_SECONDS, MOST_MEGABYTES, LEAST_DESIGNS_A_SECOND = 0.5, 500, 100
MOST_GROWTH = 1.5  # in the time for an instruction, from the shortest program to the longest

# Stands in for the compiler, and notes what each child used and wrote.
METER = """#!{python} -S
import os, sys
before = set(os.listdir())
child = os.posix_spawn({trntune!r}, [{trntune!r}, *sys.argv[1:]], os.environ)
_, status, usage = os.wait4(child, 0)
written = sum(os.path.getsize(name) for name in set(os.listdir()) - before)
if "global_metric_store.json" in os.listdir():
    with open({log!r}, "a") as log:
        print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, written, file=log)
sys.exit(os.waitstatus_to_exitcode(status))
"""

GROWING_GRAPH = """HloModule mlp
ENTRY main {{
  x = bf16[{rows},4096] parameter(0)
  up = bf16[4096,14336] parameter(1)
  down = bf16[14336,4096] parameter(2)
  wide = bf16[{rows},14336] dot(x, up), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
  act = bf16[{rows},14336] tanh(wide)
  ROOT y = bf16[{rows},4096] dot(act, down), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
}}
"""


@dataclass
class Outcome:
    result: dict
    seconds: float  # of the command and all its children
    peak_bytes: int


def run(*words: object) -> Outcome:
    command = [*map(str, words), "--json"]
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process:
            assert process.stdout
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(errors.read().decode())
    return Outcome(json.loads(output), usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def large(trntune: Path, graphs: Path, scratch: Path) -> Iterator[str]:
    meter, log = scratch / "meter", scratch / "children.txt"
    meter.write_text(METER.format(python=sys.executable, trntune=str(trntune), log=str(log)))
    meter.chmod(0o755)
    flags = "--jobs", 1, "--max-evals", 40, "--compiler", meter
    run(trntune, "tune", graphs / LARGE_GRAPH / "graph.hlo.txt", "-o", scratch / "large", *flags)
    seconds, peaks, written = zip(*(map(float, line.split()) for line in log.open()), strict=True)
    print_header(f"{len(seconds)} candidates", "Baseline", "Median", "Most", "Goal")
    for name, values, unit, scale, goal in (
        ("CPU time", seconds, "s", 1, MOST_SECONDS),
        ("Peak memory", peaks, "MB", 1e6, MOST_MEGABYTES),
        ("Written", written, "kB", 1e3, None),
    ):
        figures = [value / scale for value in (values[0], statistics.median(values), max(values))]
        cells = [f"{figure:.{2 if scale == 1 else 0}f} {unit}" for figure in figures]
        print_row(name, *cells, f"{goal} {unit}" if goal else "")
        if goal and (over := sum(value / scale > goal for value in values)):
            yield f"{name}: {over} candidates take over {goal} {unit}"


def small(trntune: Path, graphs: Path, scratch: Path) -> Iterator[str]:
    print_header("Graph", "Designs", "Designs a second")
    for graph in sorted(graphs.glob("*/graph.hlo.txt")):
        name = graph.parent.name
        if name.startswith("full_"):
            continue
        tuned = run(trntune, "tune", graph, "-o", scratch / name, "--jobs", 1, "--max-evals", 200)
        rate = tuned.result["evaluations"] / tuned.seconds
        print_row(f"`{name}`", tuned.result["evaluations"], f"{rate:.0f}")
        if rate < LEAST_DESIGNS_A_SECOND:
            yield f"{name}: {rate:.0f} designs a second"


def growth(trntune: Path, graphs: Path, scratch: Path) -> Iterator[str]:
    print_header("Rows", "Instructions", "CPU time", "For each", "Peak memory")
    graph, each = scratch / "growing.hlo.txt", []
    for rows in 2048, 8192, 32768, 131072:
        graph.write_text(GROWING_GRAPH.format(rows=rows))
        child = run(trntune, "compile", graph, "-o", scratch, "--internal-autotune-subprocess")
        count = child.result["instructions"]
        each.append(child.seconds / count * 1e6)
        times = f"{child.seconds:.2f} s", f"{each[-1]:.1f} us"
        print_row(f"{rows:,}", f"{count:,}", *times, f"{child.peak_bytes / 1e6:.0f} MB")
    if each[-1] > MOST_GROWTH * each[0]:
        yield f"an instruction takes {each[-1] / each[0]:.1f} times as long in the longest program"


def main() -> int:
    parts = {part.__name__: part for part in (large, small, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trntune", type=Path)
    parser.add_argument("graphs", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        places = arguments.trntune.resolve(), arguments.graphs, Path(scratch)
        misses = [miss for name in arguments.only for miss in parts[name](*places)]
    for miss in misses:
        print("missed:", miss, file=sys.stderr)
    return bool(misses)


if __name__ == "__main__":
    sys.exit(main())
