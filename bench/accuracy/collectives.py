"""Fits the silicon model's collectives to collectives.tsv, and scores them.

A series is one operation on one chip with one count of ranks. Its three constants are fitted once
with each size left out, and once on all sizes for src/cost/silicon/collectives.def.
"""

import argparse
import csv
import json
import statistics
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tables
from accuracy import ROOT
from holdout import SILICON
from runner import Runner

CORES = {"trn1": "V2", "trn2": "V3", "trn3": "V4"}
CODENAMES = {"trn1": "sunda", "trn2": "gen3", "trn3": "core_v4"}

# What the fit tries for each constant.
START_NS = np.geomspace(2000, 40000, 100)
STEP_NS = np.append(0, np.geomspace(10, 30000, 24))
BYTES_PER_NS = np.geomspace(15, 900, 140)


class Series(NamedTuple):
    chip: str
    operation: str
    ranks: int


class Timing(NamedTuple):
    size: int  # bytes
    ns: float


class Fit(NamedTuple):
    constants: tuple[float, ...]
    held_out_ns: list[float]


def read_series(table: Path) -> dict[Series, list[Timing]]:
    found: dict[Series, list[Timing]] = {}
    with table.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            if row["grade"] in "AB":
                timing = Timing(int(row["bytes"]), float(row["time_us"]) * 1000)
                found.setdefault(Series(row["chip"], row["op"], int(row["ranks"])), []).append(
                    timing
                )
    return dict(sorted(found.items()))


def fit(timings: list[Timing]) -> Fit:
    """Minimises the absolute log error of the formula in src/cost/silicon/collective.c."""
    start, step, rate = (a.ravel() for a in np.meshgrid(START_NS, STEP_NS, BYTES_PER_NS))
    wire = np.array([[timing.size] for timing in timings]) / rate
    predicted = start + wire + 2 * np.sqrt(step * wire)
    misses = np.abs(np.log(predicted / np.array([[timing.ns] for timing in timings])))
    total = misses.sum(axis=0)
    best = total.argmin()
    held_out = [
        float(own[(total - miss).argmin()]) for own, miss in zip(predicted, misses, strict=True)
    ]
    return Fit((start[best], step[best], rate[best]), held_out)


def buffer(name: str, size: int) -> tuple[dict[str, Any], dict[str, Any]]:
    """A tensor in HBM, and an access to all of it."""
    place = {"name": name, "type": "DRAM", "addr": 0, "allocated": True, "dims": [1, size]}
    tensor = {"Skind": "memory_location_set", "name": f"{name}_set", "kind": "Internal"}
    tensor_fields = {"dtype": "uint8", "tensor_shape": [1, size], "memorylocations": [place]}
    access = {"kind": "physical_ap", "memref": name, "memsetref": f"{name}_set", "dtype": "uint8"}
    return tensor | tensor_fields, access | {"offset": 0, "ap": [[size, 1], [1, size]]}


def shipped_ns(runner: Runner, series: Series, size: int) -> float:
    """What trntune gives for a program of that one collective, less its launch."""
    share = max(size // series.ranks, 1)
    source, read = buffer("source", share if series.operation == "all_gather" else size)
    result, written = buffer("result", share if series.operation == "reduce_scatter" else size)
    instruction = {
        "name": "collective",
        "opcode": "CollectiveCompute",
        "engine": "Pool",
        "kind": series.operation.title().replace("_", ""),
        "replica_groups": [list(range(series.ranks))],
        "outs": [written],
        "ins": [read],
    }
    block = {"name": "block", "instructions": [instruction]}
    function = {"name": "sg0000", "allocations": [source, result], "blocks": [block]}
    program = runner.work / "bir.json"
    program.write_text(
        json.dumps({"version": 2, "arch": CODENAMES[series.chip], "functions": [function]})
    )
    answer = runner.run(["sim", program], {})
    if "error" in answer:
        raise RuntimeError(answer["error"])
    return float(answer["latency_ns"] - answer["critical_path"]["launch"])


def errors(timings: list[Timing], predicted: Iterable[float]) -> list[float]:
    return [abs(ns / timing.ns - 1) for timing, ns in zip(timings, predicted, strict=True)]


def update_shipped(fits: dict[Series, Fit]) -> None:
    """Rewrites collectives.def, below its opening comment."""
    path = SILICON / "collectives.def"
    text = path.read_text(encoding="utf-8")
    lines = [text[: text.index("*/") + 2]]
    for (chip, operation, ranks), fitted in fits.items():
        constants = ", ".join(f"{value:.0f}" for value in fitted.constants)
        lines.append(f"X({CORES[chip]}, {operation.upper()}, {ranks}, {constants})")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def report(runner: Runner, timed: dict[Series, list[Timing]], fits: dict[Series, Fit]) -> str:
    groups: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for series, timings in timed.items():
        held_out = errors(timings, fits[series].held_out_ns)
        shipped = errors(timings, (shipped_ns(runner, series, timing.size) for timing in timings))
        for key in (series[:2], (series.chip, "all")):
            groups.setdefault(key, []).extend(zip(held_out, shipped, strict=True))
    lines = [
        [
            *key,
            len(pairs),
            *(tables.percent(statistics.median(column)) for column in zip(*pairs, strict=True)),
            tables.percent(statistics.mean(held_out <= 0.25 for held_out, _ in pairs)),
        ]
        for key, pairs in sorted(groups.items())
    ]
    header = ["Chip", "Operation", "Rows", "Size left out", "As shipped", "Within 25%, left out"]
    return tables.table(header, lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="collectives.tsv")
    parser.add_argument("--trntune", type=Path, default=ROOT / "build/trntune")
    parser.add_argument("--update", action="store_true", help="write collectives.def and stop")
    arguments = parser.parse_args()
    timed = read_series(arguments.table)
    fits = {series: fit(timings) for series, timings in timed.items()}
    if arguments.update:
        update_shipped(fits)
        return
    with tempfile.TemporaryDirectory() as folder:
        print(report(Runner(arguments.trntune.resolve(), Path(), Path(folder), 1), timed, fits))


if __name__ == "__main__":
    main()
