// What `steps` says.
import { h } from "../base/dom.js";
import { count, duration, share, signedSize, titled } from "../base/format.js";
import { toSeconds } from "../base/link.js";
import { highest } from "../base/numbers.js";
import { plot } from "../charts/plot.js";
import { documentView } from "../parts/shapes.js";
import { figures, table } from "../parts/table.js";
import { bar, blank, card, note, swatch } from "../parts/widgets.js";

const PHASES = ["setup", "data_loading", "forward", "backward", "optimizer", "evaluation", "other"];

/** @param {StepRun} run */
function lengthOf(run) {
  return run.last_step - run.first_step + 1;
}

/** @param {StepRun} run */
function nameOf(run) {
  return `${count(run.first_step)}${lengthOf(run) > 1 ? `–${count(run.last_step)}` : ""}`;
}

/** @param {StepRun} typical */
function phaseTable(typical) {
  const rows = [
    ...Object.entries(typical.phases).map(([key, stretch]) => ({
      name: titled(key),
      ink: `phase-${key}`,
      ...stretch,
    })),
    ...Object.entries(typical.named_phases).map(([name, stretch]) => ({
      name,
      ink: "accent",
      ...stretch,
    })),
  ];
  const steps = lengthOf(typical);
  return table(
    [
      { title: "Phase", show: ({ name, ink }) => [swatch(ink), name], style: "wide" },
      figures("Peak", (row) => row.peak_bytes),
      figures("Growth", (row) => row.growth_bytes / steps, signedSize),
      figures("Time", (row) => (row.seconds * 1e9) / steps, duration),
      { title: "Share", show: (row) => share(row.seconds, typical.seconds), style: "number" },
      { title: "", show: (row) => bar(row.seconds, typical.seconds, row.ink), style: "bar" },
    ],
    rows,
  );
}

/** @param {App} app */
export function stepsView(app) {
  return documentView(
    app,
    "steps",
    "process",
    (/** @type {Steps} */ { runs, typical, found_from_pattern }) => {
      if (!runs.some((run) => run.complete || run.phases.backward || run.phases.optimizer))
        return [
          blank(
            "No steps",
            "No step of training was recorded, and no loop was found to stand in for one.",
          ),
        ];
      const x = runs.map((run) => run.last_step);
      const fromX = runs[0].first_step - 1;
      const memory = [
        { name: "Peak", ink: "activation", x, y: runs.map((run) => run.peak_bytes) },
        {
          name: "At its end",
          ink: "parameter",
          x,
          y: runs.map((run) => (run.complete ? run.end_bytes : null)),
        },
      ];
      const time = PHASES.filter((key) => runs.some((run) => run.phases[key])).map((key) => ({
        name: titled(key),
        ink: `phase-${key}`,
        x,
        y: runs.map((run) => ((run.phases[key]?.seconds ?? 0) * 1e9) / lengthOf(run)),
      }));
      /** @param {StepRun} run */
      const zoomTo = (run) =>
        app.set({
          view: "timeline",
          from: toSeconds(Math.max(0, run.end_ns - run.seconds * 1e9)),
          to: toSeconds(run.end_ns),
          at: toSeconds(run.end_ns),
        });
      // The first step sets things up and an unfinished one tears them down. Either would flatten
      // all the others.
      const timeOf = (/** @type {StepRun} */ run) => (run.seconds * 1e9) / lengthOf(run);
      const usual = highest(
        runs.slice(1).filter((run) => run.complete),
        timeOf,
      );
      const topY = usual > 0 && highest(runs, timeOf) > 2 * usual ? 1.3 * usual : undefined;
      const gpus = app.process.devices.length;
      const mostBytes = highest(runs, (run) => run.peak_bytes);
      const isMerged = runs.some((run) => lengthOf(run) > 1);
      return [
        found_from_pattern &&
          note(
            "No steps were recorded. These are the iterations of the main loop, found from its pattern.",
          ),
        gpus > 1 && note(`Sizes are those of the process's ${gpus} GPUs together.`),
        runs.length > 1 &&
          h(
            "div",
            "columns",
            card(
              "Memory in each step",
              plot({ description: "Memory by step", x: "step", fromX, series: memory }),
            ),
            card(
              `Time in each step, on the host${topY ? " (cut off at the top)" : ""}`,
              plot({
                description: "Time by step and phase",
                x: "step",
                y: "time",
                fromX,
                bars: true,
                topY,
                series: time,
              }),
            ),
          ),
        typical &&
          card(
            lengthOf(typical) > 1
              ? `An average step, of ${nameOf(typical)}`
              : `Step ${nameOf(typical)}`,
            phaseTable(typical),
          ),
        card(
          "Steps",
          isMerged &&
            note(
              "Steps were merged to fit. A row has their highest peak, and their mean growth and time.",
            ),
          table(
            [
              {
                title: "Step",
                show: (run) => [nameOf(run), !run.complete && h("span", "faint", " incomplete")],
                order: (run) => run.first_step,
              },
              { title: "", show: (run) => bar(run.peak_bytes, mostBytes, "live"), style: "wide" },
              figures("Peak", (run) => run.peak_bytes),
              figures("At its end", (run) => run.end_bytes),
              figures("Growth", (run) => run.growth_bytes / lengthOf(run), signedSize),
              figures("Time", timeOf, duration),
            ],
            runs,
            { app, onChoose: zoomTo },
          ),
        ),
      ];
    },
  );
}
