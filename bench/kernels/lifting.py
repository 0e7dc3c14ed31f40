"""Prints which public NKI kernels lift to a graph, and how the graph compiler's version does.

    python3 bench/kernels/lifting.py FOLDER [--only PATTERN] [--values-of PATTERN] [--keep FOLDER]

FOLDER is as for coverage.py. It needs `cmake --build build --target development`. The lifted kernel
is neither tuned nor rewritten.
"""

from __future__ import annotations

import re
import subprocess
from collections import Counter
from pathlib import Path

from coverage import heading, row
from printing import compare, header_command, run, survey
from sources import Entry


def joined(flags: list[str]) -> list[str]:
    """Each flag and its value as one word."""
    words: list[str] = []
    for flag in flags:
        if words and not flag.startswith("--"):
            words[-1] += f"={flag}"
        else:
            words.append(flag)
    return words


def report(
    command: Path, entry: Entry, folder: Path, with_values: bool, tally: Counter[str]
) -> tuple[str, float] | None:
    assert entry.flags is not None
    original, cause = run(command, folder, "sim", *entry.flags)
    if cause:
        return None
    tally["kernels"] += 1
    tool = command.with_name("tool_kernel_lift")
    done = subprocess.run([tool, *joined(entry.flags)], capture_output=True, text=True, check=False)
    if done.returncode:
        cause = re.sub(r"/\S*/", "", done.stderr.splitlines()[-1])
        return row(entry.group, entry.name, "", "", cause), 0
    (folder / "kernel.py").write_text(done.stdout)
    descriptors = [flag for flag in entry.flags if flag == "--disable-dge"]
    lifted, cause = run(command, folder, *header_command(done.stdout), *descriptors)
    if cause:
        return row(entry.group, entry.name, "", "", cause), 0
    same, values = compare(command, entry, folder, done.stdout) if with_values else (False, "")
    ratio = lifted["latency_ns"] / original["latency_ns"]
    tally.update(
        lifted=1, same=same, compared=values.startswith(("same", "DIFFER")), faster=ratio < 0.99
    )
    return row(entry.group, entry.name, f"{ratio:.2f}", values, ""), ratio


def main() -> None:
    titles = "Time, of the original's", "Values", "Stopped by"
    tallies, ratios = survey(__doc__, titles, report)
    print(
        "\n"
        + heading("Source", "Kernels", "Lift", "Values compared", "Same", "Faster", "Least time")
    )
    for group, tally in tallies.items():
        counts = (tally[key] for key in ("kernels", "lifted", "compared", "same", "faster"))
        print(row(group, *counts, f"{min(ratios[group], default=1):.2f}"))


if __name__ == "__main__":
    main()
