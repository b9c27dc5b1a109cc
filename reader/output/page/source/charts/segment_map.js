// All segments at one scale, set in lines as words are, under the failed request at that scale.
import { changeDetector, h } from "../base/dom.js";
import { address, size } from "../base/format.js";
import { clamp, sum } from "../base/numbers.js";
import { colour } from "../base/theme.js";
import { blockSummary } from "../parts/inspector.js";
import { figureRow } from "../parts/widgets.js";
import { hatch, hideTooltip, isInside, paint, Surface, showTooltip, write } from "./surface.js";

/** @typedef {{box: Box, from: number, to: number}} Stretch The bytes of something that are on one line. */

const LINE = 19;
const THICKNESS = 15;
const HEADING = 22;
const GAP = 3;

/** The bytes from `from` to `to` of a segment, across the box.
 * @param {Pen} pen @param {Detail} detail @param {Layout} segment @param {number} time @param {Box} box @param {number} from @param {number} to */
export function drawPieces(pen, detail, segment, time, box, from, to, selected = -1) {
  const xOf = (/** @type {number} */ offset) =>
    box.left + clamp((offset - from) / (to - from), 0, 1) * box.width;
  paint(pen, "free_cache", box.left, box.top, box.width, box.height);
  /** @type {number[] | undefined} */
  let outline;
  for (const { offset, size, block } of segment.pieces) {
    if (block < 0 || offset >= to || offset + size <= from) continue;
    const left = xOf(offset);
    const width = xOf(offset + size) - left;
    // A block too small to see may be all that pins its segment.
    const shown =
      width > 5 && offset + size < to
        ? width - 0.75
        : Math.max(width, block === segment.pin ? 1.5 : 0.5);
    const x = Math.min(left, box.left + box.width - shown);
    paint(
      pen,
      detail.released[block] <= time ? "waiting" : detail.categoryOf(block).key,
      x,
      box.top,
      shown,
      box.height,
    );
    if (block === selected) outline = [x, shown];
  }
  if (!outline) return;
  pen.strokeStyle = colour("text");
  pen.lineWidth = 2;
  pen.strokeRect(outline[0] - 1, box.top - 1, outline[1] + 2, box.height + 2);
}

/** Describes what is under the pointer, and selects it on a click.
 * @param {App} app @param {Detail} detail @param {Surface} surface
 * @param {(point: {x: number, y: number}) => {segment: Layout, offset: number} | undefined} locate */
export function followPointer(app, detail, surface, locate) {
  /** @param {MouseEvent} event */
  function find(event) {
    const found = locate(surface.pointOf(event));
    const piece = found?.segment.pieces.findLast(({ offset }) => offset <= found.offset);
    return found && piece && { segment: found.segment, piece };
  }
  surface.element.addEventListener("pointermove", (event) => {
    const found = find(event);
    surface.element.classList.toggle("pointing", (found?.piece.block ?? -1) >= 0);
    if (!found) return hideTooltip();
    const { segment, piece } = found;
    return showTooltip(event, [
      ...(piece.block >= 0
        ? blockSummary(detail, piece.block)
        : [figureRow("free_cache", "Hole", size(piece.size))]),
      h("div", "faint", `In a segment of ${size(segment.size)} at ${address(segment.address)}`),
    ]);
  });
  surface.element.addEventListener("pointerleave", hideTooltip);
  surface.element.addEventListener("click", (event) => {
    const block = find(event)?.piece.block ?? -1;
    if (block < 0) return;
    event.stopPropagation();
    app.select(detail, block);
  });
}

class Typesetter {
  x = 0;
  y = 0;

  /** @param {number} width @param {number} bytesInLine */
  constructor(width, bytesInLine) {
    this.width = width;
    this.scale = width / bytesInLine;
  }

  endLine() {
    if (this.x > 0) this.y += LINE;
    this.x = 0;
  }

  /** Returns the middle of the heading's line. */
  heading() {
    this.endLine();
    this.y += HEADING;
    return this.y - HEADING / 2 + 1;
  }

  /** What is longer than a line goes on in the next. @param {number} bytes @returns {Stretch[]} */
  place(bytes) {
    const total = Math.max(1.5, bytes * this.scale);
    if (this.x + Math.min(total, this.width) > this.width) this.endLine();
    const stretches = [];
    for (let done = 0; done < total; done += this.width) {
      if (done > 0) this.endLine();
      const width = Math.min(this.width, total - done);
      const box = { left: this.x, top: this.y, width, height: THICKNESS };
      stretches.push({ box, from: (done / total) * bytes, to: ((done + width) / total) * bytes });
      this.x += width + (total > 6 ? GAP : 1);
    }
    return stretches;
  }
}

/**
 * @param {App} app @param {Detail} detail @param {number} time
 * @param {{name: string, segments: Layout[]}[]} arenas
 * @param {number} request The size that failed, or 0.
 * @param {number} largestHole
 */
export function segmentMap(app, detail, time, arenas, request, largestHole) {
  const surface = new Surface("segment-map", "The blocks and holes of all segments, to scale", () =>
    draw(),
  );
  const segments = arenas.flatMap((arena) => arena.segments);
  const reserved = sum(segments, (each) => each.size);
  const lines = clamp(Math.ceil(Math.sqrt(segments.length)), 2, 12);
  const bytesInLine = Math.max(
    (1.04 * reserved) / lines,
    Math.min(request, reserved / 5),
    request / 3,
  );
  const changed = changeDetector();
  /** @type {(Stretch & {segment: Layout})[]} */
  let placed = [];

  function draw() {
    if (surface.element.clientWidth === 0) return;
    const setter = new Typesetter(surface.element.clientWidth, bytesInLine);
    /** @param {string} title @param {number} bytes */
    const sample = (title, bytes) => ({
      title: `${title}: ${size(bytes)}`,
      y: setter.heading(),
      stretches: setter.place(bytes),
    });
    const asked = request > 0 ? sample("Failed request", request) : undefined;
    const hole = asked && largestHole > 0 ? sample("Largest hole", largestHole) : undefined;
    placed = [];
    const headings = arenas.map(({ name, segments }) => {
      const y = setter.heading();
      for (const segment of segments)
        placed.push(...setter.place(segment.size).map((stretch) => ({ ...stretch, segment })));
      return { name, y };
    });
    setter.endLine();
    surface.element.style.height = `${setter.y}px`;

    const pen = surface.begin();
    if (asked) write(pen, asked.title, 0, asked.y, "left", "critical");
    for (const { box } of asked?.stretches ?? []) {
      paint(pen, "critical", box.left, box.top, box.width, box.height);
      hatch(pen, "surface", box);
    }
    if (hole) write(pen, hole.title, 0, hole.y, "left", "text");
    for (const { box } of hole?.stretches ?? [])
      paint(pen, "free_cache", box.left, box.top, box.width, box.height);
    for (const { name, y } of headings) write(pen, name, 0, y, "left", "text");
    const selected = app.selectedIn(detail);
    for (const { segment, box, from, to } of placed)
      drawPieces(pen, detail, segment, time, box, from, to, selected);
  }

  followPointer(app, detail, surface, (point) => {
    const hit = placed.find(({ box }) => isInside(box, point));
    return (
      hit && {
        segment: hit.segment,
        offset: hit.from + ((point.x - hit.box.left) / hit.box.width) * (hit.to - hit.from),
      }
    );
  });
  return {
    element: surface.element,
    update() {
      if (changed(app.state.block)) draw();
    },
  };
}
