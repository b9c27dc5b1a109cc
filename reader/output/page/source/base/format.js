// Quantities and places, written as the text reports write them.

const UNITS = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const COUNTS = new Intl.NumberFormat("en-US");

/** @param {Known | undefined} bytes */
export function size(bytes) {
  if (bytes === null || bytes === undefined) return "not measured";
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  let value = bytes / 1024;
  let unit = 0;
  for (; value >= 1023.95; ++unit) value /= 1024;
  return `${value.toFixed(value < 99.995 ? 2 : 1)} ${UNITS[unit]}`;
}

/** For an axis: "16 GiB". @param {number} bytes */
export function roundSize(bytes) {
  return bytes === 0 ? "0" : size(bytes).replace(/\.0+ |(\.\d)0 /, "$1 ");
}

/** @param {number} bytes */
export function signedSize(bytes) {
  return bytes === 0 ? "0" : `${bytes < 0 ? "−" : "+"}${size(Math.abs(bytes))}`;
}

/** @param {number} number */
export function count(number) {
  return COUNTS.format(number);
}

/** @param {number} number @param {string} noun */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
}

/** @param {number} part @param {number} whole */
export function share(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {number} number */
function twoDigits(number) {
  return String(Math.floor(number)).padStart(2, "0");
}

/** @param {number} ns */
export function duration(ns) {
  const seconds = ns / 1e9;
  if (ns < 1000) return `${Math.round(ns)} ns`;
  if (ns < 999_500) return `${(ns / 1e3).toPrecision(3)} µs`;
  if (seconds < 0.9995) return `${(ns / 1e6).toPrecision(3)} ms`;
  if (seconds < 60) return `${seconds.toFixed(2)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${twoDigits(seconds % 60)}s`;
  if (seconds < 86400) return `${Math.floor(seconds / 3600)}h ${twoDigits((seconds / 60) % 60)}m`;
  return `${Math.floor(seconds / 86400)}d ${twoDigits((seconds / 3600) % 24)}h`;
}

/** A time since the start, with the digits that tell times `grain` apart: "1:07.250".
 * @param {number} ns @param {number} grain */
export function clock(ns, grain, withMinutes = false) {
  const digits = Math.min(9, Math.max(0, Math.ceil(9 - Math.log10(grain) - 1e-9)));
  const unit = 10 ** (9 - digits);
  const rounded = Math.round(ns / unit) * unit;
  const seconds = Math.floor(rounded / 1e9);
  const rest = digits ? `.${String((rounded % 1e9) / unit).padStart(digits, "0")}` : "";
  if (seconds < 60 && !withMinutes) return `${seconds}${rest} s`;
  const minutes = seconds / 60;
  const head =
    minutes < 60 ? Math.floor(minutes) : `${Math.floor(minutes / 60)}:${twoDigits(minutes % 60)}`;
  return `${head}:${twoDigits(seconds % 60)}${rest}`;
}

/** @param {number} number */
export function address(number) {
  return `0x${number.toString(16)}`;
}

/** @param {string} text */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** "data_loading" becomes "Data loading". @param {string} key */
export function titled(key) {
  return capitalised(key.replaceAll("_", " "));
}

/** "train.py:88", or a file of an installed package by its import path. @param {Frame} frame */
export function place(frame) {
  // A snapshot may be from Windows.
  const file = /^(?:[a-z]:|\\)\\/i.test(frame.file) ? frame.file.replaceAll("\\", "/") : frame.file;
  const installed = /(?:site|dist)-packages\/(?!.*-packages\/)(.*)/.exec(file);
  const name = installed ? installed[1] : file.slice(file.lastIndexOf("/") + 1);
  if (frame.line !== null) return `${name}:${frame.line}`;
  return frame.function === null && frame.address ? `${name}+${address(frame.address)}` : name;
}

/** @param {Frame | null | undefined} frame */
export function describeFrame(frame) {
  if (!frame) return "no stack recorded";
  if (frame.role === "autograd_node") return frame.function ?? "";
  return frame.function ? `${place(frame)} in ${frame.function}` : place(frame);
}
