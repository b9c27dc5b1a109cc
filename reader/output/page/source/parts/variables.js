// The variables that the job named as holding its memory.
import { h } from "../base/dom.js";
import { count } from "../base/format.js";
import { figures, table } from "./table.js";
import { bar, card } from "./widgets.js";

/** @param {Variable | null | undefined} variable */
export function heldBy(variable) {
  return variable ? h("p", {}, "Held by ", h("b", {}, variable.summary)) : null;
}

/** @param {Variable[] | null | undefined} variables The largest first. */
export function variablesCard(variables) {
  if (!variables?.length) return null;
  const most = variables[0].bytes;
  return card(
    "What held it",
    table(
      [
        { title: "Variable", show: ({ title }) => title, style: "wide" },
        { title: "Tensors", show: ({ dtype, shape }) => [dtype, shape].filter(Boolean).join(" ") },
        figures("Blocks", (variable) => variable.count, count),
        figures("Size", (variable) => variable.bytes),
        { title: "", show: ({ bytes }) => bar(bytes, most), style: "bar" },
      ],
      variables,
    ),
  );
}
