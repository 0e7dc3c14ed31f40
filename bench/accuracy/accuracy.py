"""The accuracy benchmark: predicts every row of kernels.tsv, and scores the predictions.

Each row is traced, compiled and timed under `silicon` constants that were fitted without its
kernel. The `vendor` model and the roofline stand beside it. docs/accuracy.md has the results.
"""

import argparse
import json
import os
import re
from pathlib import Path

import holdout
import scores
import tables
from plot import scatter
from rows import Row, read_rows
from runner import Result, Runner

ROOT = Path(__file__).resolve().parents[2]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("table", type=Path, help="kernels.tsv")
    add("sources", type=Path, help="folder of OWNER+REPO@COMMIT checkouts")
    add("-o", "--output", type=Path, required=True, help="folder for accuracy.svg and scratch")
    add("--trntune", type=Path, default=ROOT / "build/trntune")
    add("--jobs", type=int, default=os.cpu_count())
    add("--only", metavar="REGEX", default="", help="just the rows whose id matches")
    add("--grades", default="ABCR", help="just the rows of these grades")
    add("--rows", action="store_true", help="print every row, with its counters")
    add("--set-aside", action="store_true", help="also predict the kernels that are set aside")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--shipped", action="store_true", help="no fit and no vendor: quick, but not held out")
    mode("--update", action="store_true", help="write the fit to src/cost/silicon/fitted.def")
    return parser.parse_args()


def predictions(rows: list[Row], results: dict[str, Result], key: str) -> scores.Predictions:
    found = {}
    for row in rows:
        result = results[row["id"]]
        if not result.get(key):
            continue
        ns = result[key]
        least, most = result["range_ns"] if key == "latency_ns" else (ns, ns)
        added = result["profiler_ns"] * (row.is_profiled and key == "latency_ns")
        times = (ns, least, most, min(ns, result["roofline_ns"]))
        found[row["id"]] = scores.Prediction(*(time + added for time in times))
    return found


def print_report(rows: list[Row], models: tables.Models, results: dict[str, Result]) -> None:
    trusted = scores.graded(rows, "AB")
    known = [row for row in trusted if not row.is_set_aside]
    sections = {
        "Summary, grades A and B": tables.headline(trusted, models),
        "Kernels, grades A and B": tables.kernels(trusted, models),
        "Median error by chip": tables.errors_by("chip", known, models),
        "Median error by grade": tables.errors_by("grade", scores.graded(rows, "ABC"), models),
        "Families": tables.families(scores.graded(rows, "ABC"), models),
        "Grade R": tables.ranking_only(scores.graded(rows, "R"), models, results),
        "Counters, measured / predicted": tables.published_counters(rows, results),
        "Rows that did not trace": tables.failures(results),
    }
    for title, text in sections.items():
        print(f"## {title}\n\n{text}\n")


def main() -> None:
    arguments = parse_arguments()
    rows = scores.graded(read_rows(arguments.table), arguments.grades)
    rows = [row for row in rows if re.search(arguments.only, row["id"])]
    rows = [row for row in rows if arguments.set_aside or not row.is_set_aside]
    trusted = scores.graded(rows, "AB")
    work = arguments.output.resolve()
    work.mkdir(parents=True, exist_ok=True)
    runner = Runner(arguments.trntune.resolve(), arguments.sources, work, arguments.jobs)

    if arguments.shipped:
        results = runner.on_rows("sim", rows, lambda _: [])
        models = {"silicon": predictions(rows, results, "latency_ns")}
    else:
        fits = holdout.fit_chips(runner, rows)
        bundles = holdout.held_out_bundles(runner, fits, rows)
        results = runner.on_rows("sim", rows, lambda r: ["--ml-model-directory", bundles[r["id"]]])
        vendor = runner.on_rows("sim", trusted, lambda _: ["--model", "vendor"])
        models = {
            "silicon": predictions(rows, results, "latency_ns"),
            "vendor": predictions(trusted, vendor, "latency_ns"),
        }
    models["roofline"] = predictions(rows, results, "roofline_ns")

    if arguments.update:
        known = [row for row in trusted if not row.is_set_aside]
        holdout.update_shipped(fits, *scores.error_range(known, models["silicon"]))
    times = {name: {i: p.ns for i, p in model.items()} for name, model in models.items()}
    (work / "predictions.json").write_text(json.dumps(times, indent=1))
    (work / "accuracy.svg").write_text(scatter(trusted, models), encoding="utf-8")
    if arguments.rows:
        print(f"## Rows\n\n{tables.counters(rows, results)}\n")
    print_report(rows, models, results)


if __name__ == "__main__":
    main()
