// The strip below the timeline: what is selected, the instruction that is picked, and ways onward.
"use strict";

// The lines that describe an instruction, here and in the tooltip.
function describeEvent(events, id) {
  const kind = events.kindOf(id);
  const operand = ([isOutput, name, space, dtype, partitions, elements]) =>
    html(
      "code",
      `${isOutput ? "out" : "in"} ${name && `${name}: `}${space} ${dtype}[${partitions}, ${elements}]`,
    );
  return [
    [html("b", events.title(id)), events.isCritical(id) && html("span.bad", " · critical")],
    `Starts at ${duration(events.start[id], 9)}, takes ${duration(events.duration[id])}`,
    events.wait(id) && `It ${events.wait(id)} ${events.title(events.blocker[id])}`,
    ...kind.operands.map(operand),
    html("span.muted", kind.file && `${baseName(kind.file)}:${kind.line} `, kind.label),
  ];
}

class Inspector {
  constructor(timeline) {
    this.timeline = timeline;
    const button = (text, onclick) => html("button", { onclick }, text);
    this.steps = [
      button("Previous", () => timeline.step(-1)),
      button("Next", () => timeline.step(1)),
    ];
    this.back = button("What it waited for", () => timeline.goToBlocker());
    this.clear = button("Clear", () => timeline.select(null));
    this.label = html("span");
    this.picked = html("div", { id: "picked", "aria-live": "polite" });
    const controls = html("div", { id: "selection" }, this.steps, this.back, this.clear, this.label);
    this.element = html("div", controls, this.picked);
  }

  update() {
    const { events, selection, selectedCount, current } = this.timeline;
    const isPicked = current !== undefined;
    // A button that is disabled would lose the keyboard's place.
    const dim = (button, isOff) => button.setAttribute("aria-disabled", isOff);
    this.steps.forEach((button) => dim(button, Boolean(selection) && !selectedCount));
    dim(this.back, !isPicked || !events.wait(current));
    dim(this.clear, !selection && !isPicked);
    this.label.replaceChildren(
      selection ? html("b", selection.title) : html("span.muted", "along the critical path"),
      selection ? `: ${counted(selectedCount, "instruction")}` : "",
      isPicked ? `, at ${events.title(current)}` : "",
    );
    const hint =
      "Ctrl+scroll or double-click zooms, dragging pans, and a click picks an instruction. " +
      "By keyboard: the arrows pan and zoom, Enter picks, Shift and an arrow move, W goes to " +
      "what it waited for, and Esc clears.";
    const lines = isPicked ? describeEvent(events, current) : [html("span.muted", hint)];
    const parts = lines.filter(Boolean).map((line, i) => [i > 0 && " · ", line]);
    this.picked.replaceChildren(html("p", parts));
  }
}
