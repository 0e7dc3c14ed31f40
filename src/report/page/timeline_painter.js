// Draws one frame of the timeline: an axis, a lane for each engine, and the memories below them.
// A lane is filled as high as its engine is busy in each pixel's time. Wide events get a box too.
"use strict";

const LAYOUT = { gutter: 112, axis: 22, lane: 32, thinLane: 21, strip: 4, gap: 3 };
const MOST_FULL_LANES = 6;
const PIXELS_PER_EVENT = 3;

// Parameters would dwarf all else in HBM, so its lane has the temporaries, up to their own peak.
function memoriesOf({ sbuf, psum, hbm, psum_capacity_bytes: psumBytes }, result) {
  const onChip = (name, samples, capacity, height) => {
    const says = (held) => `Live tiles hold ${bytes(held)} of each ${name} partition`;
    return { name, samples, capacity, height, says };
  };
  const says = (held) =>
    `Temporaries hold ${bytes(held)} of HBM, beside the parameters and results`;
  const inHbm = { name: "HBM", samples: hbm, capacity: Math.max(...hbm), height: 34, says };
  return [
    onChip("SBUF", sbuf, result.sbuf_capacity_bytes, 40),
    onChip("PSUM", psum, psumBytes, 24),
    ...(inHbm.capacity > 0 ? [inHbm] : []),
  ];
}

class TimelinePainter {
  constructor(canvas, events, endNs, memory, result) {
    Object.assign(this, { canvas, events, endNs, result });
    this.context = canvas.getContext("2d");
    this.pitch = events.lanes.length > MOST_FULL_LANES ? LAYOUT.thinLane : LAYOUT.lane;
    this.laneHeight = this.pitch - LAYOUT.gap - LAYOUT.strip - 1;
    this.laneTops = new Map(events.lanes.map((lane, i) => [lane.id, LAYOUT.axis + i * this.pitch]));
    this.height = LAYOUT.axis + events.lanes.length * this.pitch + LAYOUT.gap;
    this.memories = memoriesOf(memory, result);
    for (const each of this.memories) this.height = (each.y = this.height) + each.height;
    canvas.style.height = `${this.height}px`;
  }

  laneAt(y) {
    return this.events.lanes[Math.floor((y - LAYOUT.axis) / this.pitch)];
  }

  setView(from, to) {
    this.width = Math.max(this.canvas.clientWidth, LAYOUT.gutter + 10);
    Object.assign(this, { from, to, nsPerPixel: (to - from) / (this.width - LAYOUT.gutter) });
  }

  x(time) {
    return LAYOUT.gutter + (time - this.from) / this.nsPerPixel;
  }

  timeAt(x) {
    return this.from + (x - LAYOUT.gutter) * this.nsPerPixel;
  }

  use(colour, alpha = 1) {
    this.context.fillStyle = this.context.strokeStyle = this.style.getPropertyValue(`--${colour}`);
    this.context.globalAlpha = alpha;
  }

