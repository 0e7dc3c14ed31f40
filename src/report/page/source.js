// Time for each source line, layer and operator. A row selects its instructions in the timeline.
"use strict";

const MOST_ROWS = 200;

const busyTotal = (share) => Object.values(share.busy_ns).reduce((sum, ns) => sum + ns, 0);

// `heat` is the row's share of the critical path.
function pickRow(selection, timeline, heat, ...cells) {
  const onclick = () => timeline.toggle(selection);
  const onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    onclick();
  };
  const state = { "data-key": selection.key, "data-heat": heat, style: `--heat: ${heat}` };
  return html("tr.pick", { ...state, tabindex: 0, onclick, onkeydown }, cells);
}

const criticalCells = (ns, result) => [
  html("td.number", ns ? duration(ns, 3) : ""),
  html("td.number.muted", ns ? percent(ns / result.latency_ns) : ""),
];

// The columns that follow a row's own: {heads, count, row(share, selection, ...cells)}.
function shareColumns(shares, result, timeline, isBrief = false) {
  const busiest = shares.reduce((most, share) => Math.max(most, busyTotal(share)), 1);
  const engineCells = (share) => {
    const busy = Object.entries(share.busy_ns);
    const title = busy.map(([key, ns]) => `${engineName(key)} ${duration(ns)}`).join(", ");
    return [
      html("td.label", { title }, bar(...busy.map(([key, ns]) => [ns / busiest, colourOf(key)]))),
      html("td.number.muted", duration(busyTotal(share), 3)),
      html("td.number.muted", count(share.instructions)),
    ];
  };
  const engineHeads = [html("th", { colspan: 2 }, "Engine time"), numberHead("Count")];
  return {
    heads: [html("th.number", { colspan: 2 }, "Critical path"), !isBrief && engineHeads],
    count: isBrief ? 2 : 5,
    row: (share, selection, ...cells) =>
      pickRow(
        selection,
        timeline,
        share.critical_ns / (result.latency_ns || 1),
        cells,
        criticalCells(share.critical_ns, result),
        !isBrief && engineCells(share),
      ),
  };
}

const pane = (heads, rows) => html("div.scroll", html("table.source", html("tr", heads), rows));

function fileRows(file, shares, excerpt, columns) {
  const texts = new Map(excerpt?.lines);
  const numbers = [...new Set([...texts.keys(), ...shares.keys()])].sort((a, b) => a - b);
  while (numbers.length && !shares.has(numbers[0]) && !texts.get(numbers[0]).trim())
    numbers.shift();
  const rows = numbers.map((number, i) => {
    const text = texts.get(number) ?? "";
    const share = shares.get(number);
    const indent = `--indent: ${Math.min(text.search(/\S|$/), 16) + 4}ch`;
    const cells = [
      html("td.number.muted", number),
      html(
        "td.code",
        { style: indent, colspan: share ? 1 : 1 + columns.count },
        file.endsWith(".py") ? highlight(text) : text,
      ),
    ];
    return [
      excerpt && i > 0 && number > numbers[i - 1] + 1 && html("tr.gap", html("td.number", "⋯")),
      share
        ? columns.row(share, lineSelection(file, number), cells)
        : html("tr", { "data-key": lineKey(file, number) }, cells),
    ];
  });
  const note = !excerpt && html("span.muted", " (its text was not at hand)");
  const title = html("td", { colspan: 2 + columns.count, title: file }, baseName(file), note);
  return [html("tr.file", title), rows];
}

// The files that `result` spent time in, and then any of `sources` that `keeps` passes.
function sourcePane(result, sources, timeline, { title, keeps }) {
  const files = new Map();
  for (const share of result.lines.filter(({ file }) => file)) {
    if (!files.has(share.file)) files.set(share.file, new Map());
    files.get(share.file).set(share.line, share);
  }
  for (const { file } of sources) if (keeps(file) && !files.has(file)) files.set(file, new Map());
  const columns = shareColumns(result.lines, result, timeline, Boolean(title));
  const excerptOf = (file) => sources.find((source) => source.file === file);
  const rows = [...files].map(([file, shares]) => fileRows(file, shares, excerptOf(file), columns));
  return files.size > 0 && pane([html("th", { colspan: 2 }, title), columns.heads], rows);
}

// `original` is the result of the kernel that this one was rewritten from, if it was.
function sourceCard(result, sources, timeline, original) {
  if (!original) {
    const only = sourcePane(result, sources, timeline, { keeps: () => true });
    return only && card("source", "Source", "click a line to see its instructions", only);
  }
  const isOriginals = (file) => !result.lines.some((share) => share.file === file);
  const side = (each, name, keeps) =>
    sourcePane(each, sources, timeline, { title: `${name}, ${duration(each.latency_ns)}`, keeps });
  const both = [side(original, "Original", isOriginals), side(result, "Rewritten", () => false)];
  const note = "the timeline is that of the rewritten kernel";
  return card("source", "Source", note, html("div.sides", both));
}

function scrollToRow(row) {
  const within = row.closest(".scroll");
  const offset = row.getBoundingClientRect().top - within.getBoundingClientRect().top;
  within.scrollTop += offset - (within.clientHeight - row.offsetHeight) / 2;
}

function scrollToHottestLines() {
  for (const within of document.querySelectorAll("#source .scroll")) {
    const rows = [...within.querySelectorAll("tr.pick")];
    const hotter = (a, b) => (+b.dataset.heat > +a.dataset.heat ? b : a);
    if (rows.length) scrollToRow(rows.reduce(hotter));
  }
}

const firstOf = (all) => all.length > MOST_ROWS && `the first ${MOST_ROWS} of ${count(all.length)}`;

function layersCard(result, timeline) {
  const { layers = [] } = result;
  if (layers.length < 2) return null;
  const row = ({ name, depth, count: times, critical_ns: ns, flops, hbm_bytes: moved }) =>
    pickRow(
      scopeSelection(name),
      timeline,
      ns / (result.latency_ns || 1),
      html("td.code", { title: name }, "  ".repeat(depth - 1) + baseName(name)),
      html("td.number.muted", times > 1 && `${count(times)} × ${duration(ns / times, 3)}`),
      criticalCells(ns, result),
      html("td.label", bar([ns / (result.latency_ns || 1), "critical"])),
      html("td.number.muted", flops > 0 && flopCount(flops)),
      html("td.number.muted", bytes(moved)),
    );
  const heads = [
    html("th", { colspan: 2 }),
    html("th.number", { colspan: 2 }, "Critical path"),
    ["", "Matmuls", "HBM traffic"].map(numberHead),
  ];
  const note = firstOf(layers) || "a * stands for the number of each of several alike";
  return card("layers", "Layers", note, pane(heads, layers.slice(0, MOST_ROWS).map(row)));
}

function operatorCard(result, timeline) {
  const shares = result.operators.filter(({ name }) => name);
  if (shares.length < 2) return null;
  const columns = shareColumns(shares, result, timeline);
  const rows = shares
    .slice(0, MOST_ROWS)
    .map((share) => columns.row(share, operatorSelection(share.name), html("td.code", share.name)));
  const table = pane([html("th"), columns.heads], rows);
  return card("operators", "Operators and functions", firstOf(shares), table);
}
