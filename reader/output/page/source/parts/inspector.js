// The panel about the selected block.
import { changeDetector, fill, h } from "../base/dom.js";
import { address, capitalised, count, describeFrame, duration, size } from "../base/format.js";
import { toSeconds } from "../base/link.js";
import { stackList } from "./frames.js";
import { describeTime } from "./moment.js";
import { button, figureRow, swatch } from "./widgets.js";

/** @param {Kind} kind */
export function describeLabel({ label }) {
  return [label?.name, label?.shape, label?.dtype].filter(Boolean).join(" ");
}

/** For a tooltip. @param {Detail} detail @param {number} block */
export function blockSummary(detail, block) {
  const { key, name } = detail.categoryOf(block);
  const label = describeLabel(detail.kindOf(block));
  return [
    figureRow(key, capitalised(name), size(detail.size[block])),
    label && h("div", {}, label),
    h("div", "faint", describeFrame(detail.siteOf(block))),
  ];
}

/** @param {Detail} whole @param {Detail} detail @param {number} block @returns {[string, string | false | null | undefined][]} */
function factsOf(whole, detail, block) {
  const kind = detail.kindOf(block);
  const [born, released, ended] = [detail.born[block], detail.released[block], detail.ended[block]];
  const isOld = whole.head.starts_late && born <= whole.head.full_detail_ns;
  const lasts =
    detail.head.to_ns < whole.head.last_ns
      ? `not by ${describeTime(whole, detail.head.to_ns)}`
      : "never, in this recording";
  const slack = detail.slack[block] - 1;
  return [
    ["Tensor", kind.label?.name],
    ["Shape", kind.label?.shape],
    ["Type", kind.label?.dtype],
    ["Module", kind.module],
    ["Operator", kind.operator],
    ["Bytes", count(detail.size[block])],
    ["Asked for", slack > 0 && count(detail.size[block] - slack)],
    ["Allocated", isOld ? "before the trace began" : describeTime(whole, born)],
    ["Freed", released < Infinity ? describeTime(whole, released) : lasts],
    ["Lived", !isOld && released < Infinity && whole.head.has_times && duration(released - born)],
    [
      "Reusable",
      released < ended &&
        (ended < Infinity
          ? `${duration(ended - released)} later, after another stream`
          : "not yet: it awaits another stream"),
    ],
    ["Phase", !isOld && whole.phases.time.length > 0 && detail.head.phases[kind.phase].name],
    ["Your phase", kind.named_phase],
    ["Address", detail.address[block] !== 0 && address(detail.address[block])],
    ["Stream", kind.stream],
    ["Pool", kind.pool],
  ];
}

/** @param {App} app @returns {View} */
export function inspector(app) {
  const element = h("aside", {
    class: "inspector",
    "aria-label": "Selected allocation",
    hidden: true,
  });
  const changed = changeDetector();

  /** @param {Detail} whole @param {Detail} detail @param {number} block */
  function show(whole, detail, block) {
    const { key, name } = detail.categoryOf(block);
    const born = Math.max(whole.firstNs, detail.born[block]);
    const end = Math.min(detail.ended[block], detail.head.to_ns);
    const margin = Math.max(8, Math.round((end - born) / 4));
    const zoom = () => {
      app.setWindow(
        whole,
        Math.max(whole.firstNs, born - margin),
        Math.min(whole.head.last_ns, end + margin),
      );
      app.set({ view: "allocations" });
    };
    const facts = factsOf(whole, detail, block).flatMap(([title, text]) =>
      text ? [h("dt", {}, title), h("dd", {}, text)] : [],
    );
    fill(
      element,
      h(
        "header",
        {},
        h(
          "div",
          {},
          h("h2", {}, size(detail.size[block])),
          h("p", {}, swatch(key), capitalised(name)),
        ),
        button("✕", () => app.set({ block: "" }), { "aria-label": "Close", class: "quiet" }),
      ),
      h("dl", "facts", facts),
      whole.head.has_history &&
        h(
          "div",
          "actions",
          button("Show its life", zoom),
          button("Go to its allocation", () => app.set({ at: toSeconds(born) })),
        ),
      h("h3", {}, "Stack, innermost first"),
      stackList(detail.framesOf(detail.kindOf(block)), detail.siteOf(block)),
    );
  }

  return {
    element,
    update() {
      const whole = app.whole.value;
      const detail = app.details().find((each) => app.selectedIn(each) >= 0);
      if (!app.state.block || !whole) element.hidden = true;
      if (!whole || !detail) return;
      element.hidden = false;
      if (changed(detail, app.state.block)) show(whole, detail, app.selectedIn(detail));
    },
  };
}
