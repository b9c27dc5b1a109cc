// What lies inside a library, and the parts of memory that have a name of their own.
import { h } from "../base/dom.js";
import { capitalised, place, size } from "../base/format.js";
import { figures, table } from "./table.js";
import { bar, card, frameLabel } from "./widgets.js";

const MOST_LINES = 10;

/** The rows of the account include these. @param {Breakdown} state */
export function namedParts({ parts }) {
  if (!parts?.length) return null;
  return [
    h("h2", {}, "Among the tensors"),
    table(
      [
        { title: "What", show: ({ name }) => capitalised(name) },
        { title: "The most from", show: ({ site }) => frameLabel(site), style: "wide" },
        figures("Size", (part) => part.bytes),
      ],
      parts,
    ),
  ];
}

/** @param {Inside} inside */
export function insideCards({ site, bytes: total, lines, module_tree }) {
  const share = (/** @type {{bytes: number}} */ { bytes }) => bar(bytes, total);
  return h(
    "div",
    "columns",
    card(
      `Inside ${site ? place(site) : "the library"}: ${size(total)}`,
      table(
        [
          { title: "Library line", show: ({ frame }) => frameLabel(frame), style: "wide" },
          { title: "What", show: ({ summary }) => summary },
          figures("Size", (line) => line.bytes),
        ],
        lines.slice(0, MOST_LINES),
      ),
    ),
    module_tree.length > 0 &&
      card(
        "By module, each with its children",
        table(
          [
            {
              title: "Module",
              show: ({ path, depth }) => h("span", { "style.margin-left": `${depth}em` }, path),
              style: "wide",
            },
            figures("Size", (node) => node.bytes),
            { title: "", show: share, style: "bar" },
          ],
          module_tree,
        ),
      ),
  );
}
