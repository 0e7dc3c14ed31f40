// A tuning run: what it won, how the search went, and what failed.
"use strict";

const least = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const most = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);

// The run's own summary, or what can be said of a run that has not finished.
function outcomeOf(tuning) {
  const best = least(tuning.history.filter((value) => value !== null));
  return (
    tuning.summary ?? { baseline: tuning.history[0], best: Number.isFinite(best) ? best : null }
  );
}

function valueAxis(values, unit) {
  const [low, high] = [least(values), most(values)];
  const label = (value) => measure(value, unit);
  if (low > 0) return { low: low / 1.04, high: high * 1.04, log: true, label };
  const margin = (high - low) / 20 || 1;
  return { low: low - margin, high: high + margin, label };
}

function tuningTrust({ summary, unit }, result) {
  const below = result && trustNote(result, "The winner's breakdown below is");
  if (summary?.measured) {
    const rest = summary.finalists ? " The search before them ran on predictions." : "";
    return [html("p.trust", html("b", "Baseline and best were measured on a chip."), rest), below];
  }
  if (result && result.latency_ns === summary?.best) return trustNote(result);
  const origin =
    unit === "ns"
      ? "Unless the run measured on a chip, they are predictions."
      : "They come from its table or command, not from trntune's models.";
  return [html("p.trust", `These values are what the run's metric reported. ${origin}`), below];
}

const failedCount = ({ history }) => history.filter((value) => value === null).length;

function outcomeCard(tuning, result, remarks) {
  const { baseline, best, ended, params = {}, unit = tuning.unit } = outcomeOf(tuning);
  const gain = (baseline - best) / Math.abs(baseline);
  const speedup = best > 0 ? `${rounded(baseline / best, 3)} times as fast` : "";
  const ending = { finished: "the search finished", timeout: "time ran out" }[ended] ?? ended;
  const designs = `${count(failedCount(tuning))} failed; ${ending ?? "not finished"}`;
  const chosen = describeParams(params);
  return html(
    "section.card",
    { id: "answer" },
    html(
      "div.figures",
      figure("Best", measure(best, unit), `baseline ${measure(baseline, unit)}`),
      gain > 0
        ? figure("Improvement", percent(gain), speedup, "good")
        : figure("Improvement", "none", "the baseline is kept"),
      result && boundFigure(result),
      figure("Designs scored", count(tuning.history.length), designs),
    ),
    chosen && html("p.trust", html("b", "Best parameters: "), html("code", chosen)),
    remarks?.checked && html("p.trust", html("b", "Values checked: "), remarks.checked),
    tuningTrust(tuning, result),
  );
}

// The best predicted designs, as a chip then measured them. The baseline is first.
function finalistsCard({ summary, unit, history, dots, decisions }) {
  if (!summary?.finalists) return null;
  const words = ({ design, params, predicted }) => {
    const known = dots.find(([index]) => history[index] === predicted);
    if (params && describeParams(params)) return describeParams(params);
    return known ? describeDesign(known[1], decisions).join("; ") : design.join(" ");
  };
  const error = ({ predicted, measured }) =>
    measured > 0 && `${predicted >= measured ? "+" : ""}${percent(predicted / measured - 1)}`;
  const row = (finalist, i) =>
    html(
      "tr",
      html("td.code", i === 0 ? "baseline" : words(finalist)),
      html("td.number.muted", measure(finalist.predicted, unit)),
      html(
        finalist.measured === summary.best ? "td.number.good" : "td.number",
        measure(finalist.measured, "ns"),
      ),
      unit === "ns" && html("td.number.muted", error(finalist)),
    );
  const titles = ["Predicted", "Measured", ...(unit === "ns" ? ["Prediction's error"] : [])];
  const head = html("tr", textHead("Design"), titles.map(numberHead));
  return card("finalists", "Finalists", "", html("table.ruled", head, summary.finalists.map(row)));
}

function searchMarks({ history, dots, decisions, unit }, top, x, y, bottom) {
  const [steps, marks] = [[], []];
  let best = Infinity;
  for (const [index, design] of dots) {
    const [at, value] = [x(index + 1), history[index]];
    const improves = value !== null && value < best;
    if (improves && steps.length) steps.push([at, y(best)]);
    if (improves) steps.push([at, y((best = value))]);
    const describe = () => [
      html("b", `${index ? `Design ${count(index + 1)}` : "Baseline"}: ${measure(value, unit)}`),
      ...describeDesign(design, decisions),
    ];
    const kind = index === 0 ? "baseline" : improves ? "winner" : "dot";
    const tick = { x: at - 1, y: bottom - 8, width: 2, height: 8 };
    marks.push(
      value === null
        ? withTooltip(svg("rect.failed", tick), describe)
        : dot(kind, at, y(Math.min(value, top)), improves ? 4.5 : 3, describe),
    );
  }
  return [polyline("curve", [...steps, [x(history.length), y(best)]]), marks];
}

function progressCard(tuning) {
  const { history, unit, summary } = tuning;
  const values = history.filter((value) => value !== null);
  if (!values.length) return null;
  const whole = (tick) => (Number.isInteger(tick) ? count(tick) : "");
  const across = { low: 0, high: history.length + 1, label: whole, title: "Evaluations" };
  // A few very slow designs would flatten the rest, so they sit at the top edge.
  const typical = [...values].sort((a, b) => a - b)[Math.floor(0.9 * values.length)];
  const ceiling = Math.max(typical, values[0]) + Math.abs(typical - least(values));
  const up = valueAxis(
    values.map((value) => Math.min(value, ceiling)),
    unit,
  );
  const picture = plot({ height: 220, title: "Best so far", across, up }, (x, y, bottom) => [
    svg("line.reference", { x1: x(0), x2: x(across.high), y1: y(values[0]), y2: y(values[0]) }),
    searchMarks(tuning, up.high, x, y, bottom),
  ]);
  const ticks = values.length < history.length ? ", and red ticks failed" : "";
  const note = `point at a dot for its design; the dashes are the baseline${ticks}`;
  const title = summary?.finalists ? "Best predicted so far" : "Best so far";
  return card("progress", title, note, picture);
}

function failuresCard(tuning) {
  const { failures, history, decisions } = tuning;
  if (!failures.length) return null;
  const chip = (design) => {
    const words = describeDesign(design, decisions);
    return words.length > 0 && html("code.chip", words.join("; "));
  };
  const row = ({ message, count: times, designs }) => {
    const more = times > designs.length && html("span.muted", `and ${times - designs.length} more`);
    return html(
      "tr",
      html("td.number.bad", count(times)),
      html("td", html("code", message), html("div.chips", designs.map(chip), more)),
    );
  };
  const rows = [...failures].sort((a, b) => b.count - a.count).map(row);
  const note = `${count(failedCount(tuning))} of ${count(history.length)}, by cause`;
  return card("failures", "Why candidates failed", note, html("table.ruled", rows));
}
