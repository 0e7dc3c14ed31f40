"""Predicted against measured time, one log-log panel for each model, as SVG."""

import math
from html import escape

from rows import Row
from scores import CLOSE, Predictions, median_error

SIDE, MARGIN, TOP = 260, 62, 34
DECADES = ["1 us", "10 us", "100 us", "1 ms", "10 ms", "100 ms"]
COLOURS = {"trn1": "#0072b2", "inf2": "#56b4e9", "trn2": "#d55e00", "trn3": "#009e73"}


def _along(ns: float) -> float:
    """Pixels from the low end of an axis; a time outside it sits on the edge."""
    share = math.log10(max(ns, 1) / 1000) / (len(DECADES) - 1)
    return round(SIDE * min(max(share, 0), 1), 1)


def _text(x: float, y: float, text: str, anchor: str = "middle", extra: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {extra}>{escape(text)}</text>'


def _panel(name: str, rows: list[Row], predicted: Predictions) -> list[str]:
    over, under = _along(1000 * (1 + CLOSE)), _along(1000 / (1 - CLOSE))
    parts = [
        f'<path d="M0 {SIDE}v-{over}L{SIDE - over} 0H{SIDE}v{under}L{under} {SIDE}z" '
        'fill="#e3e3e3"/>',
        f'<path d="M0 {SIDE}L{SIDE} 0M0 0H{SIDE}V{SIDE}H0z" fill="none" stroke="#888"/>',
        _text(
            SIDE / 2,
            -12,
            f"{name}: median error {median_error(rows, predicted):.0%}",
            extra='font-weight="bold"',
        ),
        _text(SIDE / 2, SIDE + 34, "measured"),
    ]
    for power, label in enumerate(DECADES):
        at = _along(1000 * 10**power)
        parts += [_text(at, SIDE + 16, label), _text(-5, SIDE - at + 4, label, "end")]
    for row in rows:
        if row["id"] in predicted:
            y = round(SIDE - _along(predicted[row["id"]].ns), 1)
            parts.append(
                f'<circle cx="{_along(row.measured_ns)}" cy="{y}" r="3" fill-opacity="0.65" '
                f'fill="{COLOURS[row["chip"]]}"><title>{escape(row["id"])}</title></circle>'
            )
    return parts


def scatter(rows: list[Row], models: dict[str, Predictions]) -> str:
    width, height = len(models) * (SIDE + MARGIN) + 40, TOP + SIDE + 46
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="11">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        _text(-TOP - SIDE / 2, 14, "predicted", extra='transform="rotate(-90)"'),
    ]
    for place, (name, predicted) in enumerate(models.items()):
        parts.append(f'<g transform="translate({MARGIN + 10 + place * (SIDE + MARGIN)} {TOP})">')
        parts += [*_panel(name, rows, predicted), "</g>"]
    for place, chip in enumerate(sorted({row["chip"] for row in rows})):
        colour = f'fill="{COLOURS[chip]}"'
        parts.append(_text(MARGIN + 20, TOP + 18 + 15 * place, f"\u25cf {chip}", "start", colour))
    return "\n".join([*parts, "</svg>\n"])
