// What is said of a program's lines: its problems, its findings, and how it was rewritten.
"use strict";

const OPEN_FINDINGS = 4;

function problemsCard({ problems }, timeline) {
  if (!problems?.length) return null;
  const row = ({ kind, where, message }) =>
    html(
      "tr",
      html("td.label.bad", html("b", kind.replaceAll("_", " "))),
      html("td", message, " ", placeLink(where, timeline)),
    );
  const note = "it is not fit to take to a chip, whatever its time";
  return card("problems", "Problems", note, html("table.ruled", problems.map(row)));
}

// A message opens with its kind: "DMAs too small: ...".
function emphasised(message) {
  const end = message.indexOf(": ") + 1;
  return end > 40 ? message : [html("b", message.slice(0, end)), message.slice(end)];
}

function findingLinks(finding, index, timeline) {
  const selection = findingSelection(finding, index, timeline);
  const call = parsePlace(finding.called_from);
  const fromCall = { ...selection, key: `${selection.key} call` };
  fromCall.rows = call ? [lineKey(...call), ...selection.rows] : [];
  return [
    link(finding.where.includes(":") ? baseName(finding.where) : finding.where, timeline, selection),
    call && [", called from ", link(baseName(finding.called_from), timeline, fromCall)],
  ];
}

const savingCells = (ns, whole) => [
  html(ns < 0 ? "td.number.bad" : "td.number.good", html("b", signed(-ns))),
  html("td.number.muted", percent(Math.abs(ns) / whole)),
];

function findingsCard(result, timeline) {
  const rows = result.findings.map((finding, index) =>
    html(
      "tr",
      savingCells(finding.saving_ns, result.latency_ns),
      html("td", emphasised(finding.message), " ", findingLinks(finding, index, timeline)),
    ),
  );
  if (!rows.length) return card("findings", "Findings", "no known cause of lost time was found");
  const note = "each saving is simulated alone, so they do not add up";
  const rest = rows.splice(OPEN_FINDINGS);
  const more = rest.length > 0 && folded(`${rest.length} more`, html("table.ruled", rest));
  return card("findings", "Findings", note, html("table.ruled", rows), more);
}

// The places are those of the original.
function changesCard(remarks, result, timeline) {
  const { changes = [], left = [] } = remarks ?? {};
  if (!changes.length && !left.length) return null;
  const before = changes.reduce((ns, change) => ns + change.saving_ns, result.latency_ns);
  const words = ({ message, where, added_error: error }) =>
    html(
      "td",
      emphasised(message),
      error > 0 && ` It adds an error of ${error.toExponential(1)}.`,
      " ",
      placeLink(where, timeline),
    );
  const made = changes.map((one) => html("tr", savingCells(one.saving_ns, before), words(one)));
  const others = html(
    "table.ruled",
    left.map((one) => html("tr", words(one))),
  );
  return card(
    "changes",
    "Changes",
    changes.length ? "from the original to kernel.py" : "none",
    html("table.ruled", made),
    left.length > 0 && folded(`${left.length} left as written`, others),
  );
}
