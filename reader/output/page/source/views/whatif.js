// What `whatif` says.
import { h } from "../base/dom.js";
import { count, counted, size } from "../base/format.js";
import { highest } from "../base/numbers.js";
import { documentView } from "../parts/shapes.js";
import { figures, table } from "../parts/table.js";
import { badge, bar, blank, card, command, note } from "../parts/widgets.js";

/** @param {Scenario} scenario */
function marginOf({ failure, spare_bytes }) {
  if (failure) return `${size(failure.shortfall_bytes)} short`;
  return spare_bytes === null ? "" : `${size(spare_bytes)} spare`;
}

/** @param {App} app */
export function whatIfView(app) {
  return documentView(
    app,
    "whatif",
    "process",
    (/** @type {WhatIf} */ { answer, headline, names, command: line }) => {
      if (!answer.applies)
        return [
          blank("What-if does not apply", "It replays PyTorch's caching allocator.", answer.reason),
        ];
      const rows = [
        ...answer.scenarios.map((scenario, i) => ({
          ...scenario,
          name: names[i],
          isBest: scenario.conf === answer.recommended,
        })),
        { ...answer.unchanged, name: "as recorded", isBest: false },
      ];
      const most = highest(rows, (row) => row.peak_reserved_bytes);
      const failed = answer.recording.ooms > 0;
      const { explanation, subject } = app.job;
      const leaks = explanation.verdict.cause === "leak" && app.processIndex === subject.process;
      return [
        h(
          "section",
          `card hero ${leaks ? "warning" : line ? "good" : "info"}`,
          answer.estimated_because.length > 0 && badge("estimate", "warning"),
          h("h1", {}, headline),
          h(
            "p",
            "faint",
            `${counted(answer.recording.requests, "recorded request")} were replayed under each setting.`,
            failed &&
              " The replay cannot see past a failed request: the job may go on to need more.",
          ),
          leaks &&
            h("p", {}, h("b", {}, "This job leaks, so a setting can only delay its failure.")),
          line && command(line),
        ),
        card(
          "Settings tried",
          table(
            [
              {
                title: "With",
                show: (row) => [
                  h("span", "place", row.name),
                  row.isBest && !leaks && badge("recommended", "good"),
                  failed &&
                    row.failure?.failed_in_recording === false &&
                    note("Fails at a request that the recorded run served."),
                  ...row.warnings.map((warning) => note(warning)),
                ],
                style: "wide",
              },
              {
                title: "Fits",
                show: ({ fits }) => (fits ? badge("yes", "good") : badge("no", "critical")),
              },
              rows.some(marginOf) && { title: "Margin", show: marginOf, style: "number" },
              figures("Retries", (row) => row.retries, count),
              figures("Peak reserved", (row) => row.peak_reserved_bytes),
              {
                title: "",
                show: (row) => bar(row.peak_reserved_bytes, most, row.fits ? "accent" : "context"),
                style: "bar",
              },
            ],
            rows,
          ),
          [...answer.estimated_because, ...answer.notes].map((sentence) => note(sentence)),
        ),
      ];
    },
  );
}
