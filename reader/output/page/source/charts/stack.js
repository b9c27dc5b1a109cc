// Draws a device's memory as stacked bands, with what is marked on them.
import { size } from "../base/format.js";
import { clamp, countUpTo } from "../base/numbers.js";
import { colour } from "../base/theme.js";
import { FONT, hatch, paint, write } from "./surface.js";

/** @param {Columns} columns */
export function totalsOf({ bands, peak }) {
  return peak.map((_, x) => bands.reduce((total, band) => total + band[x], 0));
}

/** Each band is filled down to the axis, the highest first, so no seam shows between them.
 * @param {Pen} pen @param {Box} box @param {Columns} columns @param {number} topBytes */
export function drawBands(pen, box, columns, topBytes) {
  const levels = totalsOf(columns);
  const bottom = box.top + box.height;
  const step = box.width / levels.length;
  const ratio = devicePixelRatio;
  for (let band = columns.bands.length - 1; band >= 0; --band) {
    const bytes = columns.bands[band];
    pen.fillStyle = colour(columns.heads[band].ink);
    // Runs of equal height make one rectangle, which is far cheaper to fill than a jagged path.
    let runStart = 0;
    let runHeight = 0;
    for (let x = 0; x <= levels.length; ++x) {
      const share = x < levels.length && bytes[x] > 0 ? Math.min(1, levels[x] / topBytes) : 0;
      const height = Math.round(share * box.height * ratio) / ratio;
      if (x < levels.length) levels[x] -= bytes[x];
      if (height === runHeight) continue;
      if (runHeight > 0)
        pen.fillRect(
          box.left + runStart * step,
          bottom - runHeight,
          (x - runStart) * step,
          runHeight,
        );
      [runStart, runHeight] = [x, height];
    }
  }
}

/** @param {Pen} pen @param {Box} box @param {Known} capacity @param {number} topBytes */
export function drawCapacity(pen, box, capacity, topBytes) {
  if (capacity === null) return;
  const fits = capacity <= topBytes;
  const y = Math.round(box.top + (fits ? 1 - capacity / topBytes : 0) * box.height);
  for (let x = 0; fits && x < box.width; x += 8)
    paint(pen, "text", box.left + x, y, Math.min(5, box.width - x), 1);
  write(
    pen,
    `${fits ? "" : "↑ "}Capacity ${size(capacity)}`,
    box.left + 4,
    y + 10,
    "left",
    fits ? "text" : "faint",
  );
}

/** Flags above the box, on lines through it. Those that have no room lose their text.
 * @param {Pen} pen @param {Box} box @param {Ruler} ruler @param {Detail} whole */
export function drawLandmarks(pen, box, ruler, { head }, withFlags = true) {
  const marks = [
    ...head.landmarks.toReversed().map((mark) => ({
      time: mark.time_ns,
      text: mark.title,
      ink: mark.name === "peak" ? "text" : "critical",
    })),
    ...(withFlags ? head.user_marks : []).map(({ time_ns, text }) => ({
      time: time_ns,
      text: text.slice(0, 32),
      ink: "faint",
    })),
  ].filter(({ time }) => time >= ruler.fromNs && time <= ruler.toNs);
  /** @type {[number, number][]} */
  const taken = [];
  const drawn = new Set();
  pen.font = `600 ${FONT}`;
  for (const { time, text, ink } of marks) {
    const x = Math.round(clamp(ruler.xOf(time), box.left, box.left + box.width - 1));
    const isOwn = ink !== "faint";
    if (!drawn.has(x))
      paint(
        pen,
        ink,
        x,
        box.top - (withFlags ? 5 : 0),
        1,
        isOwn ? box.height + (withFlags ? 5 : 0) : 12,
      );
    drawn.add(x);
    if (!withFlags || taken.length > 40) continue;
    const width = pen.measureText(text).width + 12;
    const isFree = (/** @type {number} */ left) =>
      left >= box.left &&
      left + width <= box.left + box.width + 1 &&
      taken.every(([from, to]) => left + width <= from || left >= to);
    const beside = taken
      .filter(([from, to]) => x >= from - 2 && x <= to + 2)
      .map(([from]) => from - width - 2);
    const left = [x - width / 2, x - width + 1, x, ...(ink === "text" ? beside : [])].find(isFree);
    if (left === undefined) continue;
    taken.push([left, left + width]);
    pen.fillStyle = colour(ink);
    pen.beginPath();
    pen.roundRect(left, box.top - 21, width, 17, 3);
    pen.fill();
    write(pen, text, left + width / 2, box.top - 12, "center", "surface");
  }
  pen.font = FONT;
}

