"""Prints which public NKI kernels give a prediction, their problems, and whose values match NumPy.

    python3 bench/kernels/coverage.py FOLDER [--only PATTERN] [--values-of PATTERN]
        [--measured kernels.tsv [--measured-sources FOLDER]]

FOLDER holds checkouts, under any names, of aws-neuron/aws-neuron-sdk (one for each generation),
aws-neuron/nki-samples, aws-neuron/nki-library and zhang677/AccelOpt. Their files are run as Python.
The values of the full-size kernels take many minutes; --values-of '^$' compares none.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from cases import PARTS
from sources import ROOT, Entry, as_floats, library, look_up, measured, nkibench, tutorials


def run(command: Path, entry: Entry, *arguments: Any) -> tuple[str, str]:
    """The output, or else the cause of failure."""
    done = subprocess.run(
        [command, *arguments],
        capture_output=True,
        text=True,
        env=os.environ | entry.environment,
        check=False,
    )
    if done.returncode == 0:
        return done.stdout, ""
    causes = [line for line in done.stderr.splitlines() if line.startswith("trntune")]
    cause = (causes or done.stderr.splitlines() or [f"status {done.returncode}"])[-1]
    return "", re.sub(r"^trntune: (error: )?(\S*/)?", "", cause).replace("|", "/")


def compare(command: Path, entry: Entry) -> tuple[bool, str]:
    assert entry.values is not None
    inputs, expected = entry.values()
    with tempfile.TemporaryDirectory() as scratch:
        flags = list(entry.value_flags or entry.flags or ())
        for number, array in enumerate(inputs):
            np.save(f"{scratch}/in{number}.npy", array)
            flags.append(f"--input={scratch}/in{number}.npy")
        _, cause = run(command, entry, "run", "-o", scratch, *flags)
        if cause:
            return False, cause
        errors = []
        for number, want in enumerate(expected):
            got = as_floats(np.load(f"{scratch}/out{number}.npy")).reshape(want.shape)
            errors.append(np.abs(got - want).max() / np.abs(want).max())
    error = float(np.max(errors))
    return (
        error <= entry.tolerance,
        f"{'match' if error <= entry.tolerance else 'DIFFER'} ({error:.0e})",
    )


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def heading(*titles: str) -> str:
    return f"{row(*titles)}\n{'|---' * len(titles)}|"


def report(command: Path, entry: Entry, with_values: bool, tally: Counter[str]) -> str:
    tally["kernels"] += 1
    output, cause = "", look_up(PARTS, entry.name) or "no arguments are known for it"
    if entry.flags:
        output, cause = run(command, entry, "sim", "--json", *entry.flags)
    if cause:
        return row(entry.group, entry.name, "", "", "", "", cause)
    tally.update(["predicted", f"family {entry.family}"])
    result, values = json.loads(output), ""
    if with_values and entry.values:
        matches, values = compare(command, entry)
        tally.update(compared=1, matched=matches)
    microseconds = f"{result['latency_ns'] / 1000:.1f}"
    problems = ", ".join(
        f"{problem['kind']} at {Path(problem['where']).name}" for problem in result["problems"]
    )
    tally.update(flawed=bool(problems))
    return row(entry.group, entry.name, result["instructions"], microseconds, problems, values, "")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trntune", type=Path, default=ROOT / "build/trntune")
    parser.add_argument("--only", type=re.compile, default="", help="a regex on 'SOURCE KERNEL'")
    parser.add_argument("--values-of", type=re.compile, default="", help="as --only, for values")
    parser.add_argument("--measured", type=Path, help="also the rows of this kernels.tsv")
    parser.add_argument("--measured-sources", type=Path, help="their checkouts, if not in FOLDER")
    options = parser.parse_args()
    tallies: dict[str, Counter[str]] = {}
    families = set()
    measures = "Instructions", "Predicted us", "Problems", "Values (error)"
    print(heading("Source", "Kernel", *measures, "Stopped by"))
    with tempfile.TemporaryDirectory() as scratch:
        sources = [
            tutorials(options.folder),
            library(options.folder),
            nkibench(options.folder, options.only),
        ]
        if options.measured:
            sources.append(
                measured(
                    options.measured, options.measured_sources or options.folder, Path(scratch)
                )
            )
        for entry in (entry for source in sources for entry in source):
            if options.only.search(name := f"{entry.group} {entry.name}"):
                tally = tallies.setdefault(entry.group, Counter())
                families |= {entry.family} - {""}
                with_values = bool(options.values_of.search(name))
                print(report(options.trntune, entry, with_values, tally), flush=True)
    print(
        "\n"
        + heading("Source", "Kernels", "Predicted", "With problems", "Values compared", "Matched")
    )
    for group, tally in tallies.items():
        counts = (tally[key] for key in ("kernels", "predicted", "flawed", "compared", "matched"))
        print(row(group, *counts))
    if families:
        predicted = sum(tallies["measured"][f"family {family}"] > 0 for family in families)
        print(f"\n{predicted} of {len(families)} measured families have a row with a prediction")


if __name__ == "__main__":
    main()
