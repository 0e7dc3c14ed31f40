// Turns the pointer and the keys into the timeline's actions, and keeps the tooltip true.
"use strict";

const DOUBLE_CLICK_MS = 250;

class Gestures {
  constructor(timeline) {
    Object.assign(this, { timeline, painter: timeline.painter });
    const handlers = {
      onwheel: (event) => this.onWheel(event),
      onclick: (event) => this.onClick(event),
      ondblclick: (event) => this.onDoubleClick(event),
      onkeydown: (event) => this.onKey(event),
      onpointerdown: (event) => this.onPress(event),
      onpointermove: (event) => this.onMove(event),
      onpointerup: () => (this.drag = null),
      onpointercancel: () => (this.drag = null),
      onpointerleave: () => this.pointAt(null),
    };
    fill(timeline.canvas, handlers, []);
    addEventListener("scroll", () => this.pointAt(null));
    addEventListener("keydown", ({ key }) => key === "Escape" && this.clear());
  }

  clear() {
    clearTimeout(this.waitingClick);
    this.pointAt(null);
    this.timeline.select(null);
  }

  // The plain wheel scrolls the page. A pinch arrives as a wheel with Ctrl.
  onWheel(event) {
    const { timeline, painter } = this;
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!sideways && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const pixels = event.deltaMode ? 30 : 1;
    if (sideways) timeline.pan(event.deltaX * pixels * painter.nsPerPixel);
    else timeline.zoom(Math.exp((event.deltaY * pixels) / 300), painter.timeAt(event.offsetX));
  }

  onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { timeline } = this;
    const step = (timeline.to - timeline.from) / 5;
    const ofView = {
      ArrowLeft: () => timeline.pan(-step),
      ArrowRight: () => timeline.pan(step),
      ArrowUp: () => timeline.zoom(0.5),
      ArrowDown: () => timeline.zoom(2),
      Home: () => timeline.show(0, timeline.end),
      Enter: () => timeline.pickInView(),
      w: () => timeline.goToBlocker(),
      W: () => timeline.goToBlocker(),
    };
    const ofPick = {
      ArrowLeft: () => timeline.moveAlong(-1),
      ArrowRight: () => timeline.moveAlong(1),
      ArrowUp: () => timeline.moveAcross(-1),
      ArrowDown: () => timeline.moveAcross(1),
    };
    const action = (event.shiftKey && ofPick[event.key]) || ofView[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  onPress(event) {
    this.timeline.canvas.setPointerCapture(event.pointerId);
    this.drag = { x: event.clientX, from: this.timeline.from };
    this.hasDragged = false;
  }

  onMove(event) {
    const { timeline, drag } = this;
    this.pointAt(event);
    if (!drag) return;
    const pixels = event.clientX - drag.x;
    this.hasDragged ||= Math.abs(pixels) > 3;
    timeline.pan(drag.from - pixels * this.painter.nsPerPixel - timeline.from);
  }

  // A click waits to see if it is half of a double-click, which undoes it if it comes late.
  onClick(event) {
    if (this.hasDragged || event.detail > 1) return;
    const { timeline } = this;
    const id = this.eventAt(event);
    this.beforeClick = [timeline.selection, timeline.current];
    clearTimeout(this.waitingClick);
    this.waitingClick = setTimeout(() => timeline.pick(id), DOUBLE_CLICK_MS);
  }

  onDoubleClick(event) {
    clearTimeout(this.waitingClick);
    if (this.beforeClick) this.timeline.select(...this.beforeClick);
    this.timeline.zoom(0.25, this.painter.timeAt(event.offsetX));
  }

  eventAt({ offsetX, offsetY }) {
    const { painter } = this;
    const lane = offsetX >= LAYOUT.gutter ? painter.laneAt(offsetY) : undefined;
    return lane?.all.between(painter.timeAt(offsetX - 1), painter.timeAt(offsetX + 1)).at(-1);
  }

  pointAt(event) {
    const { clientX, clientY, offsetX, offsetY } = event ?? {};
    this.pointer = event && { clientX, clientY, offsetX, offsetY };
    this.timeline.redraw();
  }

  // Called for each frame, since the view may have moved beneath the pointer. Returns the event.
  updateTooltip() {
    const { pointer, painter } = this;
    const id = pointer ? this.eventAt(pointer) : undefined;
    const isOnLanes = pointer?.offsetX >= LAYOUT.gutter;
    const memory = isOnLanes && painter.memories.findLast(({ y }) => pointer.offsetY >= y);
    if (id !== undefined) showTooltip(pointer, ...describeEvent(this.timeline.events, id));
    else if (memory) showTooltip(pointer, memory.says(painter.memoryAt(memory, pointer.offsetX)));
    else if (this.hadTooltip) hideTooltip();
    this.hadTooltip = id !== undefined || Boolean(memory);
    return id;
  }
}
