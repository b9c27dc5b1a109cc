// The device's memory over the run, stacked.
import { changeDetector, fill, h } from "../base/dom.js";
import { capitalised, size } from "../base/format.js";
import { clamp, countUpTo } from "../base/numbers.js";
import { Ruler } from "../charts/axis.js";
import { marksNear, navigate, timeNear } from "../charts/navigation.js";
import {
  drawBands,
  drawCapacity,
  drawCursor,
  drawLandmarks,
  drawMerged,
  drawPhases,
} from "../charts/stack.js";
import {
  byteTicks,
  drawBottomAxis,
  drawLeftAxis,
  hideTooltip,
  isInside,
  paint,
  Surface,
  showTooltip,
  write,
} from "../charts/surface.js";
import { reduce, reduceAt } from "../data/columns.js";
import { describeTime } from "../parts/moment.js";
import { windowView } from "../parts/shapes.js";
import { button, choice, figureRow, note } from "../parts/widgets.js";

const STRIP = 20;
const MOST_MARKS_TOLD = 5;

/** The room that drawUnderChart needs. @param {Detail} whole */
export function roomUnderChart(whole) {
  return (
    34 + STRIP * [whole.phases, whole.namedPhases].filter(({ time }) => time.length > 0).length
  );
}

/** What is merged, the phases, the steps and the axis.
 * @param {Pen} pen @param {Box} box @param {Ruler} ruler
 * @param {Detail} whole @param {Detail} detail */
export function drawUnderChart(pen, box, ruler, whole, detail) {
  let top = box.top + box.height + 1;
  drawMerged(pen, { ...box, top, height: 5 }, ruler, detail);
  top += 6;
  if (whole.phases.time.length > 0) {
    drawPhases(pen, { ...box, top, height: STRIP - 2 }, ruler, detail.phases, detail.head.phases);
    write(pen, "phase", box.left - 8, top + STRIP / 2, "right");
    top += STRIP;
  }
  if (whole.namedPhases.time.length > 0) {
    const { named_phases } = detail.head;
    drawPhases(pen, { ...box, top, height: STRIP - 2 }, ruler, detail.namedPhases, named_phases);
    write(pen, "yours", box.left - 8, top + STRIP / 2, "right");
    top += STRIP;
  }
  drawBottomAxis(pen, box, ruler.ticks(), ruler.axis.title, top);

  const [first, end] = [ruler.fromNs, ruler.toNs].map((time) => countUpTo(detail.stepTime, time));
  // The steps may be bunched in a small part of the window.
  const taken = ruler.xOf(detail.stepTime[end - 1]) - ruler.xOf(detail.stepTime[first]);
  if (end - first > 2 && taken / (end - first - 1) < 24) return;
  pen.globalAlpha = 0.25;
  for (let i = first; i < end; ++i)
    paint(pen, "text", Math.round(ruler.xOf(detail.stepTime[i])), box.top, 1, top - box.top);
  pen.globalAlpha = 1;
}

/** From the top down, as they are stacked. @param {Columns} columns @param {number} x */
function figuresOf({ heads, bands, time }, x, withEmpty = false, isOneMoment = false) {
  const isRough = (/** @type {BandHead} */ head) =>
    head.sampled || (isOneMoment && (Number.isNaN(time[x]) || head.part === "outside"));
  const rows = heads.map(
    (head, i) =>
      ((withEmpty && head.part !== "outside") || bands[i][x] > 0) &&
      figureRow(
        head.ink,
        capitalised(head.name),
        `${isRough(head) ? "~" : ""}${size(bands[i][x])}`,
      ),
  );
  const total = figureRow(
    null,
    "Total",
    `${heads.some(isRough) ? "~" : ""}${size(bands.reduce((all, band) => all + band[x], 0))}`,
  );
  total.classList.add("total");
  return { rows: [...rows.reverse(), total], anyIsRough: heads.some(isRough) };
}

