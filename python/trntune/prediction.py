"""The result of `trntune.predict`, and how it prints."""

from __future__ import annotations

import html
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_LINES_SHOWN = 3


def _duration(ns: float) -> str:
    for unit, size in ("s", 1e9), ("ms", 1e6), ("us", 1e3):
        if ns >= size:
            return f"{ns / size:.4g} {unit}"
    return f"{ns:.0f} ns"


@dataclass(frozen=True)
class Finding:
    """A change to make, where, and the time that it would save."""

    message: str
    where: str
    saving_ns: int
    called_from: str = ""  # the call that led there, if `where` is in a helper


@dataclass(frozen=True)
class Problem:
    """What makes the kernel unfit to take to a chip, and where."""

    kind: str
    where: str
    message: str


@dataclass(frozen=True, repr=False)
class Prediction:
    """The fields are the main keys of `trntune sim --json`, and `json` is that whole object."""

    target: str
    model: str
    devices: int
    instructions: int
    latency_ns: int
    ideal_latency_ns: int
    flops: int
    hbm_bytes: int
    roofline_ns: float
    sbuf_bytes_per_partition: int
    psum_banks: int
    engines: Mapping[str, Mapping[str, float]]
    critical_path: Mapping[str, int]
    problems: list[Problem]
    findings: list[Finding]
    lines: list[Mapping[str, Any]]
    json: Mapping[str, Any] = field(compare=False)
    hbm_peak_bytes: int = 0
    hbm_capacity_bytes: int = 0
    bound_ns: int | None = None  # of a graph
    layers: list[Mapping[str, Any]] = field(default_factory=list)

    @classmethod
    def _from_json(cls, result: Mapping[str, Any]) -> Prediction:
        findings = [
            Finding(*(finding[name] for name in Finding.__dataclass_fields__))
            for finding in result["findings"]
        ]
        problems = [Problem(**problem) for problem in result["problems"]]
        known = {name: result[name] for name in cls.__dataclass_fields__ if name in result}
        return cls(**{**known, "problems": problems, "findings": findings, "json": result})

    def _headline(self) -> str:
        each = f", each of {self.devices} devices" if self.devices > 1 else ""
        return f"{_duration(self.latency_ns)} predicted on {self.target}{each} ({self.model} model)"

    def _shares(self, times: Mapping[str, float], most: int | None = None) -> str:
        largest = sorted(times.items(), key=lambda item: -item[1])[:most]
        return ", ".join(f"{name} {ns / self.latency_ns:.0%}" for name, ns in largest if ns > 0)

    def _rows(self) -> list[tuple[str, str]]:
        busy = {name: engine["busy_ns"] for name, engine in self.engines.items()}
        lines = {f"{line['file']}:{line['line']}": line["critical_ns"] for line in self.lines}
        return [
            ("roofline", _duration(self.roofline_ns)),
            ("busy", self._shares(busy)),
            ("critical path", self._shares(self.critical_path)),
            *([("by line", self._shares(lines, _LINES_SHOWN))] if any(lines.values()) else []),
            *((problem.kind, f"{problem.where}: {problem.message}") for problem in self.problems),
            *(
                (f"save {_duration(finding.saving_ns)}", f"{finding.where}: {finding.message}")
                for finding in self.findings
            ),
            *(("warning", warning) for warning in self.json.get("warnings", ())),
        ]

    def __repr__(self) -> str:
        return "\n".join(
            [self._headline(), *(f"  {name:14} {text}" for name, text in self._rows())]
        )

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><th>{html.escape(name)}</th>"
            f'<td style="text-align:left">{html.escape(text)}</td></tr>'
            for name, text in self._rows()
        )
        return f"<p><strong>{html.escape(self._headline())}</strong></p><table>{rows}</table>"