  paint(marked) {
    const { canvas, context } = this;
    this.style = getComputedStyle(canvas);
    const [width, height] = [this.width, this.height].map((css) =>
      Math.round(css * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    context.clearRect(0, 0, width, height);
    context.save();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `12px ${this.style.fontFamily}`;
    context.textBaseline = "middle";
    this.paintLabels();
    context.beginPath();
    context.rect(LAYOUT.gutter, 0, this.width, this.height);
    context.clip();
    for (const lane of this.events.lanes) this.paintLane(lane);
    for (const memory of this.memories) this.paintMemory(memory);
    this.paintAxis();
    this.paintHandovers();
    for (const id of marked) this.paintOutline(id);
    context.restore();
  }

  paintLabels() {
    const label = (name, note, middle) => {
      this.use("text");
      this.context.textAlign = "left";
      this.context.fillText(name, 0, middle, 72);
      this.use("muted");
      this.context.textAlign = "right";
      this.context.fillText(note, LAYOUT.gutter - 8, middle);
    };
    for (const lane of this.events.lanes) {
      const busy = lane.all.busyBefore(this.to) - lane.all.busyBefore(this.from);
      const name = engineName(lane.engine) + (this.result.cores > 1 ? ` ${lane.core}` : "");
      const middle = this.laneTops.get(lane.id) + this.laneHeight / 2 + 1;
      label(name, percent(busy / (this.to - this.from)), middle);
    }
    for (const { name, capacity, y, height } of this.memories)
      label(name, bytes(capacity), y + (height - LAYOUT.gap) / 2);
    this.context.textAlign = "left";
  }

  paintAxis() {
    const ticks = linearTicks(this.from, this.to, (this.width - LAYOUT.gutter) / 130);
    const digits = Math.min(15, 3 + Math.ceil(Math.log10(this.to / (this.to - this.from))));
    for (const tick of ticks) {
      const x = Math.round(this.x(tick));
      this.use("muted", 0.25);
      this.context.fillRect(x, 3, 1, this.height - LAYOUT.gap - 3);
      this.use("muted");
      if (x < this.width - 60) this.context.fillText(duration(tick, digits), x + 5, 10);
    }
  }

  paintLane(lane) {
    const [top, height] = [this.laneTops.get(lane.id), this.laneHeight];
    const isSparse = (track) =>
      track.between(this.from, this.to).length * PIXELS_PER_EVENT < this.width;
    const [shown, colour] = [lane.selected ?? lane.all, colourOf(lane.engine)];
    this.use("well");
    this.context.fillRect(LAYOUT.gutter, top, this.width, height);
    this.use(colour, 0.22);
    if (lane.selected) this.paintDensity(lane.all, top, height);
    if (isSparse(shown)) this.paintBoxes(shown, top, height, lane.selected ? 0 : PIXELS_PER_EVENT);
    this.use(colour);
    this.paintDensity(shown, top, height);
    if (isSparse(lane.all)) this.paintGaps(lane.all, top, height);
    if (isSparse(lane.all)) this.paintNames(shown, top + height / 2);
    this.use("critical");
    if (isSparse(lane.critical)) this.paintBoxes(lane.critical, top + height + 1, LAYOUT.strip, 0);
    else this.paintDensity(lane.critical, top + height + 1, LAYOUT.strip);
  }

  // [left, width] of an event, cut where it leaves the canvas or the next one starts.
  box(id, next) {
    const { start, held } = this.events;
    const end = Math.min(start[id] + held[id], start[next] ?? Infinity);
    const left = Math.max(this.x(start[id]), LAYOUT.gutter);
    return [left, Math.min(this.x(end), this.width) - left];
  }

  paintBoxes(track, top, height, leastWidth) {
    for (const id of track.between(this.from, this.to)) {
      const [left, width] = this.box(id);
      if (width >= leastWidth) this.context.fillRect(left, top, Math.max(width, 1), height);
    }
  }

  paintGaps(track, top, height) {
    const ids = track.between(this.from, this.to);
    ids.forEach((id, i) => {
      const [left, width] = this.box(id, ids[i + 1]);
      if (width > PIXELS_PER_EVENT) this.context.clearRect(left - 0.5, top, 1, height);
    });
  }

  paintNames(track, middle) {
    const ids = track.between(this.from, this.to);
    ids.forEach((id, i) => {
      const [left, width] = this.box(id, ids[i + 1]);
      const { opcode, share } = this.events.kindOf(id);
      if (width < 30 || this.context.measureText(opcode).width + 8 > width) return;
      this.use(share > 0.5 ? "card" : "text");
      this.context.fillText(opcode, left + 4, middle + 1);
    });
  }

  // A column for each pixel, filled to `fractionAt(x)` of the height. Equal ones are drawn as one.
  paintColumns(top, height, fractionAt) {
    let [left, level] = [LAYOUT.gutter, 0];
    for (let x = left; x <= this.width; x++) {
      const next = x < this.width ? Math.ceil(height * fractionAt(x) - 1e-3) : 0;
      if (next === level) continue;
      if (level) this.context.fillRect(left, top + height - level, x - left, level);
      [left, level] = [x, next];
    }
  }

  paintDensity(track, top, height) {
    let busy = track.busyBefore(this.from);
    this.paintColumns(top, height, (x) => {
      const before = busy;
      busy = track.busyBefore(this.timeAt(x + 1));
      const fraction = (busy - before) / this.nsPerPixel;
      return fraction > 1e-6 ? Math.min(Math.max(fraction, 1 / height), 1) : 0;
    });
  }

  // The highest sample under the pixel at `x`.
  memoryAt({ samples, capacity }, x) {
    const index = (at) => Math.floor((this.timeAt(at) / this.endNs) * samples.length);
    const first = Math.max(0, index(x));
    const under = samples.slice(first, Math.max(first, index(x + 1)) + 1);
    return Math.min(capacity, Math.max(0, ...under));
  }

  paintMemory(memory) {
    const height = memory.height - LAYOUT.gap;
    this.use("well");
    this.context.fillRect(LAYOUT.gutter, memory.y, this.width, height);
    this.use("memory");
    this.paintColumns(memory.y, height, (x) => this.memoryAt(memory, x) / memory.capacity);
  }

  // Lines where the critical path passes from one lane to another, if they are few enough to read.
  paintHandovers() {
    const { start, held, blocker, laneId, lanes } = this.events;
    const tracks = lanes.map((lane) => lane.critical.between(this.from, this.to));
    if (tracks.reduce((sum, ids) => sum + ids.length, 0) * PIXELS_PER_EVENT > this.width) return;
    const y = (id) => this.laneTops.get(laneId[id]) + this.pitch - LAYOUT.gap - LAYOUT.strip / 2;
    this.use("critical", 0.8);
    this.context.beginPath();
    for (const id of tracks.flatMap((ids) => [...ids])) {
      const before = blocker[id];
      if (laneId[before] === laneId[id]) continue;
      this.context.moveTo(this.x(Math.min(start[before] + held[before], start[id])), y(before));
      this.context.lineTo(this.x(start[id]), y(id));
    }
    this.context.stroke();
  }

  // From its start until its result is there.
  paintOutline(id) {
    const { start, duration: length, laneId } = this.events;
    const left = Math.max(this.x(start[id]), 0);
    const right = Math.min(this.x(start[id] + length[id]), this.width + 2);
    this.use("text");
    this.context.lineWidth = 1.5;
    if (right >= left)
      this.context.strokeRect(left, this.laneTops.get(laneId[id]), right - left, this.laneHeight);
  }
}
