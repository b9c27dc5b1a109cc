// Gets the page's data, from the page itself or from `serve`. See ../../parcel.h for the format.

/**
 * @template Head
 * @typedef {{head: Head, columns: Record<string, Float64Array>}} Parcel
 */

const token = new URLSearchParams(location.search).get("token") ?? "";
const embedded = new Map(
  [...document.querySelectorAll("script[data-name]")].map((e) => [e.getAttribute("data-name"), e]),
);

export const isServed = embedded.size === 0;

/** The answer is that there is none, for the reason given. */
export class Unavailable extends Error {}

/** Spells out what would be invisible, or would reorder the text around it. @param {string} json */
function showControls(json) {
  return json.replace(/\\(?:u([0-9a-f]{4})|(n)|.)/g, (whole, code, newline) => {
    if (newline) return "\\\\x0a";
    if (!code) return whole;
    return code.startsWith("00") ? `\\\\x${code.slice(2)}` : `\\\\u${code}`;
  });
}

/** @param {Uint8Array} bytes @returns {Parcel<any>} */
function unpack(bytes) {
  let at = 0;
  const readColumn = (/** @type {number} */ length) => {
    const values = new Float64Array(length);
    let next = at;
    for (let i = 0; i < length; ++i) {
      let byte = bytes[next++];
      let value = byte & 127;
      for (let scale = 128; byte > 127; scale *= 128) {
        byte = bytes[next++];
        value += (byte & 127) * scale;
      }
      values[i] = value;
    }
    at = next;
    return values;
  };
  const readText = () => {
    const [length] = readColumn(1);
    at += length;
    return new TextDecoder().decode(bytes.subarray(at - length, at));
  };
  const head = JSON.parse(showControls(readText()));
  if (head.unavailable) throw new Unavailable(head.unavailable);
  /** @type {Record<string, Float64Array>} */
  const columns = {};
  while (at < bytes.length) columns[readText()] = readColumn(readColumn(1)[0]);
  return { head, columns };
}

/** @param {string} text */
function fromBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; ++i) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

/** @param {string} name @param {AbortSignal} [signal] */
async function download(name, signal) {
  const address = `data/${name}${name.includes("?") ? "&" : "?"}token=${encodeURIComponent(token)}`;
  const response = await fetch(address, { signal });
  if (!response.ok) throw new Error(await response.text());
  return new Uint8Array(await response.arrayBuffer());
}

/**
 * @param {string} name Such as "job" or "steps?process=3".
 * @param {AbortSignal} [signal]
 */
export async function load(name, signal) {
  const element = embedded.get(name);
  if (!isServed && !element) throw new Unavailable("This page does not hold that.");
  const packed = element ? fromBase64(element.textContent ?? "") : await download(name, signal);
  const plain = new Response(packed).body?.pipeThrough(new DecompressionStream("deflate"));
  return unpack(new Uint8Array(await new Response(plain).arrayBuffer()));
}
