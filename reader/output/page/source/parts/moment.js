// The strip that shows the whole run, and in which a moment or a window is chosen.
import { changeDetector, fill, h } from "../base/dom.js";
import { clock, count, counted, duration } from "../base/format.js";
import { clamp } from "../base/numbers.js";
import { theme } from "../base/theme.js";
import { Ruler } from "../charts/axis.js";
import { moveWindow, timeNear } from "../charts/navigation.js";
import { drawBands, drawCursor, drawLandmarks } from "../charts/stack.js";
import { paint, Surface } from "../charts/surface.js";
import { reduce } from "../data/columns.js";
import { isServed } from "../data/parcels.js";
import { button } from "./widgets.js";

/** "4.263 s, in step 100". @param {Detail} whole @param {number} time */
export function describeTime(whole, time, grain = 1e6) {
  const when = whole.head.has_times ? clock(time, grain) : `event ${count(time)}`;
  const done = whole.stepTime.length > 0 ? whole.stepsAt(time - 1) : null;
  if (done === null) return when;
  return time === whole.head.last_ns
    ? `${when}, after ${counted(done, "step")}`
    : `${when}, in step ${count(done + 1)}`;
}

/** What this page left out of the window, if anything. @param {App} app @param {Detail} whole */
export function describeMerging(app, whole) {
  const [from, to] = app.window(whole);
  const detail = app.detailOfWindow(whole);
  const { blocks_left_out, full_detail_ns } = detail.head;
  const trimmed =
    from < full_detail_ns && !whole.head.starts_late
      ? `The recording was trimmed: before ${duration(full_detail_ns)} it has only totals, and the blocks of its peaks and OOMs. `
      : "";
  if (blocks_left_out === 0 || detail.isExact(Math.max(from, full_detail_ns), to)) return trimmed;
  const remedy = isServed
    ? "Zoom in to fetch them."
    : "vramshim-report serve fetches them as you zoom.";
  return `${trimmed}Detail was merged to fit: ${counted(blocks_left_out, "short-lived block")} in the hatched stretches are left out. Peaks are true. ${remedy}`;
}

/** Buttons for the named moments, and the time of the chosen one. @param {App} app @returns {View} */
export function momentButtons(app) {
  const element = h("div", { class: "choice moments", role: "group", "aria-label": "Moment" });
  const changed = changeDetector();
  return {
    element,
    update() {
      const whole = app.whole.value;
      if (!whole) return;
      const { time, landmark, detail } = app.moment(whole);
      if (!changed(whole, time, landmark, detail)) return;
      const { landmarks, last_ns } = whole.head;
      const shown = landmarks.filter(
        (mark, i) => i < 3 || i === landmarks.length - 1 || mark === landmark,
      );
      const option = (
        /** @type {string} */ label,
        /** @type {string} */ at,
        /** @type {boolean} */ isOn,
      ) => button(label, () => app.set({ at }), { "aria-pressed": String(isOn) });
      const marks = whole.head.user_marks.filter((mark) => mark.time_ns === time);
      const words = [
        describeTime(whole, time),
        ...marks.map(({ text }) => `“${text}”`),
        ...(detail ?? whole).phasesAt(time),
      ].join(", ");
      fill(
        element,
        h("span", {}, "Moment"),
        h(
          "div",
          {},
          shown.map((mark) => option(mark.title, mark.name, mark === landmark)),
          option(app.job.running ? "Now" : "End", "end", !landmark && time === last_ns),
        ),
        h("output", { title: words }, words),
      );
    },
  };
}

/** @param {App} app @param {"moment" | "window"} chooses What dragging in it moves. @returns {View} */
export function overviewStrip(app, chooses) {
  const description = `The whole run. Drag to choose the ${chooses}.`;
  const surface = new Surface(`strip ${chooses}`, description, () => app.redraw());
  const changed = changeDetector();
  const backdrop = h("canvas");
  /** @type {Ruler | undefined} */
  let ruler;

  /** @param {PointerEvent} event */
  function follow(event) {
    const whole = app.whole.value;
    if (!whole || !ruler || event.buttons !== 1) return;
    surface.element.setPointerCapture(event.pointerId);
    const { x } = surface.pointOf(event);
    if (chooses === "moment") return app.chooseMoment(whole, timeNear(whole, ruler, x));
    const [left, right] = app.window(whole).map((time) => ruler?.xOf(time) ?? 0);
    return moveWindow(app, 1, 0, (x - (left + right) / 2) / (right - left));
  }
  surface.element.addEventListener("pointerdown", follow);
  surface.element.addEventListener("pointermove", follow);

  return {
    element: surface.element,
    update() {
      const whole = app.whole.value;
      if (!whole) return;
      const pen = surface.begin();
      if (surface.width === 0) return;
      const box = chooses === "moment" ? surface.inset(0, 6, 0, 6) : surface.inset(0, 12, 0, 66);
      ruler = new Ruler(app.axis(whole), app.extent(whole), box);
      const by = app.state.stack === "owner" ? "owner" : "category";
      if (changed(whole, ruler.toNs, surface.width, surface.ratio, app.state.axis, by, theme())) {
        paint(pen, "sunken", box.left, 0, box.width, box.height);
        drawLandmarks(pen, box, ruler, whole, false);
        drawBands(
          pen,
          box,
          reduce(whole, by, ruler.edges(Math.round(box.width * surface.ratio))),
          whole.head.top_bytes,
        );
        Object.assign(backdrop, { width: surface.canvas.width, height: surface.canvas.height });
        backdrop.getContext("2d")?.drawImage(surface.canvas, 0, 0);
      } else {
        pen.drawImage(backdrop, 0, 0, surface.width, surface.height);
      }
      const [from, to] = app.window(whole);
      if (chooses === "window" && (from > ruler.fromNs || to < ruler.toNs)) {
        const width = Math.max(3, ruler.xOf(to) - ruler.xOf(from));
        const left = clamp(ruler.xOf(from), box.left, box.left + box.width - width);
        pen.globalAlpha = 0.7;
        paint(pen, "surface", box.left, 0, left - box.left, box.height);
        paint(pen, "surface", left + width, 0, box.left + box.width - left - width, box.height);
        pen.globalAlpha = 1;
        for (const x of [left - 1, left + width - 1]) paint(pen, "text", x, 0, 2, box.height);
      }
      drawCursor(pen, box, ruler, app.moment(whole).time);
    },
  };
}
