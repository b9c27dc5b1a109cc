// Draws blocks as rectangles, pixel by pixel: a call to the canvas for each would take seconds.
import { address, roundSize } from "../base/format.js";
import { clamp, countUpTo } from "../base/numbers.js";
import { colour, pixel } from "../base/theme.js";

/**
 * @typedef {object} Heights Where things lie, from 0 at the bottom to 1.
 * @property {Float64Array} low By block.
 * @property {Float64Array} high
 * @property {{low: number, high: number, born: number, ended: number}[]} segments
 * @property {(from: number, to: number, room: number) => Tick[]} ticks
 */

/** Addresses, without the ranges that were never used. @param {Detail} detail @returns {Heights} */
export function byAddress(detail) {
  /** @type {Map<number, number>} */
  const ends = new Map();
  const note = (/** @type {number} */ start, /** @type {number} */ size) => {
    if ((ends.get(start) ?? 0) < start + size) ends.set(start, start + size);
  };
  for (const segment of detail.segments) note(segment.address, segment.size);
  if (ends.size === 0)
    for (let i = 0; i < detail.count; ++i) note(detail.address[i], detail.size[i]);
  /** @type {number[]} */
  const starts = [];
  /** @type {number[]} */
  const offsets = [];
  let [total, end] = [0, -1];
  for (const start of Float64Array.from(ends.keys()).sort()) {
    if (start > end) {
      starts.push(start);
      offsets.push(total);
      end = start;
    }
    const further = Math.max(end, ends.get(start) ?? 0);
    total += further - end;
    end = further;
  }
  const heightOf = (/** @type {number} */ at) => {
    const run = Math.max(0, countUpTo(starts, at) - 1);
    return (offsets[run] + at - starts[run]) / total;
  };
  const low = detail.address.map(heightOf);
  return {
    low,
    high: low.map((value, i) => value + detail.size[i] / total),
    segments: detail.segments.map((each) => ({
      ...each,
      low: heightOf(each.address),
      high: heightOf(each.address) + each.size / total,
    })),
    ticks(from, to, room) {
      const stride = 2 ** Math.max(0, Math.ceil(Math.log2(((to - from) * total) / room)));
      const ticks = [];
      for (let at = Math.ceil((from * total) / stride) * stride; at <= to * total; at += stride) {
        const run = countUpTo(offsets, at) - 1;
        // Close up, sizes would all read the same, and the address's end says more.
        const label =
          stride * 512 >= at
            ? roundSize(at)
            : `…${address(starts[run] + at - offsets[run]).slice(-7)}`;
        ticks.push({ at: at / total, label });
      }
      return ticks;
    },
  };
}

/** Each block is a line at the logarithm of its size. @param {Detail} detail @returns {Heights} */
export function bySize(detail) {
  const logs = detail.size.map((bytes) => Math.log2(Math.max(1, bytes)));
  const least = Math.floor(logs.reduce((a, b) => Math.min(a, b), 20)) - 1;
  const span = Math.ceil(logs.reduce((a, b) => Math.max(a, b), least)) + 1 - least;
  const low = logs.map((log) => (log - least) / span);
  return {
    low,
    high: low,
    segments: [],
    ticks(from, to, room) {
      const stride = Math.ceil(((to - from) * span) / room);
      const powers = Array.from({ length: span }, (_, i) => least + 1 + i).filter(
        (power) => power % stride === 0,
      );
      return powers
        .map((power) => ({ at: (power - least) / span, label: roundSize(2 ** power) }))
        .filter(({ at }) => at >= from && at <= to);
    },
  };
}

export class Raster {
  image = new ImageData(1, 1);
  /** For each pixel, one more than the index of the block that it shows. */
  picks = new Uint32Array(1);

  /** @param {number} width @param {number} height */
  resize(width, height) {
    if (width === this.image.width && height === this.image.height) return;
    this.image = new ImageData(width, height);
    this.picks = new Uint32Array(width * height);
  }

