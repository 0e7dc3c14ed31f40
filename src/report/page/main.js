// Lays out the page: the answer first, then the evidence.
"use strict";

const MOST_CALL_WORDS = 10;

// What tells two reports of one kernel apart: its tensors, and its other arguments as given.
function callLine(call) {
  const words = call ? [...call.tensors, ...call.settings] : [];
  const chips = (some) => some.map((text) => html("code.chip", text));
  const rest = words.splice(MOST_CALL_WORDS);
  const more = rest.length > 0 && folded(`${rest.length} more`, html("div.chips", chips(rest)));
  return words.length > 0 && html("div.chips", { id: "call" }, chips(words), more);
}

function pageHeader({ result, tuning, call }) {
  const subject = tuning?.subject ?? result.input;
  const chips = [
    tuning && (tuning.summary ? `${tuning.summary.search} search` : "unfinished run"),
    result?.target,
    result?.cores > 1 && `${result.cores} cores`,
    result?.devices > 1 && `one of ${result.devices} devices`,
    result && `${result.model} model`,
  ];
  const name = baseName(subject);
  document.title = [name, call?.settings.join(" "), "trntune"].filter(Boolean).join(" · ");
  const title = html("h1", name, html("small", subject.slice(0, -name.length)));
  return html(
    "header",
    title,
    chips.filter(Boolean).map((text) => html("span.chip", text)),
    callLine(call),
  );
}

function predictionCards(data, baseline, timeline) {
  const { result, sources, remarks } = data;
  const original = remarks?.changes?.length ? baseline : undefined;
  return {
    problems: problemsCard(result, timeline),
    findings: findingsCard(result, timeline),
    changes: changesCard(remarks, result, timeline),
    breakdown: html(
      "div.columns",
      [enginesCard, pathCard, rooflineCard].map((make) => make(result, baseline)),
    ),
    detail: html(
      "div.detail",
      timeline.element,
      sourceCard(result, sources, timeline, original),
      layersCard(result, timeline),
      operatorCard(result, timeline),
    ),
  };
}

async function render(data) {
  const { result, tuning } = data;
  const baseline = tuning?.summary?.kept === "tuned" ? data.baseline : undefined;
  const timeline = result && new Timeline(await Events.unpack(data.timeline), data);
  const cards = result ? predictionCards(data, baseline, timeline) : {};
  const body = tuning
    ? [
        outcomeCard(tuning, result, data.remarks),
        cards.problems,
        finalistsCard(tuning),
        cards.changes,
        progressCard(tuning),
        cards.breakdown,
        decisionsCard(tuning, timeline),
        failuresCard(tuning),
        cards.findings,
        cards.detail,
      ]
    : [answerCard(result), cards.problems, cards.findings, cards.breakdown, cards.detail];
  const footer = html(
    "footer",
    `trntune ${data.version}`,
    tuning && ` · run started ${tuning.created} UTC`,
  );
  fill(document.querySelector("main"), {}, [pageHeader(data), body, footer]);
  addEventListener("scroll", hideTooltip);
  addEventListener("keydown", ({ key }) => key === "Escape" && hideTooltip());
  timeline?.fitPanes();
  scrollToHottestLines();
}

render(JSON.parse(document.getElementById("data").textContent));
