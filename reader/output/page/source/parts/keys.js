// The keyboard, and the dialog that lists its keys.
import { h } from "../base/dom.js";
import { toNs, toSeconds } from "../base/link.js";
import { clamp } from "../base/numbers.js";
import { toggleTheme } from "../base/theme.js";
import { moveWindow, zoomAtMoment } from "../charts/navigation.js";
import { hideTooltip } from "../charts/surface.js";
import { button } from "./widgets.js";

const HELP = [
  ["1 … 9, 0", "Go to a view"],
  ["[  ]", "Previous or next view"],
  ["W  S", "Zoom in or out, about the moment"],
  ["A  D", "Pan"],
  ["F", "Show the whole run"],
  ["←  →", "Move the moment"],
  [",  .", "Previous or next allocation or free"],
  ["P  O  E", "Go to the peak, the next OOM or the end"],
  ["M", "Go to your next mark"],
  ["↑  ↓  Enter", "Choose a row, or a block of the allocations"],
  ["Shift + scroll", "Zoom the allocations vertically"],
  ["/", "Search"],
  ["Esc", "Close the allocation, or leave the search"],
  ["T", "Light or dark"],
];

export function keysDialog() {
  const dialog = h("dialog", { "aria-label": "Keys" });
  dialog.append(
    h(
      "h2",
      "spread",
      "Keys",
      button("✕", () => dialog.close(), { "aria-label": "Close", class: "quiet" }),
    ),
    h(
      "dl",
      "facts",
      HELP.flatMap(([keys, action]) => [
        h(
          "dt",
          {},
          keys.split("  ").map((key) => h("kbd", {}, key)),
        ),
        h("dd", {}, action),
      ]),
    ),
  );
  return dialog;
}

/** By a hundredth of the window, and further if the page holds no moment there.
 * @param {App} app @param {Detail} whole @param {1 | -1} direction */
function nudgeMoment(app, whole, direction) {
  const axis = app.axis(whole);
  const [from, to] = app.window(whole);
  const before = app.moment(whole).time;
  const stride = (direction * (axis.placeOf(to) - axis.placeOf(from))) / 100;
  for (let strides = 1; strides <= 100 && app.moment(whole).time === before; ++strides) {
    const time = axis.timeOf(axis.placeOf(clamp(before, from, to)) + strides * stride);
    app.chooseMoment(whole, clamp(Math.round(time), from, to));
  }
}

/** @param {App} app @param {Detail} whole @param {1 | -1} direction */
function stepMoment(app, whole, direction) {
  const { time } = app.moment(whole);
  const nearest = app
    .details()
    .map((detail) => detail.neighbour(time, direction))
    .filter((each) => each !== time);
  if (nearest.length > 0)
    app.chooseMoment(whole, direction > 0 ? Math.min(...nearest) : Math.max(...nearest));
}

/** @param {App} app @param {Detail} whole */
function goToNextOom(app, whole) {
  const ooms = whole.head.landmarks.filter(({ name }) => name !== "peak");
  const current = app.moment(whole).landmark;
  const next = ooms[(current ? ooms.indexOf(current) + 1 : 0) % ooms.length];
  if (next) app.set({ at: next.name });
}

/** @param {App} app @param {Detail} whole */
function goToNextMark(app, whole) {
  // A moment that a file lacks is shown as the nearest, which may lie before the mark.
  const time = toNs(app.state.at) || app.moment(whole).time;
  const marks = whole.head.user_marks;
  const next = marks.find(({ time_ns }) => time_ns > time) ?? marks[0];
  if (next) app.set({ at: toSeconds(next.time_ns) });
}

/** @param {App} app @param {() => string[]} views @param {HTMLDialogElement} dialog */
export function listenToKeys(app, views, dialog) {
  const turn = (/** @type {number} */ by) =>
    app.set({ view: views().at((views().indexOf(app.state.view) + by) % views().length) });
  /** @type {Record<string, (whole?: Detail) => void>} */
  const actions = {
    "[": () => turn(-1),
    "]": () => turn(1),
    w: () => zoomAtMoment(app, 0.6),
    "+": () => zoomAtMoment(app, 0.6),
    s: () => zoomAtMoment(app, 1 / 0.6),
    "-": () => zoomAtMoment(app, 1 / 0.6),
    a: () => moveWindow(app, 1, 0, -0.15),
    d: () => moveWindow(app, 1, 0, 0.15),
    f: () => app.set({ from: "", to: "", low: "", high: "", root: "" }),
    arrowleft: (whole) => whole && nudgeMoment(app, whole, -1),
    arrowright: (whole) => whole && nudgeMoment(app, whole, 1),
    ",": (whole) => whole && stepMoment(app, whole, -1),
    ".": (whole) => whole && stepMoment(app, whole, 1),
    p: () => app.set({ at: "peak" }),
    o: (whole) => whole && goToNextOom(app, whole),
    m: (whole) => whole && goToNextMark(app, whole),
    e: () => app.set({ at: "end" }),
    "/": () => document.querySelector("input")?.select(),
    escape: () => app.set({ block: "" }),
    "?": () => dialog.showModal(),
    t() {
      toggleTheme();
      app.redraw();
    },
  };
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || dialog.open)
      return;
    if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
      if (key === "Escape") target.blur();
      return;
    }
    const view = views()["1234567890".indexOf(key)];
    const action = view ? () => app.set({ view }) : actions[key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    hideTooltip();
    action(app.whole.value);
  });
}
