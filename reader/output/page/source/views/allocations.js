// Each block as a rectangle, from its allocation to its free.
import { changeDetector, fill, h } from "../base/dom.js";
import { clamp } from "../base/numbers.js";
import { colour, theme } from "../base/theme.js";
import { Ruler } from "../charts/axis.js";
import { byAddress, bySize, Raster } from "../charts/lifetimes.js";
import { navigate, timeNear } from "../charts/navigation.js";
import { drawCursor, drawLandmarks, drawMerged } from "../charts/stack.js";
import { hideTooltip, isInside, paint, Surface, showTooltip, write } from "../charts/surface.js";
import { blockSummary } from "../parts/inspector.js";
import { windowView } from "../parts/shapes.js";
import { choice, legend, searchBox } from "../parts/widgets.js";
import { drawUnderChart, roomUnderChart } from "./timeline.js";

/**
 * @typedef {import("../charts/lifetimes.js").Heights} Heights
 * @typedef {{whole: Detail, detail: Detail, ruler: Ruler, box: Box, heights: Heights, matches: boolean[]}} Drawn
 */

const THINNEST_RANGE = 1e-9;

/** @param {App} app @param {Detail} whole */
function layoutOf(app, whole) {
  // Some of the driver's memory has no address.
  return app.state.layout === "size" || whole.head.basis !== "blocks" ? "size" : "address";
}

/** @param {App} app @returns {[number, number]} */
function rangeOf({ state }) {
  const [low, high] = [Number(state.low), Number(state.high)];
  return low >= 0 && low < high && high <= 1 ? [low, high] : [0, 1];
}

/** @param {App} app @param {number} low @param {number} span */
function setRange(app, low, span) {
  const bottom = clamp(low, 0, 1 - span);
  const text = (/** @type {number} */ value) =>
    span >= 1 ? "" : String(Number(value.toFixed(12)));
  app.set({ low: text(bottom), high: text(bottom + span) });
}

/** Selects the next block up or down among those of the chosen moment.
 * @param {App} app @param {Drawn} drawn @param {number} direction */
function selectNeighbour(app, { whole, detail, heights, matches }, direction) {
  const blocks = detail
    .blocksAt(app.moment(whole).time)
    .filter((block) => matches[detail.kind[block]]);
  blocks.sort((a, b) => heights.low[a] - heights.low[b]);
  const block =
    blocks[clamp(blocks.indexOf(app.selectedIn(detail)) + direction, 0, blocks.length - 1)];
  if (block === undefined) return;
  app.select(detail, block);
  const [low, high] = rangeOf(app);
  if (heights.high[block] < low || heights.low[block] > high)
    setRange(app, heights.low[block] - (high - low) / 2, high - low);
}

/** @param {App} app @param {Pen} pen @param {Drawn} drawn */
function outlineSelection(app, pen, { detail, ruler, box, heights }) {
  const block = app.selectedIn(detail);
  if (block < 0) return;
  const [low, high] = rangeOf(app);
  const yOf = (/** @type {number} */ at) =>
    box.top + clamp((high - at) / (high - low), -0.1, 1.1) * box.height;
  const xOf = (/** @type {number} */ time) =>
    clamp(ruler.xOf(Math.min(time, ruler.toNs + 1)), box.left - 9, box.left + box.width + 9);
  const [left, top] = [xOf(detail.born[block]), yOf(heights.high[block])];
  pen.save();
  pen.beginPath();
  pen.rect(box.left - 4, box.top - 4, box.width + 8, box.height + 8);
  pen.clip();
  for (const [ink, width] of /** @type {const} */ ([
    ["surface", 4],
    ["text", 2],
  ])) {
    pen.strokeStyle = colour(ink);
    pen.lineWidth = width;
    pen.strokeRect(
      left - 2,
      top - 3,
      xOf(detail.ended[block]) - left + 4,
      yOf(heights.low[block]) - top + 6,
    );
  }
  pen.restore();
}

