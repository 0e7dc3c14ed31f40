"""The benchmark's results, as Markdown."""

import json
import math
from collections.abc import Iterable

import scores
from rows import Row
from runner import Result
from scores import Predictions

Models = dict[str, Predictions]  # ours first

MEASURES = [
    ("Median error", "at most 8%", scores.median_error),
    ("... on trn2", "at most 8%", scores.median_error_on_trn2),
    ("Within 25%", "at least 90%", scores.share_close),
    ("Off by over 2 times", "at most 1%", scores.share_gross),
    ("Pairs in order", "at least 93%", scores.share_ordered),
    ("Slowdown of the pick, on the worse tuning grid", "at most 5%", scores.worst_grid_pick),
]
SPLIT_WORK = 0.75  # a row of grade R that shows less than this seems to have run on two cores


def percent(share: float, sign: str = "") -> str:
    if math.isnan(share):
        return ""
    return f"{share:{sign}.1%}" if math.isfinite(share) else "miss"


def table(header: list[str], lines: Iterable[Iterable[object]]) -> str:
    rows = [header, ["---"] * len(header), *lines]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def headline(rows: list[Row], models: Models) -> str:
    """Ours on the kernels that were set aside, and every model on the others."""
    ours = next(iter(models.values()))
    known = [row for row in rows if not row.is_set_aside]
    aside = [row for row in rows if row.is_set_aside]
    columns = [(aside, ours), *((known, predicted) for predicted in models.values())]
    lines = [
        [name, goal, *(percent(measure(*column)) for column in columns)]
        for name, goal, measure in MEASURES
    ]
    inside = [percent(scores.share_in_range(some, ours, known)) for some in (aside, known)]
    lines.append(["Inside the 80% range", "75% to 88%", *inside, *[""] * (len(models) - 1)])
    return table(["", "Goal", "Set aside", *models], lines)


def bias(rows: list[Row], predicted: Predictions) -> str:
    return percent(scores.quantile(rows, lambda row: scores.signed_error(row, predicted), 0.5), "+")


def kernels(rows: list[Row], models: Models) -> str:
    ours = next(iter(models.values()))
    lines = [
        [
            name + " (set aside)" * group[0].is_set_aside,
            ", ".join(sorted(scores.grouped(group, "chip"))),
            len(group),
            percent(scores.median_error(group, ours)),
            bias(group, ours),
            percent(scores.share_close(group, ours)),
            percent(scores.share_ordered(group, ours)),
        ]
        for name, group in sorted(scores.grouped(rows, "kernel").items())
    ]
    return table(["Kernel", "Chips", "Rows", "Error", "Bias", "Within 25%", "Pairs"], lines)


def errors_by(column: str, rows: list[Row], models: Models) -> str:
    lines = [
        [name, len(group), *(percent(scores.median_error(group, p)) for p in models.values())]
        for name, group in sorted(scores.grouped(rows, column).items())
    ]
    return table([column.capitalize(), "Rows", *models], lines)


def families(rows: list[Row], models: Models) -> str:
    ours = next(iter(models.values()))
    lines = []
    for name, family in scores.grouped(rows, "family").items():
        pairs = scores.ordered_pairs(family, ours)
        lines.append(
            [
                name,
                family[0]["grade"],
                len(family),
                *(percent(scores.median_error(family, p)) for p in models.values()),
                bias(family, ours),
                f"{sum(pairs)}/{len(pairs)}" if pairs else "",
                percent(scores.pick_slowdown(family, ours)) if len(family) > 1 else "",
            ]
        )
    return table(["Family", "Grade", "Rows", *models, "Bias", "Pairs", "Pick"], lines)


def ranking_only(rows: list[Row], models: Models, results: dict[str, Result]) -> str:
    """Pairs among the rows whose counters show that they ran alike: on one core, or split."""
    alike: dict[tuple[str, bool], list[Row]] = {}
    for row in rows:
        engines = results[row["id"]].get("engines", {})
        busy_ns = {name: engine["busy_ns"] for name, engine in engines.items()}
        if busy_ns and (shown := scores.work_shown(row, busy_ns)) is not None:
            alike.setdefault((row["family"], shown < SPLIT_WORK), []).append(row)
    lines = []
    for (family, is_split), group in alike.items():
        if pairs := scores.ordered_pairs(group, next(iter(models.values()))):
            lines.append([family, 1 + is_split, len(group), f"{sum(pairs)}/{len(pairs)}"])
    return table(["Family", "Cores", "Rows", "Pairs"], lines)


def counters(rows: list[Row], results: dict[str, Result]) -> str:
    """Each row's prediction, and how busy it keeps each engine."""
    engines = ["PE", "DVE", "Activation", "DMA"]
    lines = []
    for row in rows:
        result = results[row["id"]]
        if "error" in result:
            continue
        ns = result["latency_ns"]
        busy = [result["engines"].get(name, {}).get("busy_ns", 0) / ns for name in engines]
        lines.append(
            [
                row["id"],
                f"{row.measured_ns / 1000:.0f}",
                f"{ns / 1000:.0f}",
                percent(ns / row.measured_ns - 1, "+"),
                *(f"{share:.0%}" for share in busy),
                f"{result['hbm_bytes'] / 1e6:.0f}",
            ]
        )
    return table(["Row", "Measured us", "Predicted us", "Error", *engines, "HBM MB"], lines)


def published_counters(rows: list[Row], results: dict[str, Result]) -> str:
    """The profiler's counters, each followed by ours, for the rows that come with them."""
    lines = []
    for row in rows:
        theirs, ours = json.loads(row["counters"] or "{}"), results[row["id"]]
        if "vector_engine_active_time_percent" not in theirs or "error" in ours:
            continue
        pairs = [(theirs["hbm_read_bytes"] + theirs["hbm_write_bytes"], ours["hbm_bytes"], 1e6)]
        for name, engine in (("vector", "DVE"), ("scalar", "Activation")):
            busy_ns = theirs[f"{name}_engine_active_time_percent"] * row.measured_ns
            pairs.append((busy_ns, ours["engines"].get(engine, {}).get("busy_ns", 0), 1e3))
        lines.append([row["family"], *(f"{a / unit:.0f} / {b / unit:.0f}" for a, b, unit in pairs)])
    return table(["Family", "HBM MB", "Vector engine us", "Scalar engine us"], lines)


def failures(results: dict[str, Result]) -> str:
    lines = [
        f"- {name}: {result['error'].splitlines()[0]}"
        for name, result in results.items()
        if "error" in result
    ]
    return "\n".join(lines) or "None."