  /**
   * @param {Detail} detail
   * @param {Heights} heights
   * @param {Float64Array} edges The times between the columns of pixels.
   * @param {[number, number]} range Of the heights.
   * @param {boolean[]} matches By kind. The others are drawn faintly, and beneath.
   */
  draw(detail, heights, edges, [bottom, top], matches) {
    const { width, height } = this.image;
    const pixels = new Uint32Array(this.image.data.buffer);
    const { picks } = this;
    const { born, ended, kind, head } = detail;
    const surface = colour("surface");
    const scale = height / (top - bottom);
    const [fromNs, toNs] = [edges[0], edges[width] - 1];
    const columnOf = (/** @type {number} */ time) => clamp(countUpTo(edges, time - 1), 0, width);
    pixels.fill(pixel(surface));
    picks.fill(0);

    const cache = pixel(colour("free_cache"), surface, 0.45);
    for (const segment of heights.segments) {
      const [left, right] = [columnOf(segment.born), columnOf(segment.ended)];
      const last = Math.min(height, Math.ceil((top - segment.low) * scale));
      const first = Math.floor((top - segment.high) * scale);
      for (let y = Math.max(0, first + (last - first > 5 ? 1 : 0)); y < last && left < right; ++y) {
        pixels.fill(cache, y * width + left, y * width + right);
      }
    }

    const inks = head.categories.map(({ key }) => colour(key));
    const thickness = heights.low === heights.high ? Math.round(3 * devicePixelRatio) : 1;
    const end = countUpTo(born, toNs);
    const isSearch = !matches.every(Boolean);
    for (const wanted of isSearch ? [false, true] : [true]) {
      // Neighbours of one category are told apart by a slight difference in shade.
      const shades = inks.flatMap((ink) =>
        (wanted ? [0, 0.2] : [0.86, 0.89]).map((share) => pixel(ink, surface, share)),
      );
      const shadeOfKind = Int16Array.from(head.kinds, (each, i) =>
        matches[i] === wanted ? 2 * each.category : -1,
      );
      let left = 0;
      for (let block = 0; block < end; ++block) {
        const shade = shadeOfKind[kind[block]];
        if (ended[block] <= fromNs || shade < 0) continue;
        const lowest = (top - heights.low[block]) * scale;
        const highest = (top - heights.high[block]) * scale;
        if (lowest < 0 || highest > height) continue;
        while (left + 1 < width && edges[left] < born[block] && edges[left + 1] <= born[block])
          ++left;
        const right =
          left + 1 >= width || ended[block] <= edges[left + 1]
            ? left + 1
            : Math.max(left + 1, columnOf(ended[block]));
        let first = clamp(Math.round(highest) - (thickness >> 1), 0, height - 1);
        const last = clamp(Math.round(lowest), first + thickness, Infinity);
        const isLarge = last - first > 4 && right - left > 4 && thickness === 1;
        if (isLarge && highest >= 0) ++first;
        const stop = isLarge && ended[block] <= toNs ? right - 1 : right;
        const ink = shades[shade + (block & 1)];
        // One thinner than a pixel would look far larger than it is, so it hides no other.
        const yields = !isSearch && thickness === 1 && Math.round(lowest) === Math.round(highest);
        for (let row = first * width; row < Math.min(last, height) * width; row += width) {
          if (!yields && stop - left > 16) {
            pixels.fill(ink, row + left, row + stop);
            picks.fill(block + 1, row + left, row + stop);
            continue;
          }
          for (let at = row + left; at < row + stop; ++at) {
            if (yields && picks[at] !== 0) continue;
            pixels[at] = ink;
            picks[at] = block + 1;
          }
        }
      }
    }
  }

  /** The block at a pixel or next to it, or -1. @param {number} x @param {number} y */
  pick(x, y) {
    const { width, height } = this.image;
    const reach = Math.round(3 * devicePixelRatio);
    let [block, nearest] = [-1, Infinity];
    for (let row = Math.max(0, y - reach); row <= Math.min(height - 1, y + reach); ++row) {
      for (
        let column = Math.max(0, x - reach);
        column <= Math.min(width - 1, x + reach);
        ++column
      ) {
        const distance = Math.hypot(column - x, row - y);
        if (this.picks[row * width + column] === 0 || distance >= nearest) continue;
        [block, nearest] = [this.picks[row * width + column] - 1, distance];
      }
    }
    return block;
  }
}
