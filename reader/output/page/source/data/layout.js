// Lays the blocks of a moment out in their segments, as the `segments` verb does.
import { highest, sum } from "../base/numbers.js";

/**
 * @typedef {{offset: number, size: number, block: number}} Piece A hole's block is -1.
 * @typedef {Detail["segments"][number] & {pieces: Piece[], free: number, largestHole: number, pin: number}} Layout
 * The pin is the largest block of a segment that also has a hole, and otherwise -1.
 */

/** By address. @param {Detail} detail @param {number} time @returns {Layout[]} */
export function layOut(detail, time) {
  const { address, size } = detail;
  const blocks = detail.blocksAt(time).sort((a, b) => address[a] - address[b]);
  const segments = detail.segments.filter((each) => each.born <= time && time < each.ended);
  let next = 0;
  return segments
    .sort((a, b) => a.address - b.address)
    .map((segment) => {
      /** @type {Piece[]} */
      const pieces = [];
      let filled = 0;
      let pin = -1;
      const leaveHoleUpTo = (/** @type {number} */ offset) => {
        if (offset > filled) pieces.push({ offset: filled, size: offset - filled, block: -1 });
      };
      for (
        ;
        next < blocks.length && address[blocks[next]] < segment.address + segment.size;
        ++next
      ) {
        const block = blocks[next];
        const offset = address[block] - segment.address;
        if (offset < filled || offset + size[block] > segment.size) continue;
        leaveHoleUpTo(offset);
        pieces.push({ offset, size: size[block], block });
        filled = offset + size[block];
        if (pin < 0 || size[block] > size[pin]) pin = block;
      }
      leaveHoleUpTo(segment.size);
      const holes = pieces.filter((piece) => piece.block < 0);
      const free = sum(holes, (hole) => hole.size);
      const largestHole = highest(holes, (hole) => hole.size);
      return { ...segment, pieces, free, largestHole, pin: free > 0 ? pin : -1 };
    });
}