/** Over a chart it is faint, with its arrow at the foot, so that a spike of one pixel still shows.
 * @param {Pen} pen @param {Box} box @param {Ruler} ruler @param {number} time */
export function drawCursor(pen, box, ruler, time, isBehind = false) {
  if (time < ruler.fromNs || time > ruler.toNs) return;
  const x = Math.round(clamp(ruler.xOf(time), box.left, box.left + box.width - 1));
  const bottom = box.top + box.height;
  pen.globalAlpha = isBehind ? 0.6 : 0.3;
  paint(pen, "accent", x, box.top, 1, box.height);
  pen.globalAlpha = 1;
  pen.beginPath();
  pen.moveTo(x - 6, bottom);
  pen.lineTo(x + 7, bottom);
  pen.lineTo(x + 0.5, bottom - 8);
  pen.closePath();
  pen.strokeStyle = colour("surface");
  pen.lineWidth = 2;
  pen.stroke();
  pen.fill();
}

/**
 * A strip with the phases in it. Where they change too fast to be told apart, it says so.
 * @param {Pen} pen @param {Box} box @param {Ruler} ruler @param {Detail["phases"]} turns
 * @param {Inked[]} phases
 */
export function drawPhases(pen, box, ruler, turns, phases) {
  const first = Math.max(0, countUpTo(turns.time, ruler.fromNs) - 1);
  const end = countUpTo(turns.time, ruler.toNs);
  paint(pen, "sunken", box.left, box.top, box.width, box.height);
  if (end - first > box.width / 2) {
    write(
      pen,
      "Zoom in to tell the phases apart",
      box.left + box.width / 2,
      box.top + box.height / 2 + 1,
      "center",
    );
    return;
  }
  for (let i = first; i < end; ++i) {
    if (turns.to[i] === 0) continue;
    const { name, ink } = phases[turns.to[i] - 1];
    const left = Math.max(box.left, ruler.xOf(turns.time[i]));
    const width = (i + 1 < end ? ruler.xOf(turns.time[i + 1]) : box.left + box.width) - left;
    pen.globalAlpha = 0.4;
    paint(pen, ink, left, box.top, width > 4 ? width - 1 : width, box.height);
    pen.globalAlpha = 1;
    if (width > 24 && pen.measureText(name).width + 8 < width) {
      write(pen, name, left + width / 2, box.top + box.height / 2 + 1, "center", "text");
    }
  }
}

/** Hatches the stretches in which not every block is at hand.
 * @param {Pen} pen @param {Box} box @param {Ruler} ruler @param {Detail} detail */
export function drawMerged(pen, box, ruler, detail) {
  if (!detail.hasBlocks || detail.isExact(ruler.fromNs, ruler.toNs)) return;
  const end = box.left + box.width;
  let left = box.left;
  for (const [from, to] of detail.head.exact) {
    if (to < ruler.fromNs || from > ruler.toNs) continue;
    const gapLeft = Math.max(box.left, ruler.xOf(from));
    const gapRight = Math.min(end, ruler.xOf(Math.min(to, ruler.toNs) + 1));
    if (gapRight - gapLeft < 2) continue;
    hatch(pen, "faint", { ...box, left, width: gapLeft - left });
    left = gapRight;
  }
  hatch(pen, "faint", { ...box, left, width: end - left });
}
