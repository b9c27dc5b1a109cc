// The top of the page, and the notes at its foot on how far the record can be trusted.
import { changeDetector, fill, h } from "../base/dom.js";
import { capitalised, counted } from "../base/format.js";
import { hasAddress, linkTo } from "../base/link.js";
import { sum } from "../base/numbers.js";
import { theme, toggleTheme } from "../base/theme.js";
import { badge, button, copyButton } from "./widgets.js";

/** @param {string} title @param {[string, string][]} options @param {string} chosen @param {(value: string) => void} choose */
function picker(title, options, chosen, choose) {
  if (options.length < 2) return null;
  const items = options.map(([value, label]) =>
    h("option", { value, selected: value === chosen }, label),
  );
  return h(
    "select",
    { "aria-label": title, "data-key": title, change: (event) => choose(event.target.value) },
    items,
  );
}

/** The views that are about all of a process's GPUs, or all of the job. */
const OF_ALL_GPUS = ["leaks", "steps", "whatif", "ranks", "compare"];

/** @param {App} app @param {() => void} showKeys @param {() => boolean} isConnected @returns {View} */
export function header(app, showKeys, isConnected) {
  const element = h("div", "masthead");
  const changed = changeDetector();
  return {
    element,
    update() {
      const { job, process, device } = app;
      const keys = job.processes.map((each) => each.key).join();
      const isOfOneGpu = !OF_ALL_GPUS.includes(app.state.view);
      if (
        !changed(
          isOfOneGpu,
          keys,
          process.key,
          process.devices.join(),
          device,
          job.running,
          job.first_failure?.process,
          theme(),
          isConnected(),
        )
      )
        return;
      /** @type {[string, string][]} */
      const processes = job.processes.flatMap(({ key, name, has_detail }, i) =>
        has_detail
          ? [
              [
                key,
                `${capitalised(name)}${job.first_failure?.process === i ? ", failed first" : ""}`,
              ],
            ]
          : [],
      );
      const switchTheme = () => {
        toggleTheme();
        app.redraw();
      };
      document.title = `${job.explanation.job.id} · vramshim`;
      fill(
        element,
        h("span", "brand", "vramshim"),
        h("span", "job", `Job ${job.explanation.job.id}`),
        isConnected()
          ? job.running && badge("running", "good live")
          : badge("server not reached", "warning"),
        processes.length === 1 && job.processes.length > 1 && h("span", {}, processes[0][1]),
        picker("Process", processes, process.key, (key) => app.chooseProcess(key)),
        isOfOneGpu &&
          picker(
            "GPU",
            process.devices.map((index) => [String(index), `GPU ${index}`]),
            String(device),
            (index) => app.chooseProcess(process.key, index),
          ),
        h(
          "div",
          "tools",
          hasAddress() && copyButton("Copy link", () => linkTo(app.state)),
          button(theme() === "dark" ? "Light" : "Dark", switchTheme, {
            "data-key": "theme",
            title: "Switch the theme (T)",
          }),
          button("Keys", showKeys, { title: "Keys (?)" }),
        ),
      );
    },
  };
}

/** @param {App} app @returns {View} */
export function footer(app) {
  const element = h("footer");
  const changed = changeDetector();
  return {
    element,
    update() {
      if (!changed(app.job, app.processIndex)) return;
      const { processes } = app.job.explanation;
      const { caveats, exact, events } = processes[app.processIndex];
      const others = processes.filter((each, i) => i !== app.processIndex && each.exact === false);
      const sentences = [
        events > 0 && counted(events, "event"),
        ...caveats.map(({ text }) => text),
        others.length > 0 &&
          `The figures of ${counted(others.length, "other process")} are not exact, with ${counted(
            sum(others, (each) => each.lost_events),
            "event",
          )} lost.`,
      ];
      fill(
        element,
        exact === false ? badge("not exact", "warning") : h("b", {}, "Record"),
        h("span", {}, sentences.filter(Boolean).join(" · ")),
        h("span", "version", `vramshim ${app.job.version}`),
      );
    },
  };
}
