/** @param {number} value @param {number} lowest @param {number} highest */
export function clamp(value, lowest, highest) {
  return Math.max(lowest, Math.min(highest, value));
}

/** How many of the ascending values are at most `limit`.
 * @param {ArrayLike<number>} values @param {number} limit */
export function countUpTo(values, limit) {
  let low = 0;
  let high = values.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (values[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Turns differences into running totals, in place. @param {Float64Array} values */
export function accumulate(values) {
  for (let i = 1; i < values.length; ++i) values[i] += values[i - 1];
  return values;
}

/** The same for differences that have their sign in the lowest bit. @param {Float64Array} values */
export function accumulateSigned(values) {
  let total = 0;
  for (let i = 0; i < values.length; ++i) {
    const half = Math.floor(values[i] / 2);
    total += values[i] === 2 * half ? half : -half - 1;
    values[i] = total;
  }
  return values;
}

/** @template Item @param {Iterable<Item>} items @param {(item: Item) => number} measure */
export function sum(items, measure) {
  let total = 0;
  for (const item of items) total += measure(item);
  return total;
}

/** At least 0. @template Item @param {Iterable<Item>} items @param {(item: Item) => number} measure */
export function highest(items, measure) {
  let most = 0;
  for (const item of items) most = Math.max(most, measure(item));
  return most;
}

/**
 * @template Item
 * @param {Iterable<Item>} items
 * @param {(item: Item) => string} keyOf
 */
export function groupBy(items, keyOf) {
  /** @type {Map<string, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
