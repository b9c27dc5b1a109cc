// Zooming, panning and choosing a moment, by mouse, touch and keys.
import { h } from "../base/dom.js";
import { clamp } from "../base/numbers.js";
import { hideTooltip } from "./surface.js";

const NARROWEST_NS = 16;
const CLICK_SLACK = 4;

/**
 * @param {App} app
 * @param {number} scale Of the new window's width to the old one's.
 * @param {number} pivot The share of the width at which the picture stays put.
 * @param {number} shift In old widths.
 */
export function moveWindow(app, scale, pivot, shift = 0) {
  const whole = app.whole.value;
  if (!whole) return;
  const axis = app.axis(whole);
  const [first, last] = [whole.firstNs, whole.head.last_ns].map((time) => axis.placeOf(time));
  const [from, to] = app.window(whole).map((time) => axis.placeOf(time));
  const span = Math.min((to - from) * scale, last - first);
  const start = clamp(from + (to - from) * (pivot + shift) - span * pivot, first, last - span);
  const [fromNs, toNs] = [start, start + span].map((place) => Math.round(axis.timeOf(place)));
  if (scale >= 1 || toNs - fromNs >= NARROWEST_NS) app.setWindow(whole, fromNs, toNs);
}

/** About the chosen moment, if that is in view. @param {App} app @param {number} scale */
export function zoomAtMoment(app, scale) {
  const whole = app.whole.value;
  if (!whole) return;
  const axis = app.axis(whole);
  const [from, to] = app.window(whole).map((time) => axis.placeOf(time));
  const pivot = (axis.placeOf(app.moment(whole).time) - from) / (to - from);
  moveWindow(app, scale, pivot >= 0 && pivot <= 1 ? pivot : 0.5);
}

/** The time under the pointer, or that of a landmark or an end within reach.
 * @param {Detail} whole @param {Ruler} ruler @param {number} x */
export function timeNear(whole, ruler, x) {
  const times = [...whole.head.landmarks.map((mark) => mark.time_ns).reverse(), whole.head.last_ns];
  const near = times.find(
    (time) =>
      time >= ruler.fromNs && time <= ruler.toNs && Math.abs(ruler.xOf(time) - x) <= CLICK_SLACK,
  );
  return near ?? clamp(Math.floor(ruler.timeOf(x)), ruler.fromNs, ruler.toNs);
}

/** The user's marks within reach of the pointer. @param {Detail} whole @param {Ruler} ruler @param {number} x */
export function marksNear(whole, ruler, x) {
  const isNear = (/** @type {number} */ time) =>
    time >= ruler.fromNs && time <= ruler.toNs && Math.abs(ruler.xOf(time) - x) <= CLICK_SLACK;
  return whole.head.user_marks.filter(({ time_ns }) => isNear(time_ns));
}

/**
 * @param {App} app
 * @param {import("./surface.js").Surface} surface
 * @param {object} chart
 * @param {() => Ruler | undefined} chart.ruler As last drawn.
 * @param {(point: {x: number, y: number}) => void} chart.onClick
 * @param {(event: PointerEvent, point: {x: number, y: number}) => void} chart.onHover
 * @param {(scale: number, y: number, shift: number) => void} [chart.moveVertically] In pixels.
 */
export function navigate(app, surface, chart) {
  const { element } = surface;
  const band = h("div", { class: "brush", hidden: true });
  element.append(band);
  /** @type {{startX: number, startY: number, x: number, y: number, moved: boolean, selects: boolean} | null} */
  let drag = null;

  element.addEventListener(
    "wheel",
    (event) => {
      const ruler = chart.ruler();
      if (!ruler) return;
      event.preventDefault();
      hideTooltip();
      const { x, y } = surface.pointOf(event);
      const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
      // With Shift, some systems turn the wheel sideways.
      const turn = event.shiftKey ? event.deltaY || event.deltaX : event.deltaY;
      const scale = Math.exp(clamp(turn * unit * (event.ctrlKey ? 0.01 : 0.0025), -1, 1));
      if (chart.moveVertically && (event.shiftKey || x < ruler.left))
        chart.moveVertically(scale, y, 0);
      else
        moveWindow(
          app,
          scale,
          clamp((x - ruler.left) / ruler.width, 0, 1),
          event.shiftKey ? 0 : (event.deltaX * unit) / ruler.width,
        );
    },
    { passive: false },
  );
  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const { x, y } = surface.pointOf(event);
    drag = { startX: x, startY: y, x, y, moved: false, selects: event.shiftKey };
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => {
    const point = surface.pointOf(event);
    const ruler = chart.ruler();
    if (!ruler) return;
    if (!drag) {
      chart.onHover(event, point);
      return;
    }
    drag.moved ||= Math.hypot(point.x - drag.startX, point.y - drag.startY) > CLICK_SLACK;
    if (!drag.moved) return;
    hideTooltip();
    if (drag.selects) {
      band.hidden = false;
      band.style.left = `${Math.min(point.x, drag.startX)}px`;
      band.style.width = `${Math.abs(point.x - drag.startX)}px`;
    } else {
      moveWindow(app, 1, 0, (drag.x - point.x) / ruler.width);
      chart.moveVertically?.(1, 0, point.y - drag.y);
    }
    Object.assign(drag, point);
  });
  const endDrag = () => {
    drag = null;
    band.hidden = true;
  };
  element.addEventListener("pointerup", (event) => {
    const ruler = chart.ruler();
    if (drag && !drag.moved) chart.onClick(surface.pointOf(event));
    if (drag?.moved && drag.selects && ruler) {
      const [from, to] = [drag.startX, drag.x]
        .map((x) => clamp((x - ruler.left) / ruler.width, 0, 1))
        .sort((a, b) => a - b);
      moveWindow(app, to - from, 0, from);
    }
    endDrag();
  });
  element.addEventListener("pointercancel", endDrag);
  element.addEventListener("pointerleave", hideTooltip);
}
