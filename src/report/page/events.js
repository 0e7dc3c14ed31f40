// Unpacks the events that report/timeline.c wrote, and indexes them so that drawing a frame costs
// a search for each pixel, however many there are.
"use strict";

// The first place in a rising array whose value is above `limit`.
function firstAbove(values, limit) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (values[middle] > limit) high = middle;
    else low = middle + 1;
  }
  return low;
}

// TypedArray's own filter() is several times slower.
function filterIds(ids, keeps) {
  const kept = new Uint32Array(ids.length);
  let length = 0;
  for (let i = 0; i < ids.length; i++) if (keeps(ids[i])) kept[length++] = ids[i];
  return kept.slice(0, length);
}

// The sum over some moments of a weight times the time that has passed since.
class Ramps {
  constructor(moments, weightAt) {
    this.moments = moments;
    this.weights = new Float64Array(moments.length);
    this.totals = new Float64Array(moments.length); // at each moment
    for (let i = 0, weight = 0, total = 0; i < moments.length; i++) {
      this.totals[i] = total += i && weight * (moments[i] - moments[i - 1]);
      this.weights[i] = weight += weightAt(i);
    }
  }

  at(time) {
    const last = firstAbove(this.moments, time) - 1;
    return last < 0 ? 0 : this.totals[last] + this.weights[last] * (time - this.moments[last]);
  }
}

// Some events of one lane, in order of their starts.
class Track {
  constructor(events, ids, countsShares = true) {
    this.ids = ids;
    this.starts = new Float64Array(ids.length);
    this.reach = new Float64Array(ids.length); // the latest end so far
    this.covered = new Float64Array(ids.length); // how much of the time up to there is busy
    let hasShares = false;
    for (let i = 0, reach = 0, covered = 0; i < ids.length; i++) {
      const start = (this.starts[i] = events.start[ids[i]]);
      const end = Math.max(reach, start + events.held[ids[i]]);
      this.covered[i] = covered += end - Math.max(reach, start);
      this.reach[i] = reach = end;
      hasShares ||= events.shareOf(ids[i]) < 1;
    }
    if (hasShares && countsShares) this.addUpShares(events);
  }

  // A DMA may hold only some of the DMA engines, and others then run beside it.
  addUpShares(events) {
    const endOf = (id) => events.start[id] + events.held[id];
    const byEnd = this.ids.slice().sort((a, b) => endOf(a) - endOf(b));
    this.begun = new Ramps(this.starts, (i) => events.shareOf(this.ids[i]));
    this.ended = new Ramps(Float64Array.from(byEnd, endOf), (i) => events.shareOf(byEnd[i]));
  }

  busyBefore(time) {
    if (this.begun) return this.begun.at(time) - this.ended.at(time);
    const last = firstAbove(this.starts, time) - 1;
    return last < 0 ? 0 : this.covered[last] - Math.max(0, this.reach[last] - time);
  }

  // The events that may show between two times.
  between(from, to) {
    return this.ids.subarray(firstAbove(this.reach, from), firstAbove(this.starts, to));
  }

  // The last to start by then, or else the first.
  nearest(time) {
    return this.ids[Math.max(0, firstAbove(this.starts, time) - 1)];
  }
}

class Events {
  static async unpack(timeline) {
    const text = atob(timeline.events);
    const deflated = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
    const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Events(timeline, new Uint8Array(await new Response(stream).arrayBuffer()));
  }

  constructor(timeline, packed) {
    const column = (Type) => new Type(timeline.count);
    Object.assign(this, { packed, count: timeline.count, kinds: timeline.kinds });
    this.start = column(Float64Array);
    for (const name of ["duration", "held", "kind", "blocker", "instruction", "nameAt", "nameEnd"])
      this[name] = column(Uint32Array);
    this.laneId = column(Uint16Array);
    this.flags = column(Uint8Array);
    this.decode();
    this.lanes = this.makeLanes(timeline.engines);
  }

  decode() {
    const packed = this.packed;
    let at = 0;
    const unsigned = () => {
      let value = 0;
      for (let weight = 1; ; weight *= 128) {
        const byte = packed[at++];
        value += (byte & 127) * weight;
        if (!(byte >= 128)) return value;
      }
    };
    const difference = () => {
      const value = unsigned();
      return value % 2 ? (1 - value) / 2 : value / 2;
    };
    const lastStarts = new Float64Array(1 << 16);
    for (let id = 0; id < this.count; id++) {
      const lane = (this.laneId[id] = unsigned());
      this.start[id] = lastStarts[lane] += difference();
      this.duration[id] = unsigned();
      this.held[id] = this.duration[id] - unsigned();
      this.kind[id] = unsigned();
      this.flags[id] = unsigned();
      this.blocker[id] = id - difference();
      this.instruction[id] = id - difference();
      const nameLength = unsigned();
      this.nameAt[id] = at;
      this.nameEnd[id] = at += nameLength;
    }
  }

  // The ids of the events that take time, by lane and in order of their starts.
  groupByLane() {
    const { count, start, duration, laneId } = this;
    const sizes = [];
    for (let id = 0; id < count; id++)
      if (duration[id]) sizes[laneId[id]] = (sizes[laneId[id]] ?? 0) + 1;
    const members = sizes.map((size) => new Uint32Array(size));
    for (let id = count - 1; id >= 0; id--)
      if (duration[id]) members[laneId[id]][--sizes[laneId[id]]] = id;
    const inOrder = (ids) => ids.every((id, i) => i === 0 || start[ids[i - 1]] <= start[id]);
    return members.map((ids) => (inOrder(ids) ? ids : ids.sort((a, b) => start[a] - start[b])));
  }

  makeLanes(engines) {
    const order = [...new Set([...Object.keys(ENGINES), ...engines])];
    const lanes = this.groupByLane().flatMap((ids, id) => {
      const [core, engine] = [Math.floor(id / engines.length), engines[id % engines.length]];
      const critical = new Track(
        this,
        filterIds(ids, (member) => this.isCritical(member)),
        false,
      );
      return { id, core, engine, all: new Track(this, ids), critical, selected: null };
    });
    return lanes.sort(
      (a, b) => a.core - b.core || order.indexOf(a.engine) - order.indexOf(b.engine),
    );
  }

  // Marks the events whose kind passes `test`, or none if that is null. Returns how many.
  select(test) {
    const passes = this.kinds.map((kind) => Boolean(test?.(kind)));
    for (const lane of this.lanes)
      lane.selected =
        test &&
        new Track(
          this,
          filterIds(lane.all.ids, (id) => passes[this.kind[id]]),
        );
    return this.lanes.reduce((sum, lane) => sum + (lane.selected?.ids.length ?? 0), 0);
  }

  // The events of each lane's track of that name, in order of their starts.
  inOrder(track) {
    const ids = this.lanes.flatMap((lane) => [...lane[track].ids]);
    return ids.sort((a, b) => this.start[a] - this.start[b]);
  }

  // How much of its lane an event holds.
  shareOf(id) {
    return this.kinds[this.kind[id]].share;
  }

  isCritical(id) {
    return this.flags[id] % 2 === 1;
  }

  wait(id) {
    return WAITS[this.flags[id] >> 1];
  }

  kindOf(id) {
    return this.kinds[this.kind[id]];
  }

  title(id) {
    const name = new TextDecoder().decode(this.packed.subarray(this.nameAt[id], this.nameEnd[id]));
    return `${this.kindOf(id).opcode} ${name || `I-${this.instruction[id]}`}`;
  }
}
