// Puts the page together, and keeps it up with a live recording.
import { App } from "./app.js";
import { changeDetector, fill, h } from "./base/dom.js";
import { startTheme } from "./base/theme.js";
import { hideTooltip } from "./charts/surface.js";
import { isServed, load } from "./data/parcels.js";
import { footer, header } from "./parts/header.js";
import { inspector } from "./parts/inspector.js";
import { keysDialog, listenToKeys } from "./parts/keys.js";
import { awaiting, blank, button } from "./parts/widgets.js";
import { allocationsView } from "./views/allocations.js";
import { compareView } from "./views/compare.js";
import { flameView } from "./views/flame.js";
import { leaksView } from "./views/leaks.js";
import { liveView } from "./views/live.js";
import { ranksView } from "./views/ranks.js";
import { segmentsView } from "./views/segments.js";
import { stepsView } from "./views/steps.js";
import { timelineView } from "./views/timeline.js";
import { verdictView } from "./views/verdict.js";
import { whatIfView } from "./views/whatif.js";

const POLL_MS = 1000;

/** @type {{key: string, title: string, make: (app: App) => View, inspects?: boolean, applies?: (job: Job) => boolean}[]} */
const VIEWS = [
  { key: "verdict", title: "Verdict", make: verdictView },
  { key: "timeline", title: "Timeline", make: timelineView },
  { key: "allocations", title: "Allocations", make: allocationsView, inspects: true },
  { key: "segments", title: "Segments", make: segmentsView, inspects: true },
  { key: "live", title: "Live memory", make: liveView, inspects: true },
  { key: "flame", title: "Flame graph", make: flameView, inspects: true },
  { key: "leaks", title: "Leaks", make: leaksView },
  { key: "steps", title: "Steps", make: stepsView },
  { key: "whatif", title: "What if", make: whatIfView },
  { key: "ranks", title: "Ranks", make: ranksView, applies: (job) => job.processes.length > 1 },
  { key: "compare", title: "Compare", make: compareView, applies: (job) => job.has_baseline },
];

/** Asks for a newer job until the page is closed. A hidden page costs the server nothing.
 * @param {App} app @param {(isConnected: boolean) => void} report */
async function follow(app, report) {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    // What was asked of the older job is let through first, or a slow answer would never come.
    if (document.hidden || app.whole.loading) continue;
    try {
      const { head } = await load(`job?after=${app.job.revision}`);
      report(true);
      if (head.revision === app.job.revision) continue;
      app.job = head;
      app.redraw();
    } catch {
      report(false);
    }
  }
}

/** @param {Job} job */
function start(job) {
  const app = new App(job, render);
  const offered = () => VIEWS.filter(({ applies }) => applies?.(app.job) ?? true);
  const dialog = keysDialog();
  let isConnected = true;
  const top = header(
    app,
    () => dialog.showModal(),
    () => isConnected,
  );
  const [bottom, panel] = [footer(app), inspector(app)];
  const tabs = h("nav", { "aria-label": "Views" });
  const stage = h("main");
  const aside = h("div", "aside", panel.element);
  /** @type {Map<string, View>} */
  const made = new Map();
  const changed = changeDetector();

  function render() {
    const current = offered().find(({ key }) => key === app.state.view) ?? VIEWS[0];
    const view = made.get(current.key) ?? current.make(app);
    made.set(current.key, view);
    if (changed(current, offered().length)) {
      hideTooltip();
      fill(
        tabs,
        offered().map(({ key, title }) =>
          button(title, () => app.set({ view: key }), {
            "aria-current": key === current.key && "page",
          }),
        ),
      );
      fill(stage, view.element).scrollTop = 0;
    }
    aside.hidden = !current.inspects;
    for (const part of [top, bottom, panel, view]) part.update();
    document.body.setAttribute(
      "aria-busy",
      String(app.whole.loading || app.zoomed.loading || app.instant.loading),
    );
  }

  document.body.append(
    h("header", "top", top.element, tabs),
    h("div", "middle", stage, aside),
    bottom.element,
    dialog,
  );
  listenToKeys(app, () => offered().map(({ key }) => key), dialog);
  render();
  if (isServed) {
    void follow(app, (now) => {
      if (now !== isConnected) app.redraw();
      isConnected = now;
    });
  }
  return app;
}

/** @type {App | undefined} */
let running;
startTheme(() => running?.redraw());
const waiting = document.body.appendChild(awaiting({ problem: "" }));
load("job").then(
  ({ head }) => {
    waiting.remove();
    running = start(head);
  },
  (error) =>
    waiting.replaceWith(
      blank(
        "This report cannot be shown",
        String(error.message),
        "It needs a browser from 2023 or later.",
      ),
    ),
);
