"""Holds the rules to kernels that have run on chips: one that faults such a kernel is wrong.

    python3 bench/kernels/rules.py FOLDER [--only PATTERN]
        [--measured kernels.tsv [--measured-sources FOLDER] [--every-row]]

FOLDER is as for coverage.py. Each kernel is judged under the release that it was written for.
Of the measured rows that differ only in sizes, the first is judged, unless --every-row is given.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from coverage import heading, row, run
from sources import ROOT, Entry, library, look_up, measured, tutorials

# By 'SOURCE KERNEL'. The others take the default: 2.26 for neuronxcc.nki, and 0.6 for nki.
RELEASES = {
    "nki-library *": "0.3",
    "nki-samples m[ax]*": "0.2",
    "measured docs_matmul_f32*": "2.27",
    "measured qwen3_experts*": "0.2",  # these three by the dates of their commits
    "measured qwen3_moe_bf16*": "0.2",
    "measured qwen3_moe_fp8*": "0.3",
    "measured nkigym*": "0.3",
    "measured nkieval*": "0.3",
    "measured ubenchx*": "0.7",
}
# Written to break a rule, or published without some of its lines.
NEVER_RAN = re.compile(r"layout-violation|autocomp_mamba_trn1/step[147]$")


def broken_rules(command: Path, entry: Entry, name: str) -> tuple[str, list[str]]:
    """The outcome, and its messages."""
    if not entry.flags:
        return "untried", []
    release = look_up(RELEASES, name)
    flags = [*entry.flags, *([f"--nki={release}"] if release else [])]
    output, cause = run(command, entry, "sim", "--json", *flags)
    if cause:
        return "faulted" if re.search(r" \[\w+\]$", cause) else "stopped", [cause]
    problems = (one for one in json.loads(output)["problems"] if one["kind"] == "rule")
    found = [f"{Path(one['where']).name}: {one['message']}" for one in problems]
    return "faulted" if found else "clean", found


def without_sizes(entry: Entry) -> tuple[object, ...]:
    """Equal for launches of one kernel on one chip, with the same types and switches."""
    reference, *flags = entry.flags or ()
    file, _, function = reference.rpartition("::")
    settings = (re.sub(r"\[[\d,]+\]|=\d+$", "", flag) for flag in flags)
    return Path(file).read_bytes(), function, *settings


def distinct(entries: Iterable[Entry]) -> Iterator[Entry]:
    seen = set()
    for entry in entries:
        if (key := without_sizes(entry) if entry.flags else (entry.name,)) not in seen:
            seen.add(key)
            yield entry


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trntune", type=Path, default=ROOT / "build/trntune")
    parser.add_argument("--only", type=re.compile, default="", help="a regex on 'SOURCE KERNEL'")
    parser.add_argument("--measured", type=Path, help="also the rows of this kernels.tsv")
    parser.add_argument("--measured-sources", type=Path, help="their checkouts, if not in FOLDER")
    parser.add_argument("--every-row", action="store_true")
    options = parser.parse_args()
    tallies: dict[str, Counter[str]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        entries = chain(tutorials(options.folder), library(options.folder))
        if options.measured:
            checkouts = options.measured_sources or options.folder
            rows = measured(options.measured, checkouts, Path(scratch))
            entries = chain(entries, rows if options.every_row else distinct(rows))
        for entry in entries:
            name = f"{entry.group} {entry.name}"
            if not options.only.search(name) or NEVER_RAN.search(name):
                continue
            outcome, messages = broken_rules(options.trntune, entry, name)
            tallies.setdefault(entry.group, Counter())[outcome] += 1
            for message in messages:
                print(f"{name}: {outcome}: {message}", flush=True)
    print(
        "\n" + heading("Source", "Clean", "Faulted", "Stopped otherwise", "No source or arguments")
    )
    for group, tally in tallies.items():
        print(row(group, *(tally[key] for key in ("clean", "faulted", "stopped", "untried"))))
    sys.exit(any(tally["faulted"] for tally in tallies.values()))


if __name__ == "__main__":
    main()