/** @param {App} app @param {boolean} isInteractive Otherwise it shows the whole run, by category. */
export function timelineChart(app, isInteractive) {
  const surface = new Surface(
    isInteractive ? "main-chart" : "small-chart",
    "The device's memory over the run",
    () => app.redraw(),
  );
  /** @type {{whole: Detail, ruler: Ruler, box: Box, columns: Columns} | undefined} */
  let drawn;

  /** @param {number} x */
  const columnAt = (x) =>
    drawn
      ? clamp(Math.floor((x - drawn.box.left) * surface.ratio), 0, drawn.columns.peak.length - 1)
      : 0;
  /** That of the peak which the column shows. @param {NonNullable<typeof drawn>} chart @param {number} x */
  function timeAt({ whole, ruler, columns }, x) {
    const near = timeNear(whole, ruler, x);
    const isNamed =
      near === whole.head.last_ns || whole.head.landmarks.some((mark) => mark.time_ns === near);
    return isNamed || Number.isNaN(columns.time[columnAt(x)]) ? near : columns.time[columnAt(x)];
  }

  if (isInteractive) {
    navigate(app, surface, {
      ruler: () => drawn?.ruler,
      onClick: ({ x }) => drawn && app.chooseMoment(drawn.whole, timeAt(drawn, x)),
      onHover(event, point) {
        // The marks above and the phases below are told of too.
        if (!drawn || !isInside(drawn.box, { x: point.x, y: drawn.box.top + 1 }))
          return hideTooltip();
        const { whole, ruler, columns } = drawn;
        const time = timeAt(drawn, point.x);
        const x = columnAt(point.x);
        const when = describeTime(whole, time, (ruler.toNs - ruler.fromNs) / ruler.width);
        const marks = marksNear(whole, ruler, point.x);
        return showTooltip(event, [
          h("b", {}, [when, ...app.detailOfWindow(whole).phasesAt(time)].join(", ")),
          ...marks.slice(0, MOST_MARKS_TOLD).map(({ text }) => h("div", {}, `Mark: ${text}`)),
          marks.length > MOST_MARKS_TOLD && note(`and ${marks.length - MOST_MARKS_TOLD} more`),
          ...figuresOf(columns, x).rows,
          columns.floor[x] < columns.peak[x] &&
            note(`The fullest moment here. Tensors fell as low as ${size(columns.floor[x])}.`),
        ]);
      },
    });
  }

  return {
    element: surface.element,
    /** @param {Detail} whole */
    draw(whole) {
      const pen = surface.begin();
      const box = surface.inset(26, 12, isInteractive ? roomUnderChart(whole) : 26, 66);
      const detail = isInteractive ? app.detailOfWindow(whole) : whole;
      const ruler = new Ruler(
        app.axis(whole),
        isInteractive ? app.window(whole) : [whole.firstNs, whole.usualEndNs],
        box,
      );
      const by = isInteractive && app.state.stack === "owner" ? "owner" : "category";
      const columns = reduce(detail, by, ruler.edges(Math.round(box.width * surface.ratio)));
      const top = whole.head.top_bytes;
      drawn = { whole, ruler, box, columns };
      drawLeftAxis(pen, box, byteTicks(0, top, box.height / 36), top);
      // Behind the bands, since a line over them would cover the very spike that it points at.
      drawLandmarks(pen, box, ruler, whole);
      if (isInteractive) drawCursor(pen, box, ruler, app.moment(whole).time, true);
      drawBands(pen, box, columns, top);
      if (isInteractive) drawUnderChart(pen, box, ruler, whole, detail);
      else drawBottomAxis(pen, box, ruler.ticks(), ruler.axis.title);
      drawCapacity(pen, box, whole.head.capacity_bytes, top);
      if (isInteractive) drawCursor(pen, box, ruler, app.moment(whole).time);
      surface.element.dataset.peak = String(columns.peak.reduce((a, b) => Math.max(a, b), 0));
    },
  };
}

/** @param {App} app */
export function timelineView(app) {
  const chart = timelineChart(app, true);
  const side = h("section", "card side");
  const changed = changeDetector();
  return windowView(app, {
    chart: chart.element,
    side,
    controls: ({ head }) => [
      head.basis === "blocks" &&
        choice(app, "stack", "Stack by", { category: "Category", owner: "Owner" }),
    ],
    draw(whole) {
      chart.draw(whole);
      const { time, detail, moved } = app.moment(whole);
      if (!changed(detail, time, moved, app.state.stack)) return;
      const columns = reduceAt(
        detail ?? whole,
        app.state.stack === "owner" ? "owner" : "category",
        time,
      );
      const { rows, anyIsRough } = figuresOf(columns, 0, true, true);
      const go = (/** @type {string} */ label, /** @type {string} */ view) =>
        button(label, () => app.set({ view }));
      fill(
        side,
        h("h2", {}, "At this moment"),
        rows,
        anyIsRough && note("~ Sampled, or from close by."),
        moved && note("This is the nearest moment that is held in full."),
        whole.hasBlocks &&
          h("div", "actions", go("Live memory →", "live"), go("Segments →", "segments")),
      );
    },
  });
}
