// The table that adds up to what a device reports.
import { h, percent } from "../base/dom.js";
import { share, size, titled } from "../base/format.js";
import { sum } from "../base/numbers.js";
import { note, swatch } from "./widgets.js";

/** @typedef {{name: string, remark?: string, ink: string, bytes: Known, sampled: boolean}} Line */

const LIBRARY_SHADES = 4;

/** @type {Record<string, string>} */
const NAMES = {
  parameter: "Parameters",
  communication_buffer: "Communication buffers",
  workspace: "Workspaces",
  gradient: "Gradients",
  input: "Inputs",
  activation: "Activations",
  temporary: "Temporaries",
  unknown: "Other tensors",
  live: "Live tensors",
  waiting: "Freed, awaiting a stream",
  pool_cache: "Free in the driver's pools",
  unsplit: "The rest, not split up",
};

/** What the row of the context covers grows with each layer that was not recorded.
 * @param {Account} account @param {Basis | undefined} basis */
function contextName(account, basis) {
  if (basis === "samples") return "This process";
  const hasCache =
    basis === "driver" ||
    account.rows.some((row) => row.kind === "free_cache" && row.bytes !== null);
  const rest = account.asleep_bytes === null ? "libraries and context" : "context and code";
  return titled(hasCache ? rest : `cache, ${rest}`);
}

/** @param {Account} account @param {Basis | undefined} basis @returns {Line[]} */
function linesOf(account, basis) {
  let libraries = 0;
  return account.rows.flatMap((row) => {
    const { kind, bytes, sampled } = row;
    if (row.categories) {
      return Object.entries(row.categories).map(([key, part]) => ({
        name: NAMES[key] ?? titled(key),
        ink: key,
        bytes: part,
        sampled,
      }));
    }
    /** @type {Line} */
    const line = { name: NAMES[kind] ?? titled(kind), ink: kind, bytes, sampled };
    if (kind === "context") line.name = contextName(account, basis);
    if (kind === "free_cache" && row.pool) line.name = "Free cache of a private pool";
    if (row.largest_hole_bytes) line.remark = `largest piece ${size(row.largest_hole_bytes)}`;
    if (kind === "library") {
      line.name = row.name === "unknown" ? "From the driver" : (row.name ?? "");
      line.ink = `library-${libraries++ % LIBRARY_SHADES}`;
      if (!row.inside_measured) line.remark = "a pool, inside not measured";
    }
    return [line];
  });
}

/** @param {Account} account @param {Basis | undefined} basis */
export function accountTable(account, basis) {
  const lines = linesOf(account, basis).filter(({ bytes, ink }) => bytes !== 0 || ink === "free");
  const total = account.total_bytes ?? sum(lines, ({ bytes }) => bytes ?? 0);
  const row = (/** @type {Line} */ { name, remark, ink, bytes, sampled }) =>
    h(
      "tr",
      {},
      h("td", "wide", swatch(ink), name, remark && h("span", "faint", ` ${remark}`)),
      h(
        "td",
        bytes === null ? "number faint" : "number",
        sampled && bytes !== null && "~",
        size(bytes),
      ),
      h("td", "number faint", bytes !== null && share(bytes, total)),
    );
  const parts = lines.map(({ name, ink, bytes }) =>
    h("i", {
      title: `${name}: ${size(bytes)}`,
      "--ink": `var(--${ink})`,
      "style.width": percent(bytes ?? 0, total),
    }),
  );
  return [
    h("div", "stacked-bar", parts),
    h(
      "table",
      "compact",
      h("tbody", {}, lines.map(row)),
      h(
        "tfoot",
        {},
        h(
          "tr",
          {},
          h("td", {}, account.total_bytes === null ? "Measured" : "Total"),
          h("td", "number", size(total)),
          h("td"),
        ),
      ),
    ),
    lines.some(({ sampled, bytes }) => sampled && bytes !== null) &&
      note("~ From the nearest sample of the device."),
    account.not_resident_bytes > 0 &&
      note(`${size(account.not_resident_bytes)} of this is not resident on the device.`),
    Boolean(account.asleep_bytes) &&
      note(`${size(account.asleep_bytes)} more is reserved, but unmapped.`),
    account.not_measured && note(account.not_measured),
  ];
}
