"""The measures of accuracy. Kernels count equally, and so do the families of a kernel. A row with
no prediction misses."""

import itertools
import json
import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rows import Row


@dataclass(frozen=True)
class Prediction:
    """Nanoseconds, to be held against a row's time: with the profiler's share if that has it."""

    ns: float
    least_ns: float  # this and the next are the range before its constants widen it
    most_ns: float
    floor_ns: float  # no range reaches below the roofline


Predictions = dict[str, Prediction]  # by row id; a row that failed has none

CLOSE = 0.25
GROSS = 2
TIE = 0.10  # measurements nearer than this have no order to get right
RANGE_SHARE = 0.8
LEAST_GRID = 30  # rows of a family that is a whole tuning grid


def graded(rows: Iterable[Row], grades: str) -> list[Row]:
    return [row for row in rows if row["grade"] in grades]


def grouped(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(getattr(row, column, None) or row[column], []).append(row)
    return groups


def _weighted(rows: list[Row], value: Callable[[Row], float]) -> list[tuple[float, float]]:
    sizes = Counter(row["family"] for row in rows)
    families = Counter(kernel for kernel, _ in {(row.kernel, row["family"]) for row in rows})
    return [
        (value(row), 1 / (sizes[row["family"]] * families[row.kernel] * len(families)))
        for row in rows
    ]


def quantile(rows: list[Row], value: Callable[[Row], float], share: float) -> float:
    """Halfway between two values where the share falls exactly between them."""
    ordered = sorted(_weighted(rows, value))
    totals = list(itertools.accumulate(weight for _, weight in ordered))
    ends = [
        next((v for (v, _), total in zip(ordered, totals, strict=True) if total >= at), math.nan)
        for at in (share - 1e-9, share + 1e-9)
    ]
    return sum(ends) / 2


def share_of(rows: list[Row], test: Callable[[Row], float]) -> float:
    return sum(hit * weight for hit, weight in _weighted(rows, test)) if rows else math.nan


def predicted_ns(row: Row, predicted: Predictions) -> float:
    return predicted[row["id"]].ns if row["id"] in predicted else math.inf


def signed_error(row: Row, predicted: Predictions) -> float:
    return predicted_ns(row, predicted) / row.measured_ns - 1


def median_error(rows: list[Row], predicted: Predictions) -> float:
    return quantile(rows, lambda row: abs(signed_error(row, predicted)), 0.5)


def median_error_on_trn2(rows: list[Row], predicted: Predictions) -> float:
    return median_error([row for row in rows if row["chip"] == "trn2"], predicted)


def share_close(rows: list[Row], predicted: Predictions) -> float:
    return share_of(rows, lambda row: abs(signed_error(row, predicted)) <= CLOSE)


def share_gross(rows: list[Row], predicted: Predictions) -> float:
    return share_of(rows, lambda row: not 1 / GROSS <= 1 + signed_error(row, predicted) <= GROSS)


def ordered_pairs(family: list[Row], predicted: Predictions) -> list[bool]:
    """For each pair that really differs, whether the faster is predicted faster."""
    by_time = sorted(family, key=lambda row: row.measured_ns)
    return [
        predicted_ns(fast, predicted) < predicted_ns(slow, predicted) < math.inf
        for fast, slow in itertools.combinations(by_time, 2)
        if slow.measured_ns > fast.measured_ns * (1 + TIE)
    ]


def share_ordered(rows: list[Row], predicted: Predictions) -> float:
    pairs = {name: ordered_pairs(f, predicted) for name, f in grouped(rows, "family").items()}
    ranked = [row for row in rows if pairs[row["family"]]]
    return share_of(ranked, lambda row: statistics.mean(pairs[row["family"]]))


def pick_slowdown(family: list[Row], predicted: Predictions) -> float:
    """A tie in the prediction goes to the slowest."""
    pick = min(family, key=lambda row: (predicted_ns(row, predicted), -row.measured_ns))
    return pick.measured_ns / min(row.measured_ns for row in family) - 1


def worst_grid_pick(rows: list[Row], predicted: Predictions) -> float:
    grids = [family for family in grouped(rows, "family").values() if len(family) >= LEAST_GRID]
    return max((pick_slowdown(grid, predicted) for grid in grids), default=math.nan)


def error_range(rows: list[Row], predicted: Predictions) -> tuple[float, float]:
    """The multiples of a prediction's least and most that leave a tenth outside at either end."""
    rows = [row for row in rows if row["id"] in predicted]
    tail = (1 - RANGE_SHARE) / 2
    low = quantile(rows, lambda row: row.measured_ns / predicted[row["id"]].least_ns, tail)
    high = quantile(rows, lambda row: row.measured_ns / predicted[row["id"]].most_ns, 1 - tail)
    return min(low, 1), max(high, 1)


def share_in_range(rows: list[Row], predicted: Predictions, known: list[Row]) -> float:
    """Each row is held against the range that the other kernels of `known` give."""
    ranges = {
        kernel: error_range([row for row in known if row.kernel != kernel], predicted)
        for kernel in {row.kernel for row in rows}
    }

    def inside(row: Row) -> bool:
        low, high = ranges[row.kernel]
        own = predicted.get(row["id"])
        return own is not None and (
            max(own.least_ns * low, own.floor_ns) <= row.measured_ns <= own.most_ns * high
        )

    return share_of(rows, inside)


def work_shown(row: Row, busy_ns: dict[str, float]) -> float | None:
    """The share of one core's work that a row's counters show, on our busiest engine."""
    counters = json.loads(row["counters"] or "{}")
    engines = {"PE": "PE_pct", "DVE": "Vec_pct", "Activation": "Scl_pct", "DMA": "DMA_pct"}
    counted = [engine for engine, counter in engines.items() if counter in counters]
    if not counted:
        return None
    engine = max(counted, key=lambda name: busy_ns[name])
    return float(counters[engines[engine]] / 100 * row.measured_ns / busy_ns[engine])
