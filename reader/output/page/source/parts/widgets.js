// Small pieces that many views use.
import { fill, h, percent } from "../base/dom.js";
import { describeFrame, place } from "../base/format.js";

/** @param {string} ink */
export function swatch(ink) {
  return h("i", { class: "swatch", "--ink": `var(--${ink})` });
}

/** @param {Inked[]} entries */
export function legend(entries) {
  return h(
    "div",
    "legend",
    entries.map(({ name, ink }) => h("span", {}, swatch(ink), name)),
  );
}

/** @param {string | null} ink @param {string} name @param {string} figure */
export function figureRow(ink, name, figure) {
  return h("div", "figure-row", ink && swatch(ink), h("span", {}, name), h("b", {}, figure));
}

/** @param {Child} title @param {(Child | Child[])[]} content */
export function card(title, ...content) {
  return h("section", "card", title && h("h2", {}, title), ...content);
}

/** @param {Child[]} content */
export function note(...content) {
  return h("p", "note", content);
}

/** In place of a view that has nothing to show. @param {string} title @param {Child[]} lines */
export function blank(title, ...lines) {
  return h(
    "div",
    "blank",
    h("h2", {}, title),
    lines.filter(Boolean).map((line) => h("p", {}, line)),
  );
}

/** @param {{problem: string}} slot */
export function awaiting({ problem }) {
  return problem
    ? blank("Not available", problem)
    : h("div", { class: "blank", "aria-busy": "true" }, h("p", {}, "Reading the recording…"));
}

/** @param {([string, string, string?] | false)[]} figures Each a name, a value and a remark. */
export function tiles(figures) {
  const shown = figures.filter((figure) => figure !== false);
  return h(
    "dl",
    "tiles",
    shown.map(([name, value, remark]) =>
      h(
        "div",
        {},
        h("dt", {}, name),
        h("dd", value === "not measured" ? "unmeasured" : "", value),
        remark && h("dd", "remark", remark),
      ),
    ),
  );
}

/** A stretch of a bar. @param {number} part @param {number} whole @param {string} ink */
export function stripe(part, whole, ink, title = "") {
  return h("i", {
    "style.width": percent(part, whole),
    "--ink": `var(--${ink})`,
    title: title || null,
  });
}

/** @param {number} part @param {number} whole @param {string} ink */
export function bar(part, whole, ink = "accent") {
  return h("span", "bar", stripe(part, whole, ink));
}

/** @param {string} text @param {string} tone */
export function badge(text, tone) {
  return h("span", `badge ${tone}`, text);
}

/** @param {string} text @param {() => void} action @param {import("../base/dom.js").Attributes} [more] */
export function button(text, action, more = {}) {
  return h("button", { type: "button", "data-key": text, click: action, ...more }, text);
}

/** @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // The clipboard is closed to sandboxed frames and to plain HTTP, but a selection is not.
    const field = document.body.appendChild(h("textarea", "offscreen", text));
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    return copied;
  }
}

/** @param {string} label @param {() => string} text */
export function copyButton(label, text) {
  const element = button(label, async () => {
    element.textContent = (await copy(text())) ? "Copied" : "Cannot copy";
    setTimeout(() => fill(element, label), 1500);
  });
  return element;
}

/** @param {string} line */
export function command(line) {
  return h(
    "div",
    "command",
    h("code", {}, line),
    copyButton("Copy", () => line),
  );
}

/**
 * Buttons of which one is on, bound to a part of the view's state.
 * @param {App} app @param {keyof App["state"]} key @param {string} title
 * @param {Record<string, string>} options Their labels by value.
 */
export function choice(app, key, title, options, chosen = app.state[key]) {
  const values = Object.keys(options);
  const on = values.includes(chosen) ? chosen : values[0];
  const buttons = values.map((value) =>
    button(options[value], () => app.set({ [key]: value }), {
      "aria-pressed": String(value === on),
      "data-key": `${key}-${value}`,
    }),
  );
  return h(
    "div",
    { class: "choice", role: "group", "aria-label": title },
    h("span", {}, title),
    h("div", {}, buttons),
  );
}

/** @param {App} app @returns {View} */
export function searchBox(app) {
  const element = h("input", {
    type: "search",
    placeholder: "Search files, functions, tensors…",
    "aria-label": "Search",
    spellcheck: "false",
    input: () => app.set({ search: element.value }),
  });
  return {
    element,
    update() {
      if (element.value !== app.state.search) element.value = app.state.search;
    },
  };
}

/** @param {Frame | null | undefined} frame */
export function frameLabel(frame) {
  if (!frame || frame.role === "autograd_node")
    return h("span", frame ? "place" : "faint", describeFrame(frame));
  return h(
    "span",
    { title: frame.file },
    h("span", "place", place(frame)),
    frame.function && h("span", "faint", ` in ${frame.function}`),
  );
}

/** A frame with its line of source, if that was at hand. @param {App} app @param {Frame | null | undefined} frame */
export function siteBlock(app, frame) {
  const source = frame && (frame.source ?? app.job.sources[`${frame.file}:${frame.line}`]);
  return h(
    "div",
    "site",
    frameLabel(frame),
    source && h("code", {}, source.text),
    source?.changed && note("The file has changed since the run."),
  );
}
