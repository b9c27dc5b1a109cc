// Builds elements. Strings only ever become text, so users' names need no escaping.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Attributes */

/**
 * An attribute whose value is a function listens to that event. One that begins with "--" or
 * "style." sets a style.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} [attributes] A string is the class.
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes || null } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (value === null || value === undefined || value === false) continue;
    if (typeof value === "function") element.addEventListener(name, value);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else if (name.startsWith("style.")) element.style.setProperty(name.slice(6), String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return fill(element, ...children);
}

/**
 * Replaces its children. If one of them had the focus, so has its successor with that data-key.
 * @template {HTMLElement} Parent
 * @param {Parent} parent
 * @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const key = focused?.getAttribute("data-key");
  parent.replaceChildren(.../** @type {(Node | string)[]} */ (children.flat().filter(Boolean)));
  const successor = key ? parent.querySelector(`[data-key="${CSS.escape(key)}"]`) : null;
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
  return parent;
}

/** Returns a function that says whether its arguments differ from those of its last call. */
export function changeDetector() {
  /** @type {unknown[] | undefined} */
  let before;
  return (/** @type {unknown[]} */ ...now) => {
    const changed = !before || now.some((value, i) => !Object.is(value, before?.[i]));
    before = now;
    return changed;
  };
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  return `${whole > 0 ? (100 * part) / whole : 0}%`;
}
