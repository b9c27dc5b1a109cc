// Who holds the memory at the chosen moment, as a table.
import { h } from "../base/dom.js";
import {
  capitalised,
  count,
  counted,
  describeFrame,
  duration,
  share,
  size,
} from "../base/format.js";
import { groupBy, highest, sum } from "../base/numbers.js";
import { describeLabel } from "../parts/inspector.js";
import { momentView } from "../parts/shapes.js";
import { figures, table } from "../parts/table.js";
import { blank, card, choice, frameLabel, searchBox, stripe, swatch } from "../parts/widgets.js";

/** @typedef {{title: string, nameOf: (detail: Detail, block: number) => string}} Grouping */

/** @type {Record<string, Grouping>} */
const GROUPINGS = {
  line: { title: "Line", nameOf: (detail, block) => describeFrame(detail.siteOf(block)) },
  library: {
    title: "Library line",
    nameOf: (detail, block) => describeFrame(detail.libraryLineOf(block)),
  },
  category: {
    title: "Category",
    nameOf: (detail, block) => capitalised(detail.categoryOf(block).name),
  },
  phase: {
    title: "Phase",
    nameOf: (detail, block) =>
      detail.kindOf(block).named_phase ||
      capitalised(detail.head.phases[detail.kindOf(block).phase].name),
  },
  module: {
    title: "Module",
    nameOf: (detail, block) => detail.kindOf(block).module || "in no module",
  },
  path: {
    title: "Module path",
    nameOf: (detail, block) => detail.kindOf(block).module_path || "in no known module",
  },
  block: {
    title: "Allocation",
    nameOf: (detail, block) =>
      describeLabel(detail.kindOf(block)) || describeFrame(detail.siteOf(block)),
  },
};

/** @param {Detail} detail @param {number} block @param {string} by */
function frameOf(detail, block, by) {
  return by === "library" ? detail.libraryLineOf(block) : detail.siteOf(block);
}

/** The largest first. @param {Detail} detail @param {number[]} blocks @param {string} by */
function rowsOf(detail, blocks, by) {
  const { nameOf } = GROUPINGS[by];
  /** @type {Map<number, string>} */
  const keys = new Map();
  const keyOf = (/** @type {number} */ block) => {
    const key =
      keys.get(detail.kind[block]) ??
      `${nameOf(detail, block)}\n${by === "line" || by === "library" ? frameOf(detail, block, by)?.file : ""}`;
    keys.set(detail.kind[block], key);
    return key;
  };
  const groups =
    by === "block" ? blocks.map((block) => [block]) : [...groupBy(blocks, keyOf).values()];
  const rows = groups.map((group) => {
    const parts = detail.head.categories.map(() => 0);
    for (const block of group) parts[detail.kindOf(block).category] += detail.size[block];
    return {
      count: group.length,
      bytes: sum(parts, (part) => part),
      parts,
      category: detail.head.categories[parts.indexOf(Math.max(...parts))],
      largest: group.reduce((best, block) =>
        detail.size[block] > detail.size[best] ? block : best,
      ),
      born: detail.born[group[0]],
    };
  });
  return rows.sort((a, b) => b.bytes - a.bytes);
}

/** @param {App} app */
export function liveView(app) {
  const options = Object.fromEntries(
    Object.entries(GROUPINGS).map(([key, { title }]) => [key, title]),
  );
  return momentView(app, {
    search: searchBox(app),
    controls: () => [choice(app, "group", "By", options)],
    inputs: () => [app.state.group, app.state.search, app.state.sort],
    render(detail, { time }) {
      const by = Object.hasOwn(GROUPINGS, app.state.group) ? app.state.group : "line";
      const { title, nameOf } = GROUPINGS[by];
      const all = detail.liveAt(time);
      const matches = detail.match(app.state.search);
      const blocks = all.filter((block) => matches[detail.kind[block]]);
      if (all.length === 0) return [blank("Nothing is allocated at this moment")];
      if (blocks.length === 0)
        return [
          blank(
            "No match",
            `None of the ${counted(all.length, "live block")} has all those words in its stack or names.`,
          ),
        ];
      const rows = rowsOf(detail, blocks, by);
      const total = sum(all, (block) => detail.size[block]);
      const most = highest(rows, ({ bytes }) => bytes);
      const { has_times, has_history, starts_late, full_detail_ns, categories } = detail.head;
      const age = (/** @type {number} */ born) =>
        `${starts_late && born <= full_detail_ns ? "over " : ""}${duration(time - born)}`;
      const showsSite = (/** @type {number} */ block) =>
        by === "line" || by === "library" || (by === "block" && !detail.kindOf(block).label);
      const stripeOf = (/** @type {number} */ bytes, /** @type {number} */ category) =>
        bytes > 0 && stripe(bytes, most, categories[category].ink);
      const heading = `${size(sum(rows, ({ bytes }) => bytes))} in ${counted(blocks.length, "block")}${blocks.length < all.length ? `, of ${size(total)}` : ""}`;
      return [
        card(
          heading,
          table(
            [
              {
                title,
                show: ({ largest }) =>
                  showsSite(largest)
                    ? frameLabel(frameOf(detail, largest, by))
                    : nameOf(detail, largest),
                order: ({ largest }) => nameOf(detail, largest),
                style: "wide",
              },
              by !== "category" && {
                title: by === "block" ? "Category" : "Mostly",
                show: ({ category }) => [swatch(category.key), category.name],
                order: ({ category }) => category.name,
              },
              by !== "block" && figures("Blocks", (row) => row.count, count),
              has_times &&
                has_history && {
                  title: by === "block" ? "Age" : "Oldest",
                  show: ({ born }) => age(born),
                  order: ({ born }) => -born,
                  style: "number",
                },
              figures("Size", (row) => row.bytes),
              { title: "Share", show: ({ bytes }) => share(bytes, total), style: "number" },
              {
                title: "",
                show: ({ parts }) => h("span", "bar long", parts.map(stripeOf)),
                style: "bar",
              },
            ],
            rows,
            { app, onChoose: ({ largest }) => app.select(detail, largest) },
          ),
        ),
      ];
    },
  });
}
