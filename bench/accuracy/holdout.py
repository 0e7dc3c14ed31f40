"""Calibrates the silicon model on grades A and B, once with each kernel left out.

Every fit starts from the values of constants.def, never from the shipped ones, which have seen the
other kernels' rows. No fit sees a kernel that is set aside.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from rows import Row
from runner import Runner
from scores import graded, grouped

SILICON = Path(__file__).resolve().parents[2] / "src/cost/silicon"
CHIPS = ("trn1", "trn2", "trn3")
SAME_CORE = {"inf2": "trn1"}
MOST_OF_A_FAMILY = 8  # rows that a fit takes, so that a tuning grid does not drown the rest
CONSTANT = re.compile(r'^X\(\w+, "(\w+)", ([\d.]+), ([\d.]+), ([\d.]+),.* (\w+)\)$', re.MULTILINE)

Constants = dict[str, float]


def starting_constants(chip: str) -> Constants:
    column = 1 + CHIPS.index(SAME_CORE.get(chip, chip))
    return {m[0]: float(m[column]) for m in CONSTANT.findall(_table())}


def fitted_names() -> list[str]:
    return [m[0] for m in CONSTANT.findall(_table()) if m[-1].startswith("FITTED")]


def _table() -> str:
    return (SILICON / "constants.def").read_text(encoding="utf-8")


def write_bundle(folder: Path, chip: str, constants: Constants) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    bundle = {"format": "trntune-bundle", "version": 1, "target": chip, "models": []}
    (folder / "bundle.json").write_text(json.dumps(bundle | {"constants": constants}))
    return folder


@dataclass(frozen=True)
class Fit:
    """Of one chip."""

    whole: Constants
    without: dict[str, Constants]  # by the kernel left out


def fit_chip(runner: Runner, chip: str, rows: list[Row]) -> Fit:
    folder = runner.work / chip
    start = write_bundle(folder / "start", chip, starting_constants(chip))
    compiled = runner.on_rows(
        "compile", rows, lambda row: ["--ml-model-directory", start, "-o", folder / row["id"]]
    )
    profiler_ns = starting_constants(chip)["profiler_ns"]
    measurements = [
        {
            "program": f"{row['id']}/bir.json",
            "target": row["chip"],
            "latency_ns": row.measured_ns - profiler_ns * row.is_profiled,
            "kernel": row.kernel,
        }
        for row in rows
        if "error" not in compiled[row["id"]]
    ]
    if len({m["kernel"] for m in measurements}) < 2:
        return Fit(starting_constants(chip), {})
    samples = folder / "measurements.json"
    header = {"format": "trntune-measurements", "version": 1}
    samples.write_text(json.dumps(header | {"measurements": measurements}))
    report = runner.run(["fit", samples, "--ml-model-directory", start, "-o", folder / "all"], {})
    for measurement in measurements:
        (folder / str(measurement["program"])).unlink()  # they run to gigabytes
    if "error" in report:
        raise RuntimeError(report["error"])
    folds = report["kernels"]["folds"]
    return Fit(
        whole=json.loads((folder / "all/bundle.json").read_text())["constants"],
        without={row["kernel"]: folds[row["fold"]] for row in report["kernels"]["rows"]},
    )


def evenly(family: list[Row]) -> list[Row]:
    return family[:: -(-len(family) // MOST_OF_A_FAMILY)]


def fit_chips(runner: Runner, rows: list[Row]) -> dict[str, Fit]:
    families = grouped((row for row in graded(rows, "AB") if not row.is_set_aside), "family")
    taken = [row for family in families.values() for row in evenly(family)]
    return {
        chip: fit_chip(
            runner, chip, [r for r in taken if SAME_CORE.get(r["chip"], r["chip"]) == chip]
        )
        for chip in CHIPS
    }


def constants_for(fits: dict[str, Fit], chip: str, left_out: str | None) -> Constants:
    """With a range of 1 to 1, so that a prediction gives its own least and most."""
    fit = fits[SAME_CORE.get(chip, chip)]
    fitted = fit.without.get(left_out or "", fit.whole)
    bare = {"range_low": 1, "range_high": 1}
    return starting_constants(chip) | {name: fitted[name] for name in fitted_names()} | bare


def held_out_bundles(runner: Runner, fits: dict[str, Fit], rows: list[Row]) -> dict[str, Path]:
    """By row id."""
    return {
        row["id"]: write_bundle(
            runner.work / "without" / f"{row.kernel}-{row['chip']}",
            row["chip"],
            constants_for(fits, row["chip"], row.kernel),
        )
        for row in rows
    }


def update_shipped(fits: dict[str, Fit], low: float, high: float) -> None:
    """Rewrites fitted.def, below its opening comment."""
    path = SILICON / "fitted.def"
    text = path.read_text(encoding="utf-8")
    lines = [text[: text.index("*/") + 2]]
    shared = {"range_low": low, "range_high": high}
    columns = [constants_for(fits, chip, None) | shared for chip in CHIPS]
    for name in [*fitted_names(), *shared]:
        lines.append(f"X({name.upper()}, {', '.join(f'{c[name]:.5g}' for c in columns)})")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
