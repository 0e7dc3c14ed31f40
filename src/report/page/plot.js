// Axes and scales for the plots.
"use strict";

// About `wanted` round numbers from `low` to `high`.
function linearTicks(low, high, wanted) {
  const rough = (high - low) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((multiple) => multiple * power >= rough) ?? 10);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length: length < 100 ? length : 0 }, (_, i) => (first + i) * step);
}

function logTicks(low, high) {
  if (high / low < 4) return linearTicks(low, high, 7);
  const multiples = high / low < 100 ? [1, 2, 5] : [1];
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++)
    ticks.push(...multiples.map((multiple) => multiple * 10 ** power));
  return ticks.filter((tick) => tick >= low && tick <= high);
}

// A function from a value of `axis`, which is {low, high, log}, to a coordinate.
function scale(axis, from, to) {
  const warp = axis.log ? Math.log : Number;
  const span = warp(axis.high) - warp(axis.low) || 1;
  return (value) => from + ((to - from) * (warp(value) - warp(axis.low))) / span;
}

function plotAtWidth(width, { height, title, across, up }, draw) {
  const [left, right, top, bottom] = [84, width - 14, 10, height - 38];
  const [x, y] = [scale(across, left, right), scale(up, bottom, top)];
  const ticksOf = (axis) => (axis.log ? logTicks : linearTicks)(axis.low, axis.high, 5);
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    ticksOf(up).map((tick) => [
      svg("line.grid", { x1: left, x2: right, y1: y(tick), y2: y(tick) }),
      svg("text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, up.label(tick)),
    ]),
    ticksOf(across).map((tick) =>
      svg("text", { x: x(tick), y: bottom + 16, "text-anchor": "middle" }, across.label(tick)),
    ),
    svg("line.grid", { x1: left, x2: right, y1: bottom, y2: bottom }),
    svg("text", { x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }, across.title),
    draw(x, y, bottom),
  );
}

// Each axis also has a `label` function for its ticks. `draw(x, y, bottom)` returns the marks. It is
// drawn anew for each width, since scaling it would shrink its text.
function plot(frame, draw) {
  const holder = html("div", { style: `height: ${frame.height}px` });
  const redraw = () => holder.replaceChildren(plotAtWidth(holder.clientWidth, frame, draw));
  new ResizeObserver(redraw).observe(holder);
  return holder;
}

// `describe()` gives the lines of the mark's tooltip.
function withTooltip(mark, describe) {
  const onfocus = () => {
    const { right: clientX, bottom: clientY } = mark.getBoundingClientRect();
    showTooltip({ clientX, clientY }, ...describe());
  };
  const onpointermove = (event) => showTooltip(event, ...describe());
  const keys = mark.matches(".winner, .baseline") && { tabindex: 0, onfocus, onblur: hideTooltip };
  return fill(mark, { onpointermove, onpointerleave: hideTooltip, ...keys }, []);
}

const polyline = (kind, points) => svg(`polyline.${kind}`, { points: points.join(" ") });
const dot = (kind, cx, cy, r, describe) =>
  withTooltip(svg(`circle.${kind}`, { cx, cy, r }), describe);
