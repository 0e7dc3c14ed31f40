// The timeline's state: the time in view, the selection that it shares with the tables, and the one
// instruction that is picked.
"use strict";

const SHORTEST_VIEW_NS = 20;
const LEAST_PANE_PIXELS = 150;
const CARD_TRIM_PIXELS = 90; // the gap, the heading and the padding around a pane

class Timeline {
  constructor(events, { timeline, memory, result, sources }) {
    Object.assign(this, { events, sources });
    this.end = Math.max(timeline.end_ns, ...events.lanes.map((lane) => lane.all.reach.at(-1)), 1);
    const runs = Math.round(result.latency_ns / timeline.end_ns);
    this.extent =
      result.timed_instructions < result.instructions
        ? ", of the layers that stand for all"
        : runs > 1 && `, of one run in ${count(runs)}`;
    this.canvas = html("canvas", { tabindex: 0, "aria-label": "Timeline of the engines" });
    this.painter = new TimelinePainter(this.canvas, events, timeline.end_ns, memory, result);
    this.gestures = new Gestures(this);
    this.inspector = new Inspector(this);
    this.range = html("span.muted", { id: "range" });
    const button = (text, label, onclick) => html("button", { "aria-label": label, onclick }, text);
    this.element = html(
      "section.card",
      { id: "timeline" },
      html(
        "div.toolbar",
        heading("Timeline", [html("span.key"), "critical path"]),
        this.range,
        button("−", "Zoom out", () => this.zoom(2)),
        button("+", "Zoom in", () => this.zoom(0.5)),
        button("Fit", "Show all", () => this.show(0, this.end)),
      ),
      this.canvas,
      this.inspector.element,
    );
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
    addEventListener("resize", () => this.fitPanes());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.redraw());
    this.select(null);
    this.show(0, this.end);
  }

  // The tables below take what the timeline leaves of the window, so that both are seen at once.
  fitPanes() {
    const room = innerHeight - this.element.offsetHeight - CARD_TRIM_PIXELS;
    this.isPinned = room >= LEAST_PANE_PIXELS;
    this.element.classList.toggle("pinned", this.isPinned);
    this.element.parentElement.style.setProperty("--room", `${Math.max(room, LEAST_PANE_PIXELS)}px`);
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.painter.setView(this.from, this.to);
      const marked = [this.gestures.updateTooltip(), this.current];
      this.painter.paint(marked.filter((id) => id !== undefined));
    });
  }

  show(from, to) {
    const span = Math.min(this.end, Math.max(to - from, SHORTEST_VIEW_NS));
    this.from = Math.min(Math.max(from, 0), this.end - span);
    this.to = this.from + span;
    this.range.textContent = `${duration(span)} in view${this.extent || ""}`;
    this.redraw();
  }

  zoom(factor, centre = (this.from + this.to) / 2) {
    factor = Math.max(factor, SHORTEST_VIEW_NS / (this.to - this.from));
    this.show(centre + (this.from - centre) * factor, centre + (this.to - centre) * factor);
  }

  pan(ns) {
    this.show(this.from + ns, this.to + ns);
  }

  // Returns the selection's main row.
  select(selection, current) {
    if (selection?.key !== this.selection?.key || !selection) {
      this.selectedCount = this.events.select(selection?.test ?? null);
      this.route = null;
    }
    Object.assign(this, { selection, current });
    this.inspector.update();
    this.redraw();
    return markRows(selection);
  }

  // Scrolls the page and the row's table until both the timeline and the row are in view.
  bringIntoView(row) {
    this.fitPanes();
    if (row) scrollToRow(row);
    const card = (row ?? this.element).closest(".card").getBoundingClientRect();
    const detail = this.element.parentElement.getBoundingClientRect();
    const rowBottom = row ? row.getBoundingClientRect().bottom : card.bottom;
    const covered = this.isPinned && row ? this.element.offsetHeight + 14 : 0;
    if (detail.top > 0 && rowBottom <= innerHeight) return;
    const toTimeline = this.isPinned && row ? card.top - covered : detail.top;
    scrollBy(0, Math.max(toTimeline, rowBottom + 8 - innerHeight));
  }

  showSelected() {
    const inView = (lane) => lane.selected?.between(this.from, this.to).length;
    if (this.selectedCount && !this.events.lanes.some(inView)) this.show(0, this.end);
  }

  // For a row of a table, which is in view already.
  toggle(selection) {
    this.select(selection.key === this.selection?.key ? null : selection);
    this.showSelected();
  }

  // For a link from elsewhere on the page.
  reveal(selection) {
    const row = this.select(selection);
    this.showSelected();
    this.bringIntoView(row);
    this.canvas.focus({ preventScroll: true });
  }

  // Picks an instruction, and with it its line. `undefined` clears.
  pick(id) {
    const row = this.select(id === undefined ? null : selectionOfKind(this.events.kindOf(id)), id);
    if (row) this.bringIntoView(row);
  }

  // Zooms in far enough to see it.
  centre(id) {
    const { start, held, duration: length } = this.events;
    const span = Math.min(this.to - this.from, length[id] * 12);
    this.show(start[id] + (held[id] - span) / 2, start[id] + (held[id] + span) / 2);
  }

  goTo(id) {
    if (id === undefined) return;
    this.pick(id);
    this.centre(id);
  }

  // Steps through the selection or, with none, along the critical path.
  step(direction) {
    this.route ??= this.events.inOrder(this.selection ? "selected" : "critical");
    if (!this.route.length) return;
    const place = this.route.indexOf(this.current);
    const next = place < 0 ? Math.min(direction, 0) : (place + direction) % this.route.length;
    this.current = this.route.at(next);
    this.centre(this.current);
    this.inspector.update();
  }

  goToBlocker() {
    const { events, current } = this;
    if (current !== undefined && events.wait(current)) this.goTo(events.blocker[current]);
  }

  // The one nearest the middle of the view, of those selected or else of the critical path.
  pickInView() {
    const { start, lanes } = this.events;
    const middle = (this.from + this.to) / 2;
    const found = lanes.flatMap((lane) => (lane.selected ?? lane.critical).nearest(middle) ?? []);
    this.goTo(found.sort((a, b) => Math.abs(start[a] - middle) - Math.abs(start[b] - middle))[0]);
  }

  placeOfLane() {
    return this.events.lanes.findIndex(({ id }) => id === this.events.laneId[this.current]);
  }

  moveAlong(direction) {
    const ids = this.events.lanes[this.placeOfLane()]?.all.ids;
    if (ids) this.goTo(ids[ids.indexOf(this.current) + direction]);
    else this.pickInView();
  }

  moveAcross(direction) {
    const { lanes, start } = this.events;
    if (this.current === undefined) this.pickInView();
    else this.goTo(lanes[this.placeOfLane() + direction]?.all.nearest(start[this.current]));
  }
}
