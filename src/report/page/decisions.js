// Which of a tuning run's decisions mattered, and how its designs are put into words.
"use strict";

const MOST_DECISIONS = 200;
const REWRITE_PLAN = "rewrite plan"; // REWRITTEN_PLAN_PARAMETER: the changes say it better

// What a change was worth: how much worse the best design is that kept the baseline's choice.
function weigh([name, decision]) {
  const choices = new Map(Object.entries(decision.choices));
  const bests = [...choices.values()].flatMap(({ best }) => best ?? []).sort((a, b) => a - b);
  const [kept, won] = [decision.baseline, decision.winner].map((id) => choices.get(id)?.best);
  const worth = Math.max(0, kept - won) || 0;
  const spread = bests[bests.length >> 1] - bests[0] || 0;
  return { ...decision, name, choices, bests, worth, spread };
}

const asWord = (value) => (typeof value === "string" ? value : JSON.stringify(value));

// A plan's dump says more than its id. Our own compiler's has the words ready.
function describePlan(id, dump) {
  if (dump?.constructor !== Object) return dump ? asWord(dump) : (id ?? "not offered");
  const pairs = Object.entries(dump).map(([key, value]) => `${key}: ${asWord(value)}`);
  return typeof dump.choice === "string" ? dump.choice : pairs.join(", ");
}

// "down/dot_general, line 13", for a plan of our own compiler; else the point's name.
function describePoint(name, dump) {
  if (typeof dump?.operator !== "string") return name;
  const operator = dump.operator.replace(/\bp?jit\([^)]*\)\//g, "");
  const piece = name.split("/").slice(1, -1).join(" ");
  return `${operator}${piece && ` (${piece})`}${dump.line ? `, line ${dump.line}` : ""}`;
}

// A line for each choice of a design that report/designs.c listed.
function describeDesign({ choices, more }, decisions) {
  const lines = choices.map(([name, id]) => {
    const dump = decisions[name]?.choices?.[id]?.dump;
    return dump ? `${describePoint(name, dump)}: ${describePlan(id, dump)}` : `${name}=${id}`;
  });
  return more ? [...lines, `and ${counted(more, "other change")}`] : lines;
}

const describeParams = (params) =>
  Object.entries(params)
    .filter(([name]) => name !== REWRITE_PLAN)
    .map(([name, value]) => `${name}=${asWord(value)}`)
    .join(" ");

function choiceStrip(decision, x, describe, unit) {
  const kindOf = (id) =>
    id === decision.winner ? "winner" : id === decision.baseline ? "baseline" : "dot";
  const marks = [...decision.choices]
    .filter(([, { best }]) => best !== undefined)
    .sort(([a], [b]) => (kindOf(a) !== "dot") - (kindOf(b) !== "dot"))
    .slice(-100)
    .map(([id, { best, count: times }]) =>
      dot(kindOf(id), x(best), 7, kindOf(id) === "dot" ? 3 : 4.5, () => [
        html("b", describe(id)),
        `At best ${measure(best, unit)}, in ${counted(times, "design")}`,
      ]),
    );
  return svg(
    "svg.strip",
    { viewBox: "0 0 200 14" },
    svg("line.grid", { x1: 0, x2: 200, y1: 7, y2: 7 }),
    marks,
  );
}

// "down/dot_general, line 13: 4096 of K on chip at once, not 512"
function decisionWords({ name, choices, baseline, winner }, describe, timeline) {
  const dump = choices.get(winner).dump;
  const [won, kept] = [winner, baseline].map(describe);
  const differsInNumber = /^\d+$/.test(baseline) && kept.replace(baseline, winner) === won;
  const place = dump?.file && [dump.file, dump.line];
  const selection = timeline && dump?.choice && operatorSelection(dump.operator, place);
  const point = describePoint(name, dump);
  return html(
    "td",
    { title: name },
    selection ? link(point, timeline, selection) : point,
    ": ",
    html("b", won),
    baseline !== winner && baseline !== undefined && `, not ${differsInNumber ? baseline : kept}`,
  );
}

function decisionTable(decisions, unit, timeline) {
  const everyBest = decisions.flatMap(({ bests }) => bests);
  const x = scale(valueAxis(everyBest, unit), 6, 194);
  const row = (decision) => {
    const describe = (id) => describePlan(id, decision.choices.get(id)?.dump);
    return html(
      "tr",
      decisionWords(decision, describe, timeline),
      html("td.number.good", decision.worth > 0 && measure(decision.worth, unit)),
      html("td.number.muted", count(decision.choices.size)),
      html("td.label", choiceStrip(decision, x, describe, unit)),
    );
  };
  const head = html(
    "tr",
    textHead("The winner's choice"),
    ["Worth", "Tried"].map(numberHead),
    textHead("Best with each; left is better"),
  );
  return html("div.scroll", html("table.ruled", head, decisions.slice(0, MOST_DECISIONS).map(row)));
}

function decisionsCard({ decisions, unit }, timeline) {
  const weighed = Object.entries(decisions)
    .map(weigh)
    .filter(({ name, choices }) => choices.size > 1 && name !== REWRITE_PLAN)
    .filter(({ winner }) => winner !== undefined)
    .sort((a, b) => b.worth - a.worth || b.spread - a.spread);
  if (!weighed.length) return null;
  const isChange = ({ baseline, winner }) => baseline !== undefined && baseline !== winner;
  const [changed, rest] = [weighed.filter(isChange), weighed.filter((each) => !isChange(each))];
  const table = (some) => some.length > 0 && decisionTable(some, unit, timeline);
  const body =
    changed.length && rest.length
      ? [table(changed), folded(counted(rest.length, "other decision"), table(rest))]
      : table(weighed);
  const note = "worth: the winner's lead over the best design that kept the baseline's choice";
  return card("decisions", "Decisions that mattered", note, body);
}
