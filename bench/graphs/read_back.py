"""Reads back each graph's kernel.py, baseline and tuned, and compares it with its program.

    python3 bench/graphs/read_back.py GRAPHS -o RUNS [--max-evals 30] [--only NAME]

GRAPHS has a folder for each graph, as tests/graphs/dump_jax.py makes them. A kernel must keep to
the NKI reference, take within 10% of its program's predicted time, and give XLA's values. Where a
graph comes without values, the traced kernel is left in RUNS for bench/compiler/check.py.
"""

import argparse
import sys
from dataclasses import dataclass, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

from conftest import Command
from graphs.commands import TARGETS, Case, emit_kernel, header_arguments, in_32_bits

KERNEL = "compiled/kernel.py::kernel"


@dataclass
class Reading:
    lines: int
    slower: float  # the kernel's latency over its program's, less 1
    error: float | None  # as a share of the tolerance

    @property
    def passes(self) -> bool:
        return abs(self.slower) <= 0.1 and (self.error or 0) <= 1


def read_back(trntune: Command, graph: Path, kept: Path, *flags: str) -> Reading:
    text, latency = emit_kernel(trntune, graph, *flags)
    arguments = header_arguments(text)
    error = None
    if (graph.parent / "out0.npy").exists():
        traced = trntune.json("sim", KERNEL, *arguments)
        case = Case.of_dump(graph)
        case = replace(case, inputs=[in_32_bits(path, trntune.folder) for path in case.inputs])
        error = case.error(trntune, KERNEL, *arguments) / case.tolerance
    else:
        traced = trntune.json("compile", KERNEL, "-o", kept, *arguments)
    assert not traced["problems"], traced["problems"]
    return Reading(len(text.splitlines()), traced["latency_ns"] / latency - 1, error)


def read_both(graph: Path, target: str, runs: Path, evaluations: int) -> list[Reading]:
    name, flags = f"{graph.parent.name}.{target}", ("--target", target)
    trntune = Command(runs / "work" / name)
    trntune.folder.mkdir(parents=True, exist_ok=True)
    baseline = read_back(trntune, graph, runs / f"{name}-baseline", *flags)
    limits = "--max-evals", evaluations, "--jobs", 1
    trntune("tune", graph, "-o", "tuned", *limits, *flags, timeout=None)
    flags += "--design", "tuned/autotune_result_design.json"
    return [baseline, read_back(trntune, graph, runs / f"{name}-tuned", *flags)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--max-evals", type=int, default=30)
    parser.add_argument("--only", default="", help="a part of the graphs' names")
    arguments = parser.parse_args()
    runs, everything = arguments.output.resolve(), []
    print("| Graph | Most lines |", " | ".join(TARGETS), "| Error / tolerance |")
    print("|---" * (3 + len(TARGETS)) + "|")
    graphs = sorted(arguments.graphs.resolve().glob("*/graph.hlo.txt"))
    for graph in (graph for graph in graphs if arguments.only in graph.parent.name):
        pairs = [read_both(graph, target, runs, arguments.max_evals) for target in TARGETS]
        readings = [reading for pair in pairs for reading in pair]
        errors = [reading.error for reading in readings if reading.error is not None]
        cells = [graph.parent.name, str(max(reading.lines for reading in readings))]
        cells += [", ".join(f"{reading.slower:+.1%}" for reading in pair) for pair in pairs]
        print("|", " | ".join(cells), "|", f"{max(errors):.2f}" if errors else "", "|", flush=True)
        everything += readings
    passed = sum(reading.passes for reading in everything)
    same = sum(abs(reading.slower) < 0.01 for reading in everything)
    print(f"\n{passed} of {len(everything)} kernels pass; {same} are within 1% of their programs")
    return int(passed != len(everything))


if __name__ == "__main__":
    sys.exit(main())
