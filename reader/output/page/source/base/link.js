// The state of the view, which the address's fragment mirrors.

const DEFAULTS = {
  view: "verdict",
  process: "",
  device: "",
  /** "peak", "oom:N", "end" or seconds, as in --at. */
  at: "",
  /** The zoom, in seconds. */
  from: "",
  to: "",
  axis: "",
  stack: "category",
  layout: "",
  /** The vertical zoom of the allocations, as shares of the whole. */
  low: "",
  high: "",
  /** The selected block, by the second at which it was allocated. */
  block: "",
  search: "",
  group: "line",
  sort: "",
  frames: "own",
  root: "",
  heat: "bytes",
};

/** @typedef {typeof DEFAULTS} ViewState */

const KEYS = /** @type {(keyof ViewState)[]} */ (Object.keys(DEFAULTS));

/** @returns {ViewState} */
export function readLink() {
  const given = new URLSearchParams(location.hash.slice(1));
  const state = { ...DEFAULTS };
  for (const key of KEYS) state[key] = given.get(key) ?? state[key];
  return state;
}

/** @param {ViewState} state */
export function linkTo(state) {
  const changed = KEYS.filter((key) => state[key] !== DEFAULTS[key]);
  const fragment = new URLSearchParams(changed.map((key) => [key, state[key]]));
  return `${location.href.split("#")[0]}#${String(fragment).replaceAll("%3A", ":")}`;
}

/** False in a frame that was given the page as text, which has no address to share. */
export function hasAddress() {
  return !["about:", "data:", "blob:"].includes(location.protocol);
}

/** @param {ViewState} state @param {boolean} isNewEntry Whether Back returns to the one before. */
export function writeLink(state, isNewEntry) {
  if (!hasAddress()) return;
  try {
    if (isNewEntry) history.pushState(null, "", linkTo(state));
    else history.replaceState(null, "", linkTo(state));
  } catch {
    // A sandboxed frame has no history.
  }
}

/** @param {number} ns */
export function toSeconds(ns) {
  return (Math.round(ns) / 1e9).toFixed(9).replace(/\.?0+$/, "");
}

/** NaN for anything but a number. @param {string} seconds */
export function toNs(seconds) {
  return seconds.trim() === "" ? Number.NaN : Math.round(Number(seconds) * 1e9);
}
