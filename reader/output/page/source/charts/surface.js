// A canvas that fills its element, sharply, and the parts that all charts draw on it.
import { fill, h } from "../base/dom.js";
import { roundSize } from "../base/format.js";
import { clamp } from "../base/numbers.js";
import { colour } from "../base/theme.js";

/**
 * @typedef {{left: number, top: number, width: number, height: number}} Box
 * @typedef {CanvasRenderingContext2D} Pen
 */

export const FONT = '11px system-ui, -apple-system, "Segoe UI", "Liberation Sans", sans-serif';

export class Surface {
  canvas = h("canvas");
  width = 0;
  height = 0;
  ratio = 1;

  /** @param {string} className @param {string} description @param {() => void} onResize */
  constructor(className, description, onResize) {
    this.element = h(
      "div",
      { class: `surface ${className}`, role: "img", "aria-label": description },
      this.canvas,
    );
    new ResizeObserver(() => {
      const { clientWidth, clientHeight } = this.element;
      if (clientWidth > 0 && (clientWidth !== this.width || clientHeight !== this.height))
        onResize();
    }).observe(this.element);
  }

  /** Clears it, and returns a pen that measures in CSS pixels. */
  begin() {
    this.width = this.element.clientWidth;
    this.height = this.element.clientHeight;
    this.ratio = devicePixelRatio;
    const [width, height] = [this.width, this.height].map((each) => Math.round(each * this.ratio));
    if (this.canvas.width !== width || this.canvas.height !== height)
      Object.assign(this.canvas, { width, height });
    const pen = /** @type {Pen} */ (this.canvas.getContext("2d"));
    pen.setTransform(this.ratio, 0, 0, this.ratio, 0, 0);
    pen.clearRect(0, 0, this.width, this.height);
    pen.font = FONT;
    pen.textBaseline = "middle";
    return pen;
  }

  /** @param {number} top @param {number} right @param {number} bottom @param {number} left @returns {Box} */
  inset(top, right, bottom, left) {
    const { clientWidth, clientHeight } = this.element;
    return {
      left,
      top,
      width: Math.max(1, clientWidth - left - right),
      height: Math.max(1, clientHeight - top - bottom),
    };
  }

  /** @param {MouseEvent} event */
  pointOf(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }
}

/** @param {Box} box @param {{x: number, y: number}} point */
export function isInside(box, { x, y }) {
  return x >= box.left && x <= box.left + box.width && y >= box.top && y <= box.top + box.height;
}

/** @param {Pen} pen @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
export function write(pen, text, x, y, align, ink = "faint") {
  pen.fillStyle = colour(ink);
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

/** @param {Pen} pen @param {string} ink @param {number} x @param {number} y @param {number} width @param {number} height */
export function paint(pen, ink, x, y, width, height) {
  pen.fillStyle = colour(ink);
  pen.fillRect(x, y, width, height);
}

/** Diagonal lines, for what is merged or missing. @param {Pen} pen @param {string} ink @param {Box} box */
export function hatch(pen, ink, { left, top, width, height }) {
  const tile = h("canvas", { width: 8, height: 8 });
  const tilePen = /** @type {Pen} */ (tile.getContext("2d", { willReadFrequently: true }));
  for (let i = 0; i < 8; ++i) paint(tilePen, ink, i, 7 - i, 1, 1);
  pen.fillStyle = pen.createPattern(tile, "repeat") ?? "";
  pen.fillRect(left, top, width, height);
}

/** Powers of two apart. @param {number} from @param {number} to @param {number} room @returns {Tick[]} */
export function byteTicks(from, to, room) {
  const stride = 2 ** Math.max(0, Math.ceil(Math.log2((to - from) / Math.max(2, room))));
  const ticks = [];
  for (let at = Math.ceil(from / stride) * stride; at <= to; at += stride)
    ticks.push({ at, label: roundSize(at) });
  return ticks;
}

/** From zero. @param {Pen} pen @param {Box} box @param {Tick[]} ticks @param {number} top */
export function drawLeftAxis(pen, box, ticks, top) {
  for (const { at, label } of ticks) {
    const y = box.top + (1 - at / top) * box.height;
    paint(pen, "grid", box.left, Math.round(y), box.width, 1);
    write(pen, label, box.left - 8, y, "right");
  }
}

/** @param {Pen} pen @param {Box} box @param {Tick[]} ticks At pixels. @param {string} title */
export function drawBottomAxis(pen, box, ticks, title, y = box.top + box.height) {
  paint(pen, "rule", box.left, y, box.width, 1);
  write(pen, title, box.left - 8, y + 14, "right");
  for (const { at, label } of ticks) {
    const half = pen.measureText(label).width / 2;
    paint(pen, "rule", Math.round(at), y, 1, 5);
    write(pen, label, clamp(at, box.left + half, box.left + box.width - half), y + 14, "center");
  }
}

const tooltip = h("div", { class: "tooltip", role: "tooltip", hidden: true });

/** @param {MouseEvent} event @param {Child[]} content */
export function showTooltip({ clientX, clientY }, content) {
  if (!tooltip.isConnected) document.body.append(tooltip);
  fill(tooltip, content).hidden = false;
  const { offsetWidth, offsetHeight } = tooltip;
  const x = clientX + 16 + offsetWidth < innerWidth - 8 ? clientX + 16 : clientX - 16 - offsetWidth;
  const y = Math.min(clientY + 16, innerHeight - offsetHeight - 8);
  tooltip.style.transform = `translate(${Math.max(4, Math.round(x))}px, ${Math.max(4, Math.round(y))}px)`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}
