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

function findingSelection(finding, index) {
  const places = [finding.where, finding.called_from].map(parsePlace).filter(Boolean);
  return {
    key: JSON.stringify({ finding: index }),
    title: finding.message.split(": ")[0],
    test: (kind) => kind.findings.includes(index),
    rows: [...places.map((place) => lineKey(...place)), JSON.stringify([finding.operator])],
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
  const selection = place && lineSelection(...place);
  if (!selection) return html("span.muted", { title: where }, baseName(where));
  return link(selection.title, timeline, selection);
}
