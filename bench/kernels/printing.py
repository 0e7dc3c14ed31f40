"""Prints which public NKI kernels are written out again, read back, and give the same values.

    python3 bench/kernels/printing.py FOLDER [--only PATTERN] [--values-of PATTERN] [--keep FOLDER]

FOLDER is as for coverage.py. Each kernel that gives a prediction is compiled, and the command in
the header of its kernel.py is run. `trntune check` then holds the original to that kernel.
"""

from __future__ import annotations

import argparse
import json
import re
import shlex
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from coverage import heading, row
from sources import ROOT, Entry, library, nkibench, tutorials

# `check --against` hands over every argument of the original, and the printed kernel takes tensors.
# The original's names are needed to read those arguments.
ADAPTER = """
from trntune import tracer

for name, value in tracer.unwrap(tracer.load({original!r})).__globals__.items():
    globals().setdefault(name, value)


def tensors_in(value):
    if isinstance(value, (list, tuple)):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if hasattr(value, "buffer") else []


@nki.jit
def adapter(*args{parameters}):
    return kernel(*tensors_in([args{parameters}]))
"""


def run(command: Path, folder: Path, *arguments: str) -> tuple[dict[str, Any], str]:
    """The answer, and the last thing that the command had to say."""
    done = subprocess.run(
        [command, *arguments, "--json"], capture_output=True, text=True, cwd=folder, check=False
    )
    answer = json.loads(done.stdout or "{}")
    warnings = re.findall(r"no kernel.py: (.*)", done.stderr)
    message = answer.get("error", {}).get("message") or "".join(warnings)
    return answer, re.sub(r"/\S*/", "", message.partition("\n")[0]).replace("|", "/")


def header_command(text: str) -> list[str]:
    found = re.search(r'^ +trntune (sim .*?)\n"""', text, re.M | re.S)
    assert found is not None
    return shlex.split(found[1].replace("\\\n", " "))


def broken_rules(answer: dict[str, Any]) -> set[str]:
    rules = (problem for problem in answer["problems"] if problem["kind"] == "rule")
    return {re.sub(r"'\w*'", "", problem["message"].partition(". ")[0]) for problem in rules}


def compare(command: Path, entry: Entry, folder: Path, text: str) -> tuple[bool, str]:
    assert entry.flags is not None
    signature = re.findall(r"\w+", text.partition("def kernel(")[2].partition(")")[0])
    given = {flag.partition("=")[0] for flag in entry.flags}
    parameters = "".join(f", {name}" for name in signature if name in given)
    adapter = ADAPTER.format(original=entry.flags[0], parameters=parameters)
    (folder / "adapter.py").write_text(text + adapter)
    grid = "2" if "nl.program_id" in text else "1"
    against = "--against=adapter.py::adapter", f"--against-grid={grid}"
    answer, cause = run(command, folder, "check", *entry.flags, *against)
    if not answer.get("outputs"):
        return False, f"not compared: {cause or [one['message'] for one in answer['problems']]}"
    errors = [output["relative_l2"] for output in answer["outputs"]]
    if None in errors or any(problem["kind"] == "wrong_values" for problem in answer["problems"]):
        return False, f"DIFFER {errors}"
    return True, f"same ({max(errors):.0e})"


def report(
    command: Path, entry: Entry, folder: Path, with_values: bool, tally: Counter[str]
) -> tuple[str, float] | None:
    """Its row, and the ratio of the two predictions or else 0."""
    assert entry.flags is not None
    original, cause = run(command, folder, "compile", *entry.flags, "-o", ".")
    if "error" in original:
        return None
    tally["kernels"] += 1
    if cause:
        return row(entry.group, entry.name, "", "", "", cause), 0
    text = (folder / "kernel.py").read_text()
    printed, cause = run(command, folder, *header_command(text))
    if cause:
        return row(entry.group, entry.name, text.count("\n"), "", "", cause), 0
    rules = broken_rules(printed)
    tally.update(read=1, lawful=not rules)
    same, values = compare(command, entry, folder, text) if with_values else (False, "")
    tally.update(same=same, compared=values.startswith(("same", "DIFFER")))
    ratio = printed["latency_ns"] / original["latency_ns"]
    cells = text.count("\n"), f"{ratio:.2f}", values, "; ".join(sorted(rules))
    return row(entry.group, entry.name, *cells), ratio


def survey(
    description: str, titles: Sequence[str], report: Callable[..., tuple[str, float] | None]
) -> tuple[dict[str, Counter[str]], dict[str, list[float]]]:
    """Prints a row for each kernel that the flags pick. Gives counts and ratios by source."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trntune", type=Path, default=ROOT / "build/trntune")
    parser.add_argument("--only", type=re.compile, default="", help="a regex on 'SOURCE KERNEL'")
    parser.add_argument("--values-of", type=re.compile, default="", help="as --only, for values")
    parser.add_argument("--keep", type=Path, help="a folder for the printed kernels")
    options = parser.parse_args()
    folder, command = options.folder.resolve(), options.trntune.resolve()
    tallies: dict[str, Counter[str]] = {}
    ratios: dict[str, list[float]] = {}
    print(heading("Source", "Kernel", *titles))
    for entry in (*nkibench(folder, options.only), *tutorials(folder), *library(folder)):
        name = f"{entry.group} {entry.name}"
        if not entry.flags or not options.only.search(name):
            continue
        tally = tallies.setdefault(entry.group, Counter())
        with tempfile.TemporaryDirectory() as scratch:
            with_values = bool(options.values_of.search(name))
            line, ratio = report(command, entry, Path(scratch), with_values, tally) or ("", 0)
            if options.keep and (printed := Path(scratch, "kernel.py")).exists():
                options.keep.mkdir(parents=True, exist_ok=True)
                (options.keep / (re.sub(r"\W+", "_", name) + ".py")).write_text(printed.read_text())
        ratios.setdefault(entry.group, []).extend([ratio] if ratio else [])
        if line:
            print(line, flush=True)
    return tallies, ratios


def main() -> None:
    titles = "Lines", "Time, of the original's", "Values", "Stopped by"
    tallies, ratios = survey(__doc__, titles, report)
    counted = "Kernels", "Read back", "Values compared", "Same", "Break no rule"
    print("\n" + heading("Source", *counted, "Time within 5%", "Median", "Most"))
    for group, tally in tallies.items():
        times = ratios[group] or [0]
        close = sum(abs(ratio - 1) <= 0.05 for ratio in times)
        counts = (tally[key] for key in ("kernels", "read", "compared", "same", "lawful"))
        print(row(group, *counts, close, f"{statistics.median(times):.2f}", f"{max(times):.2f}"))


if __name__ == "__main__":
    main()
