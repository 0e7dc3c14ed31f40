// What the timeline and the tables share. A selection is {key, title, test, rows}: `test` takes a
// kind of event, and `rows` holds the keys of the tables' rows that it marks, the main one first.
"use strict";

const lineKey = (file, line) => JSON.stringify([file, line]);

// "file:line" as [file, line], or null.
function parsePlace(where) {
  const parts = /^(.+):(\d+)$/.exec(where ?? "");
  return parts && [parts[1], Number(parts[2])];
}

function selectionOf(key, title, test) {
  return { key, title, test, rows: [key] };
}

// A line that only calls a helper has the helper's instructions.
function lineSelection(file, line) {
  const test = (kind) =>
    (kind.file === file && kind.line === line) || kind.called_from === `${file}:${line}`;
  return selectionOf(lineKey(file, line), `${baseName(file)}:${line}`, test);
}

function operatorSelection(name, place) {
  const selection = selectionOf(JSON.stringify([name]), name, (kind) => kind.label === name);
  if (place) selection.rows.unshift(lineKey(...place));
  return selection;
}

// A scope such as "layer*/mlp" holds operators such as "jit(f)/jvp(layer3)/mlp/dot_general".
function scopeSelection(name) {
  const escaped = (part) => part.replace(/[^\w*]/g, "\\$&").replaceAll("*", "\\d+");
  const parts = name.split("/").map((part) => `(?:^|[/(])${escaped(part)}(?=[/)])`);
  const pattern = new RegExp(parts.join(".*"));
  return selectionOf(JSON.stringify({ name }), name, (kind) => pattern.test(kind.label));
}

// The same, but the head of a Python block, such as a loop, stands for its body.
function blockSelection(file, line, sources) {
  const lines = sources.find((source) => source.file === file)?.lines ?? [];
  const [[, head] = [], ...rest] = lines.filter(([number, text]) => number >= line && text.trim());
  const selection = lineSelection(file, line);
  if (!/^\s*(for|while|def)\b/.test(head ?? "")) return selection;
  const ends = ([, text]) => text.search(/\S/) <= head.search(/\S/) && !/^\s*[#)\]]/.test(text);
  const end = rest.find(ends)?.[0] ?? Infinity;
  const isInside = (place) => place?.[0] === file && place[1] >= line && place[1] < end;
  const test = (kind) => isInside([kind.file, kind.line]) || isInside(parsePlace(kind.called_from));
  return { ...selection, test };
}

// A finding that a rewrite gave knows only its place, and not its instructions.
function findingSelection(finding, index, { events, sources }) {
  const [own, call] = [finding.where, finding.called_from].map(parsePlace);
  const isOwn = (kind) => kind.findings.includes(index);
  const atPlace = own ? blockSelection(...own, sources).test : () => true;
  const isAtPlace = (kind) => atPlace(kind) && (!call || kind.called_from === finding.called_from);
  const rows = [own, call].filter(Boolean).map((place) => lineKey(...place));
  return {
    key: JSON.stringify({ finding: index }),
    title: finding.message.split(/[:,.] /)[0],
    test: events.kinds.some(isOwn) ? isOwn : isAtPlace,
    rows: [...rows, JSON.stringify([finding.operator])],
  };
}

function selectionOfKind(kind) {
  if (kind.file) return lineSelection(kind.file, kind.line);
  return kind.label ? operatorSelection(kind.label) : null;
}

// Marks the selection's rows, and returns the main one, if the page has it.
function markRows(selection) {
  const rows = [...document.querySelectorAll("tr[data-key]")];
  const keys = selection?.rows ?? [];
  for (const row of rows) row.setAttribute("aria-selected", keys.includes(row.dataset.key));
  return keys.map((key) => rows.find((row) => row.dataset.key === key)).find(Boolean);
}

const link = (text, timeline, selection) =>
  html("button.link", { onclick: () => timeline.reveal(selection) }, text);

// A link to "file:line"; any other place stays text.
function placeLink(where, timeline) {
  const place = parsePlace(where);
  const selection = place && blockSelection(...place, timeline.sources);
  if (!selection) return html("span.muted", { title: where }, baseName(where));
  return link(selection.title, timeline, selection);
}
