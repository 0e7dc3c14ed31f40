"""Rewrites first drafts, and compares them with the best published versions of the same kernels.

It prints the tables of docs/quality.md. Every time is predicted. WORK keeps the peers'
predictions and each run's result, so empty it when the cost model or the rewrites change.
"""

import argparse
import hashlib
import json
import re
import resource
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from problems import Call, Problem, families, file_of, nkibench

ROOT = Path(__file__).resolve().parent.parent.parent
TOLERANCE = "--tolerance=2e-5"


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass(frozen=True)
class Runner:
    trntune: Path
    work: Path

    def cached(self, command: str, call: Call, *more: str) -> dict[str, Any]:
        key = hashlib.sha256(repr(call).encode()).hexdigest()[:16]
        file = self.work / f"{command}-{key}.json"
        if not file.exists():
            start = cpu_seconds()
            words = [str(self.trntune), command, *call, *more, "--json"]
            result = json.loads(subprocess.run(words, capture_output=True, check=False).stdout)
            file.write_text(json.dumps(result | {"cpu_seconds": cpu_seconds() - start}))
        found: dict[str, Any] = json.loads(file.read_text())
        return found

    def fastest(self, peers: dict[str, Call]) -> float:
        """A version that the chip cannot run is left out."""
        results = (self.cached("sim", call, "--no-rewrites") for call in peers.values())
        return float(min(result.get("latency_ns", float("inf")) for result in results))

    def tune(self, call: Call) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            result = self.cached("tune", call, "--rewrite", "--jobs=1", "-o", folder)
        if "error" in result:
            raise SystemExit(f"{call[0]}: {result['error']['message']}")
        return result


@dataclass(frozen=True)
class Outcome:
    draft_ns: float
    peer_ns: float
    own_ns: float
    relative_l2: float
    cpu_seconds: float


def compare(runner: Runner, problem: Problem, narrower: bool) -> Outcome:
    """A tolerance changes nothing for a draft with no matmul, which is therefore tuned once."""
    may_narrow = narrower and "matmul" in file_of(problem.draft).read_text(encoding="utf-8")
    result = runner.tune(problem.draft + ((TOLERANCE,) if may_narrow else ()))
    peer_ns = runner.fastest(problem.peers | (problem.narrower_peers if narrower else {}))
    error = result.get("relative_l2", 0)
    return Outcome(result["baseline"], peer_ns, result["best"], error, result["cpu_seconds"])


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" + "|--:" * (len(cells) - 1) + "|")


def microseconds(ns: float) -> str:
    return f"{ns / 1000:,.0f}"


def print_costs(outcomes: list[Outcome]) -> None:
    seconds = [outcome.cpu_seconds for outcome in outcomes]
    print(f"\nCPU seconds: median {statistics.median(seconds):.1f}, most {max(seconds):.1f}.")
    print(f"Greatest error: {max(outcome.relative_l2 for outcome in outcomes):.1e}.")
    print(f"Furthest behind: {max(o.own_ns / o.peer_ns for o in outcomes) - 1:+.1%}.")


def print_nkibench(runner: Runner, problems: list[Problem]) -> None:
    print_heading("Kernel", "Draft", "Published f32", "Rewritten", "Published, any", TOLERANCE)
    pairs = []
    for problem in problems:
        kept, narrower = compare(runner, problem, False), compare(runner, problem, True)
        times = kept.draft_ns, kept.peer_ns, kept.own_ns, narrower.peer_ns, narrower.own_ns
        print_row(problem.name, *map(microseconds, times))
        pairs.append((kept, narrower))
    columns = list(zip(*pairs, strict=True))
    means = (
        statistics.geometric_mean(o.draft_ns / getattr(o, time) for o in outcomes)
        for outcomes in columns
        for time in ("peer_ns", "own_ns")
    )
    print_row("Speed-up, geometric mean", "", *(f"{mean:.2f}" for mean in means))
    for outcomes in columns:
        print_costs(list(outcomes))


def print_families(runner: Runner, problems: list[Problem]) -> None:
    print_heading("Family", "First version", "Best published", "Rewritten", "Against the best")
    outcomes = []
    for problem in problems:
        outcomes.append(outcome := compare(runner, problem, False))
        times = map(microseconds, (outcome.draft_ns, outcome.peer_ns, outcome.own_ns))
        print_row(problem.name, *times, f"{outcome.own_ns / outcome.peer_ns - 1:+.0%}")
    print_costs(outcomes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="kernels.tsv")
    parser.add_argument("sources", type=Path, help="folder of OWNER+REPO@COMMIT checkouts")
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", type=re.compile, default="", help="such as 'trn1 mamba'")
    parser.add_argument("--trntune", type=Path, default=ROOT / "build/trntune")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    runner = Runner(options.trntune, options.work)
    for chip in ("trn1", "trn2"):
        problems = nkibench(options.sources, chip)
        if chosen := [p for p in problems if options.only.search(f"{chip} {p.name}")]:
            print(f"\nNKIBench on {chip}")
            print_nkibench(runner, chosen)
    problems = families(options.table, options.sources, options.work / "kernels")
    if chosen := [problem for problem in problems if options.only.search(problem.name)]:
        print_families(runner, chosen)


if __name__ == "__main__":
    main()
