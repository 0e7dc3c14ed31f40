// The answer of a prediction: latency, bound, engines, critical path and roofline.
// Where there is a `baseline` result, it is shown beside the main one.
"use strict";

function trustNote(result, subject = "These times are") {
  const model =
    result.model === "vendor"
      ? "The vendor model follows the estimate of AWS's compiler, which is rough."
      : "The silicon model is fitted to published measurements.";
  const [low, high] = result.range_ns.map((ns) => duration(ns, 3));
  const guessed = result.guessed_ns / result.latency_ns;
  return html(
    "div.trust",
    html(
      "p",
      html("b", `${subject} predicted, not measured. `),
      `${model} `,
      result.bundle && `The bundle ${baseName(result.bundle.replace(/\/+$/, ""))} refits it. `,
      `Its 80% range for the time on a chip is ${low} to ${high}.`,
      guessed >= 0.005 && ` ${percent(guessed)} of the critical path is at guessed prices.`,
    ),
    result.warnings.map((warning) => html("p", html("b", "Note: "), warning)),
  );
}

function boundFigure(result) {
  const reached = percent(result.roofline_ns / result.latency_ns);
  const note = `${duration(result.roofline_ns)} at best; ${reached} reached`;
  return figure("Roofline bound", result.bound === "compute" ? "Compute" : "Memory", note);
}

function answerCard(result) {
  const [busiest, use] = Object.entries(result.engines).sort(
    (a, b) => b[1].busy_ns - a[1].busy_ns,
  )[0];
  const memory = `of ${bytes(result.sbuf_capacity_bytes)}, and ${counted(result.psum_banks, "PSUM bank")}`;
  return html(
    "section.card",
    { id: "answer" },
    html(
      "div.figures",
      figure(
        "Predicted latency",
        duration(result.latency_ns),
        counted(result.instructions, "instruction"),
      ),
      boundFigure(result),
      figure(
        "Busiest engine",
        engineName(busiest),
        `${percent(use.busy_ns / result.latency_ns)} of the time`,
      ),
      figure("SBUF per partition", bytes(result.sbuf_bytes_per_partition), memory),
      result.input_kind === "graph" &&
        figure(
          "HBM at the peak",
          bytes(result.hbm_peak_bytes),
          `of ${bytes(result.hbm_capacity_bytes)}`,
        ),
    ),
    trustNote(result),
  );
}

// Bars for the times that `timesOf(result)` gives by key.
function timeTable(result, baseline, timesOf, nameOf) {
  const [now, before] = [timesOf(result), baseline ? timesOf(baseline) : {}];
  const whole = Math.max(result.latency_ns, baseline?.latency_ns ?? 0, 1);
  const keys = Object.keys({ ...now, ...before }).filter((key) => now[key] || before[key]);
  const row = (key) => {
    const [ns, old] = [now[key] ?? 0, before[key] ?? 0];
    const oldBar =
      baseline && fill(bar([old / whole, colourOf(key)]), { style: "opacity: .4" }, []);
    return html(
      "tr",
      html("td.label", nameOf(key)),
      html("td", { style: "vertical-align: middle" }, oldBar, bar([ns / whole, colourOf(key)])),
      baseline && html("td.number.muted", duration(old, 3)),
      html("td.number", duration(ns, 3)),
      !baseline && html("td.number.muted", percent(ns / whole)),
    );
  };
  const head = [html("th", { colspan: 2 }), ["Baseline", "Winner"].map(numberHead)];
  const size = (key) => Math.max(now[key] ?? 0, before[key] ?? 0);
  keys.sort((a, b) => (a === "rest") - (b === "rest") || size(b) - size(a));
  return html("table", baseline && html("tr", head), keys.map(row));
}

function enginesCard(result, baseline) {
  const busyTimes = ({ engines }) =>
    Object.fromEntries(Object.entries(engines).map(([key, use]) => [key, use.busy_ns]));
  const facts = [
    ["Matmul work", (each) => flopCount(each.flops)],
    ["HBM traffic", (each) => bytes(each.hbm_bytes)],
    ["With no buffer reuse", (each) => duration(each.ideal_latency_ns)],
  ].map(([name, of]) =>
    html(
      "tr",
      html("td.muted", name),
      baseline && html("td.number.muted", of(baseline)),
      html("td.number", of(result)),
    ),
  );
  const engines = timeTable(result, baseline, busyTimes, fullEngineName);
  return card("engines", "Engines", "time busy", engines, html("div.trust", html("table", facts)));
}

function pathCard(result, baseline) {
  const matters = (key) =>
    [result, baseline].some((each) => each?.critical_path[key] >= 0.01 * each?.latency_ns);
  const causesOf = (each) => {
    const causes = {};
    for (const [key, ns] of Object.entries(each.critical_path)) {
      const group = matters(key) ? key : "rest";
      causes[group] = (causes[group] ?? 0) + ns;
    }
    return causes;
  };
  const table = timeTable(result, baseline, causesOf, causeName);
  return card("path", "Critical path", "by cause", table);
}

function rooflinePlot(result, baseline) {
  const peak = result.flops / result.compute_bound_ns;
  const bandwidth = result.hbm_bytes / result.memory_bound_ns;
  const ridge = peak / bandwidth;
  const points = [
    [baseline, "baseline"],
    [result, "winner"],
  ]
    .filter(([each]) => each?.flops && each.hbm_bytes)
    .map(([each, kind]) => ({
      kind,
      x: each.flops / each.hbm_bytes,
      y: each.flops / each.latency_ns,
    }));
  const xs = [ridge, ...points.map(({ x }) => x)];
  const across = { low: Math.min(...xs) / 6, high: Math.max(...xs) * 6, log: true, label: rounded };
  const low = Math.min(across.low * bandwidth, ...points.map(({ y }) => y / 2));
  const high = 1.8 * Math.max(peak, ...points.map(({ y }) => y));
  const up = { low, high, log: true, label: flopRate };
  across.title = "FLOP per byte of HBM traffic";
  return plot({ height: 210, title: "Roofline", across, up }, (x, y) => [
    polyline(
      "roof",
      [
        [across.low, across.low * bandwidth],
        [ridge, peak],
        [across.high, peak],
      ].map(([a, b]) => [x(a), y(b)]),
    ),
    svg(
      "text",
      { x: x(across.high), y: y(peak) - 6, "text-anchor": "end" },
      `peak ${flopRate(peak)}`,
    ),
    points.map((point) =>
      dot(point.kind, x(point.x), y(point.y), 5, () => [
        `${flopRate(point.y)} at ${rounded(point.x, 3)} FLOP/byte`,
      ]),
    ),
  ]);
}

function rooflineCard(result, baseline) {
  if (result.compute_bound_ns && result.memory_bound_ns) {
    const note = `${flopRate(result.flops / result.latency_ns)}${baseline ? "; the ring is the baseline" : ""}`;
    return card("roofline", "Roofline", note, rooflinePlot(result, baseline));
  }
  const bounds = (each) => ({
    DMA: each.memory_bound_ns,
    PE: each.compute_bound_ns,
    all: each.latency_ns,
  });
  const names = { DMA: "HBM at full rate", PE: "Matmuls at full rate", all: "Predicted" };
  const note = `it has no ${result.compute_bound_ns ? "HBM traffic" : "matmuls"} to speak of`;
  return card(
    "roofline",
    "Roofline",
    note,
    timeTable(result, baseline, bounds, (key) => names[key]),
  );
}
