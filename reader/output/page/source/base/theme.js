// Light or dark, and the style sheet's colours for drawing on canvases.

const STORAGE_KEY = "vramshim-theme";
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
/** @type {Map<string, string>} */
const colours = new Map();
/** @type {string | null} */
let chosen = null;

function apply() {
  document.documentElement.dataset.theme = chosen ?? (prefersDark.matches ? "dark" : "light");
  colours.clear();
}

/** @param {() => void} onChange */
export function startTheme(onChange) {
  try {
    const stored = localStorage.getItem(STORAGE_KEY);
    if (stored === "light" || stored === "dark") chosen = stored;
  } catch {
    // A sandboxed frame has no storage.
  }
  apply();
  prefersDark.addEventListener("change", () => {
    apply();
    onChange();
  });
}

export function theme() {
  return document.documentElement.dataset.theme;
}

export function toggleTheme() {
  chosen = theme() === "dark" ? "light" : "dark";
  apply();
  try {
    localStorage.setItem(STORAGE_KEY, chosen);
  } catch {
    // Then the choice lasts as long as the page.
  }
}

/** The value of --NAME in theme.css, as "#rrggbb". @param {string} name */
export function colour(name) {
  let value = colours.get(name);
  if (value === undefined) {
    value = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
    colours.set(name, value);
  }
  return value;
}

/** As ImageData holds it: `from`, moved this share of the way towards `to`.
 * @param {string} from @param {string} [to] */
export function pixel(from, to = from, share = 0) {
  let packed = 0xff000000;
  for (let channel = 0; channel < 3; ++channel) {
    const [a, b] = [from, to].map((hex) => Number.parseInt(hex.substr(1 + 2 * channel, 2), 16));
    packed |= Math.round(a + (b - a) * share) << (8 * channel);
  }
  return packed >>> 0;
}
