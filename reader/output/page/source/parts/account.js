// The table that adds up to what a device reports.
import { h } from "../base/dom.js";
import { share, size } from "../base/format.js";
import { sum } from "../base/numbers.js";
import { note, stripe, swatch } from "./widgets.js";

/** @param {Account} account @param {AccountLine[]} lines */
export function accountTable(account, lines) {
  const total = account.total_bytes ?? sum(lines, ({ bytes }) => bytes ?? 0);
  const row = (/** @type {AccountLine} */ { name, remark, ink, bytes, sampled }) =>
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
    stripe(bytes ?? 0, total, ink, `${name}: ${size(bytes)}`),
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
