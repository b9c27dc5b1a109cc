// The three shapes that views have: of a window, of a moment, and of a document.
import { changeDetector, fill, h } from "../base/dom.js";
import { theme } from "../base/theme.js";
import { zoomAtMoment } from "../charts/navigation.js";
import { isServed } from "../data/parcels.js";
import { Slot } from "../data/slot.js";
import { describeMerging, momentButtons, overviewStrip } from "./moment.js";
import { awaiting, blank, button, choice, note } from "./widgets.js";

export function totalsOnly() {
  return blank(
    "Not measured",
    "This source has totals only, and no single allocations.",
    "The timeline shows what it has.",
  );
}

/** Shows `body`, or what `obstacle` returns in its place. Returns the detail if it shows `body`.
 * @param {App} app @param {HTMLElement} element @param {HTMLElement} body
 * @param {(whole: Detail) => HTMLElement | false} obstacle */
function gate(app, element, body, obstacle) {
  const changed = changeDetector();
  return () => {
    const whole = app.whole.value;
    if (changed(whole, app.whole.problem)) {
      const shown = whole ? obstacle(whole) || body : awaiting(app.whole);
      if (shown !== element.firstChild) fill(element, shown);
    }
    return body.isConnected ? whole : undefined;
  };
}

/**
 * A chart that is zoomed and panned.
 * @param {App} app
 * @param {object} view
 * @param {HTMLElement} view.chart
 * @param {HTMLElement} [view.side]
 * @param {HTMLElement} [view.search]
 * @param {boolean} [view.needsBlocks]
 * @param {(whole: Detail) => Child[]} view.controls
 * @param {(whole: Detail) => void} view.draw
 * @returns {View}
 */
export function windowView(app, { chart, side, search, needsBlocks, controls, draw }) {
  const moments = momentButtons(app);
  const strip = overviewStrip(app, "window");
  const choices = h("div", "controls");
  const remark = h("p", { class: "note merged", role: "status" });
  const zoom = h(
    "div",
    { class: "choice", role: "group", "aria-label": "Zoom" },
    h(
      "div",
      {},
      button("−", () => zoomAtMoment(app, 3), { "aria-label": "Zoom out", title: "Zoom out (S)" }),
      button("+", () => zoomAtMoment(app, 1 / 3), {
        "aria-label": "Zoom in",
        title: "Zoom in (W)",
      }),
      button("All", () => app.set({ from: "", to: "", low: "", high: "" }), {
        title: "Show the whole run (F)",
      }),
    ),
  );
  const body = h(
    "div",
    "fills",
    h("div", "toolbar", choices, zoom, search, moments.element),
    h("div", "chart-row", h("section", "card chart-card", chart, strip.element, remark), side),
  );
  const element = h("div", "fills");
  const open = gate(app, element, body, (whole) => {
    if (needsBlocks && !whole.hasBlocks) return totalsOnly();
    return (
      !whole.head.has_history &&
      blank(
        "One moment only",
        "This snapshot has no trace, so what came before is not measured.",
        "Segments, Live memory and Flame graph show that moment.",
      )
    );
  });
  const changed = changeDetector();
  return {
    element,
    update() {
      app.fetchDetail({ window: true, moment: true });
      const whole = open();
      if (!whole) return;
      const { axis, stack, layout } = app.state;
      if (changed(whole, axis, stack, layout)) {
        const time = whole.head.has_times ? "Time" : "Events";
        fill(
          choices,
          controls(whole),
          whole.stepTime.length > 0 && choice(app, "axis", "Over", { time, steps: "Steps" }),
        );
      }
      moments.update();
      const hint = "Scroll to zoom, drag to pan, Shift-drag to zoom to a range, click to choose.";
      remark.textContent = app.zoomed.loading
        ? "Fetching detail…"
        : describeMerging(app, whole) || hint;
      draw(whole);
      strip.update();
    },
  };
}

/**
 * What was alive at the chosen moment.
 * @param {App} app
 * @param {object} view
 * @param {View} [view.search]
 * @param {() => Child[]} [view.controls]
 * @param {() => unknown[]} view.inputs The parts of the state that it depends on.
 * @param {(detail: Detail, moment: import("../app.js").Moment) => Child[]} view.render
 * @param {() => void} [view.afterUpdate]
 * @returns {View}
 */
export function momentView(app, { search, controls, inputs, render, afterUpdate }) {
  const moments = momentButtons(app);
  const strip = overviewStrip(app, "moment");
  const remark = h("div", { role: "status" });
  const chooser = h("section", "card moment-card", moments.element, strip.element, remark);
  const choices = h("div", "controls");
  const content = h("div", "flow");
  const body = h(
    "div",
    "flow",
    chooser,
    controls && h("div", "toolbar", choices, search?.element),
    content,
  );
  const element = h("div");
  const open = gate(app, element, body, (whole) => !whole.hasBlocks && totalsOnly());
  const changed = changeDetector();
  return {
    element,
    update() {
      app.fetchDetail({ window: false, moment: true });
      const whole = open();
      if (!whole) return;
      const moment = app.moment(whole);
      chooser.hidden = !whole.head.has_history;
      moments.update();
      strip.update();
      search?.update();
      const why =
        moment.time <= whole.head.full_detail_ns || isServed
          ? "The recording was trimmed there, so this is the nearest moment that it has in full."
          : "Detail was merged to fit, so this is the nearest moment that the page holds in full. vramshim-report serve has every one.";
      fill(
        remark,
        moment.moved && note(why),
        !moment.detail && note(app.instant.problem || "Fetching this moment…"),
      );
      content.classList.toggle("stale", !moment.detail);
      if (
        moment.detail &&
        changed(moment.detail, moment.time, moment.landmark, theme(), ...inputs())
      ) {
        fill(choices, controls?.());
        fill(content, render(moment.detail, moment));
      }
      afterUpdate?.();
    },
  };
}

/**
 * One answer from the reader, laid out.
 * @template Answer
 * @param {App} app @param {string} name @param {"job" | "process"} of
 * @param {(answer: Answer) => (Child | Child[])[]} render
 * @returns {View}
 */
export function documentView(app, name, of, render) {
  const slot = new Slot(
    ({ head }) => /** @type {Answer} */ (head),
    () => app.redraw(),
  );
  const element = h("div", "flow document");
  const changed = changeDetector();
  return {
    element,
    update() {
      const answer = app.fetch(slot, name, of);
      const { sort, axis, heat } = app.state;
      if (changed(answer, slot.problem, theme(), sort, axis, heat))
        fill(element, ...(answer ? render(answer) : [awaiting(slot)]));
    },
  };
}
