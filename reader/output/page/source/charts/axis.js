// The horizontal axis, which gives equal room to each second or to each step.
import { clock, count } from "../base/format.js";
import { clamp, countUpTo } from "../base/numbers.js";

/** @typedef {{at: number, label: string}} Tick */

const CLOCK_STRIDES = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];

/** 1, 2 or 5 times a power of ten. @param {number} least */
function roundStride(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return ([1, 2, 5].find((factor) => factor * power >= least) ?? 10) * power;
}

/** @param {number} from @param {number} to @param {number} stride @param {(at: number) => string} label */
function ticksEvery(from, to, stride, label) {
  const first = Math.ceil(from / stride);
  const length = clamp(Math.floor(to / stride) - first + 1, 0, 100) || 0;
  return Array.from({ length }, (_, i) => ({
    at: (first + i) * stride,
    label: label((first + i) * stride),
  }));
}

/** @param {number} fromNs @param {number} toNs @param {number} room For so many. @returns {Tick[]} */
export function timeTicks(fromNs, toNs, room) {
  const least = Math.max(1, (toNs - fromNs) / room);
  const seconds =
    CLOCK_STRIDES.find((stride) => stride * 1e9 >= least) ?? 86400 * roundStride(least / 86400e9);
  const stride = least > 5e8 ? seconds * 1e9 : roundStride(least);
  return ticksEvery(fromNs, toNs, stride, (at) => clock(at, stride, toNs >= 60e9));
}

/** @param {number} from @param {number} to @param {number} room @param {number} [finest] @returns {Tick[]} */
export function countTicks(from, to, room, finest = 1) {
  const stride = roundStride(Math.max(finest, (to - from) / room));
  const digits = Math.max(0, -Math.floor(Math.log10(stride)));
  return ticksEvery(from, to, stride, (at) => (digits ? at.toFixed(digits) : count(at)));
}

/** Moves them to pixels. @param {Tick[]} ticks @param {(at: number) => number} pixelOf */
export function placeTicks(ticks, pixelOf) {
  return ticks.map(({ at, label }) => ({ at: pixelOf(at), label }));
}

/** @param {number[]} xs @param {number[]} ys @param {number} x */
function interpolate(xs, ys, x) {
  const i = clamp(countUpTo(xs, x), 1, xs.length - 1);
  return ys[i - 1] + ((ys[i] - ys[i - 1]) * (x - xs[i - 1])) / (xs[i] - xs[i - 1] || 1);
}

/** @type {WeakMap<object, {times: number[], steps: number[]}>} */
const stepScales = new WeakMap();

/** @param {Detail} whole */
function stepScale(whole) {
  let scale = stepScales.get(whole);
  if (!scale) {
    const first = countUpTo(whole.stepTime, whole.firstNs);
    const times = [whole.firstNs, ...whole.stepTime.subarray(first)];
    const steps = [whole.stepNumber[first - 1] ?? 0, ...whole.stepNumber.subarray(first)];
    // What follows the last step gets the room of one more.
    times.push(whole.head.last_ns + 1);
    steps.push(steps[steps.length - 1] + 1);
    scale = { times, steps };
    stepScales.set(whole, scale);
  }
  return scale;
}

export class Axis {
  /** @param {Detail} whole @param {boolean} wantsSteps */
  constructor(whole, wantsSteps) {
    this.scale = wantsSteps && whole.stepTime.length > 0 ? stepScale(whole) : null;
    this.hasTimes = whole.head.has_times;
    this.title = this.scale ? "step" : this.hasTimes ? "time" : "event";
  }

  /** @param {number} time */
  placeOf(time) {
    return this.scale ? interpolate(this.scale.times, this.scale.steps, time) : time;
  }

  /** @param {number} place */
  timeOf(place) {
    return this.scale ? interpolate(this.scale.steps, this.scale.times, place) : place;
  }

  /** At places. @param {number} from @param {number} to @param {number} room */
  ticks(from, to, room) {
    if (this.scale) return countTicks(from, to, room, 1e-9);
    return this.hasTimes ? timeTicks(from, to, room) : countTicks(from, to, room);
  }
}

/** A window of an axis, laid over a range of pixels. */
export class Ruler {
  /** @param {Axis} axis @param {[number, number]} window @param {{left: number, width: number}} box */
  constructor(axis, [fromNs, toNs], { left, width }) {
    this.axis = axis;
    this.fromNs = fromNs;
    this.toNs = toNs;
    this.left = left;
    this.width = width;
    // The last moment gets a little room, or an OOM that ends the run would fall off the edge.
    this.from = axis.placeOf(fromNs);
    this.span = axis.placeOf(toNs + 1) - this.from || 1;
  }

  /** @param {number} time */
  xOf(time) {
    return this.left + ((this.axis.placeOf(time) - this.from) / this.span) * this.width;
  }

  /** @param {number} x */
  timeOf(x) {
    return this.axis.timeOf(this.from + ((x - this.left) / this.width) * this.span);
  }

  /** Whole nanoseconds that divide it into so many columns. @param {number} columns */
  edges(columns) {
    const edges = Float64Array.from({ length: columns + 1 }, (_, i) =>
      Math.floor(this.timeOf(this.left + (i * this.width) / columns)),
    );
    edges[0] = this.fromNs;
    edges[columns] = this.toNs + 1;
    return edges;
  }

  /** At pixels. @returns {Tick[]} */
  ticks() {
    const { from, span, left, width } = this;
    const ticks = this.axis.ticks(from, from + span, Math.max(2, width / 110));
    return placeTicks(ticks, (at) => left + ((at - from) / span) * width);
  }
}
