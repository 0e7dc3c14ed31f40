// How numbers, engines and causes are put into words.
"use strict";

const ENGINES = {
  DMA: "DMA",
  PE: "Tensor",
  DVE: "Vector",
  Activation: "Scalar",
  Pool: "GpSimd",
  SP: "Sync",
};

const CAUSES = {
  waiting_for_data: "Waiting for data",
  buffer_reuse: "Buffer reuse",
  psum_bank: "PSUM bank",
  dma_start: "DMA start",
  full_queue: "Full queue",
  shared_port: "Shared port",
  descriptors: "DMA descriptors",
  semaphore: "Semaphores",
  launch: "Launch",
  barrier: "Barriers",
  collective: "Collectives",
  rest: "Other",
};

// By sim_reason.
const WAITS = [
  "",
  "was ordered after",
  "waited to reuse a buffer after",
  "waited to overwrite the result of",
  "waited for data from",
  "waited for its engine, after",
  "waited for a PSUM bank, after",
  "waited for a shared port, after",
  "waited for a full queue, after",
  "waited for descriptors, after",
];

const engineName = (key) => ENGINES[key] ?? key;
const fullEngineName = (key) => (engineName(key) === key ? key : `${engineName(key)} (${key})`);
const causeName = (key) => CAUSES[key] ?? `${engineName(key)} work`;
const OWNERS = { dma_start: "DMA", descriptors: "DMA", SP: "other" };
const colourOf = (key) => OWNERS[key] ?? (key in ENGINES ? key : "other");
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
const count = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const rounded = (number, digits = 4) => String(Number(number.toPrecision(digits)));

function percent(fraction) {
  const value = 100 * (Number.isFinite(fraction) ? fraction : 0);
  return `${value.toFixed(value !== 0 && Math.abs(value) < 10 ? 1 : 0)}%`;
}

function scaled(value, base, units, digits) {
  let power = 0;
  while (power < units.length - 1 && Math.abs(value) >= base ** (power + 1)) power++;
  return `${rounded(value / base ** power, digits)} ${units[power]}`;
}

const duration = (ns, digits = 4) => scaled(ns, 1000, ["ns", "µs", "ms", "s"], digits);
const bytes = (size) => scaled(size, 1024, ["B", "KiB", "MiB", "GiB"], 4);
const signed = (ns) => `${ns > 0 ? "+" : "−"}${duration(Math.abs(ns), 3)}`;
const flopCount = (flops) => scaled(flops, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"], 3);
const flopRate = (perNs) => scaled(perNs, 1000, ["GFLOP/s", "TFLOP/s", "PFLOP/s"], 3);

function measure(value, unit) {
  const nsPerUnit = { ns: 1, us: 1e3, ms: 1e6, s: 1e9 }[unit];
  if (value === null || value === undefined) return "failed";
  return typeof nsPerUnit === "number"
    ? duration(value * nsPerUnit)
    : `${rounded(value, 6)} ${unit}`.trim();
}