/** @param {App} app */
export function allocationsView(app) {
  const description = "Allocations as lifetimes. The up and down keys select one.";
  const surface = new Surface("main-chart", description, () => app.redraw());
  const search = searchBox(app);
  const key = h("div");
  const raster = new Raster();
  const [heightsChanged, searchChanged, pictureChanged] = [
    changeDetector(),
    changeDetector(),
    changeDetector(),
  ];
  /** @type {Drawn | undefined} */
  let drawn;

  /** @param {{x: number, y: number}} point */
  function blockAt(point) {
    if (!drawn || !isInside(drawn.box, point)) return -1;
    return raster.pick(
      Math.floor((point.x - drawn.box.left) * surface.ratio),
      Math.floor((point.y - drawn.box.top) * surface.ratio),
    );
  }

  navigate(app, surface, {
    ruler: () => drawn?.ruler,
    onClick(point) {
      const block = blockAt(point);
      if (drawn && block >= 0) app.select(drawn.detail, block);
      else if (drawn) app.chooseMoment(drawn.whole, timeNear(drawn.whole, drawn.ruler, point.x));
    },
    onHover(event, point) {
      const block = blockAt(point);
      surface.element.classList.toggle("pointing", block >= 0);
      return drawn && block >= 0
        ? showTooltip(event, blockSummary(drawn.detail, block))
        : hideTooltip();
    },
    moveVertically(scale, y, shift) {
      if (!drawn) return;
      const [low, high] = rangeOf(app);
      const pivot = clamp(1 - (y - drawn.box.top) / drawn.box.height, 0, 1);
      const span = clamp((high - low) * scale, THINNEST_RANGE, 1);
      setRange(app, low + (high - low) * (pivot + shift / drawn.box.height) - span * pivot, span);
    },
  });
  surface.element.tabIndex = 0;
  surface.element.addEventListener("keydown", (event) => {
    const direction = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!drawn || !direction) return;
    event.preventDefault();
    selectNeighbour(app, drawn, direction);
  });

  /** @param {Detail} whole */
  function draw(whole) {
    search.update();
    const detail = app.detailOfWindow(whole);
    const layout = layoutOf(app, whole);
    const isNew = heightsChanged(detail, layout) || !drawn;
    if (isNew) {
      const used = new Set(detail.head.kinds.map((kind) => kind.category));
      const categories = detail.head.categories.filter((_, i) => used.has(i));
      fill(
        key,
        legend(layout === "address" ? [...categories, detail.head.free_cache] : categories),
      );
    }
    const heights =
      drawn && !isNew ? drawn.heights : (layout === "size" ? bySize : byAddress)(detail);
    const matches =
      searchChanged(detail, app.state.search) || !drawn
        ? detail.match(app.state.search)
        : drawn.matches;
    const pen = surface.begin();
    const box = surface.inset(26, 12, roomUnderChart(whole), 66);
    const ruler = new Ruler(app.axis(whole), app.window(whole), box);
    const [low, high] = rangeOf(app);
    const [width, height, left, top] = [box.width, box.height, box.left, box.top].map((each) =>
      Math.round(each * surface.ratio),
    );
    drawn = { whole, detail, ruler, box, heights, matches };
    if (
      pictureChanged(
        heights,
        matches,
        width,
        height,
        ruler.from,
        ruler.span,
        ruler.axis.title,
        low,
        high,
        theme(),
      )
    ) {
      raster.resize(width, height);
      raster.draw(detail, heights, ruler.edges(width), [low, high], matches);
    }
    pen.putImageData(raster.image, left, top);
    pen.globalAlpha = 0.45;
    drawMerged(pen, box, ruler, detail);
    pen.globalAlpha = 1;
    for (const { at, label } of heights.ticks(low, high, box.height / 36)) {
      const y = box.top + ((high - at) / (high - low)) * box.height;
      paint(pen, "rule", box.left - 4, Math.round(y), 4, 1);
      write(pen, label, box.left - 8, y, "right");
    }
    write(pen, layout, box.left - 8, box.top - 14, "right");
    drawUnderChart(pen, box, ruler, whole, detail);
    drawCursor(pen, box, ruler, app.moment(whole).time);
    drawLandmarks(pen, box, ruler, whole);
    outlineSelection(app, pen, drawn);
  }

  return windowView(app, {
    chart: h("div", "fills", key, surface.element),
    search: search.element,
    needsBlocks: true,
    controls: ({ head }) => [
      head.basis === "blocks" &&
        choice(app, "layout", "Place by", { address: "Address", size: "Size" }),
    ],
    draw,
  });
}
