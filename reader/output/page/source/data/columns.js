// Reduces a timeline to one stack of bands for each column of pixels: that of its fullest moment.
import { countUpTo } from "../base/numbers.js";
import { BORN, RELEASED } from "./detail.js";

/**
 * @typedef {object} Columns
 * @property {BandHead[]} heads
 * @property {Float64Array[]} bands
 * @property {Float64Array} peak The most that was in use within the column.
 * @property {Float64Array} floor And the least.
 * @property {Float64Array} time That of the fullest moment, or NaN if only its bucket is known.
 */

/**
 * @param {Detail} detail
 * @param {"category" | "owner"} by
 * @param {Float64Array} edges Column i has the times from edges[i] until before edges[i + 1].
 * @returns {Columns}
 */
export function reduce(detail, by, edges) {
  const make = () => new Float64Array(edges.length - 1);
  const heads = detail.head.bands[by];
  const columns = {
    heads,
    bands: heads.map(make),
    peak: make(),
    floor: make(),
    time: make().fill(Number.NaN),
  };
  readBuckets(detail, detail.buckets[by], edges, columns);
  if (detail.head.basis === "blocks") readEvents(detail, edges, columns);
  return columns;
}

/** The bands at one moment. @param {Detail} detail @param {"category" | "owner"} by @param {number} time */
export function reduceAt(detail, by, time) {
  return reduce(detail, by, Float64Array.of(time, time + 1));
}

/**
 * The tensors are those of the bucket with most, and the rest is that of the bucket with the
 * highest total, so that both edges of the stack are true peaks.
 * @param {Detail} detail @param {Float64Array[]} buckets @param {Float64Array} edges @param {Columns} columns
 */
function readBuckets(detail, buckets, edges, { heads, bands, peak, floor }) {
  const { bucketFrom, bucketPeak, bucketFloor, bucketTotal } = detail;
  const bucketAt = (/** @type {number} */ time) => Math.max(0, countUpTo(bucketFrom, time) - 1);
  const reserved = (/** @type {number} */ bucket) =>
    heads.reduce(
      (total, { part }, band) => total + (part === "outside" ? 0 : buckets[band][bucket]),
      0,
    );
  const cacheBand = heads.findIndex(({ part }) => part === "cache");
  for (let x = 0; x + 1 < edges.length && bucketFrom.length > 0; ++x) {
    let inner = bucketAt(edges[x]);
    let outer = inner;
    floor[x] = bucketFloor[inner];
    for (let bucket = inner + 1, last = bucketAt(edges[x + 1] - 1); bucket <= last; ++bucket) {
      if (bucketPeak[bucket] > bucketPeak[inner]) inner = bucket;
      if (bucketTotal[bucket] > bucketTotal[outer]) outer = bucket;
      floor[x] = Math.min(floor[x], bucketFloor[bucket]);
    }
    const cache =
      cacheBand < 0 ? -1 : buckets[cacheBand][inner] + reserved(outer) - reserved(inner);
    if (cache < 0) outer = inner;
    for (const [band, { part }] of heads.entries()) {
      bands[band][x] = buckets[band][part === "outside" ? outer : inner];
    }
    if (cache >= 0) bands[cacheBand][x] = cache;
    peak[x] = bucketPeak[inner];
  }
}

/** @type {WeakMap<Detail, {times: number[], totals: number[]}>} */
const reservedCurves = new WeakMap();

/** @param {Detail} detail @param {number} from @param {number} to */
function mostReserved(detail, from, to) {
  let curve = reservedCurves.get(detail);
  if (!curve) {
    const changes = detail.segments
      .flatMap(({ born, ended, size }) => [
        [born, size],
        [ended, -size],
      ])
      .filter(([when]) => when < Infinity)
      .sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    curve = { times: changes.map(([when]) => when), totals: [0] };
    for (const [i, [, bytes]] of changes.entries()) curve.totals.push(curve.totals[i] + bytes);
    reservedCurves.set(detail, curve);
  }
  let most = 0;
  for (let i = countUpTo(curve.times, from), last = countUpTo(curve.times, to); i <= last; ++i) {
    most = Math.max(most, curve.totals[i]);
  }
  return most;
}

/**
 * Where every block is at hand, the allocator's bands are summed from them, to the single event.
 * @param {Detail} detail @param {Float64Array} edges @param {Columns} columns
 */
function readEvents(detail, edges, columns) {
  const { eventTime, eventBlock, eventAction, size, kind, released, head } = detail;
  const categoryOfKind = Uint8Array.from(head.kinds, (each) => each.category);
  const waiting = head.categories.length;
  const now = new Float64Array(waiting + 1);
  const fullest = new Float64Array(waiting + 1);
  let allocated = 0;
  let event = 0;
  const apply = () => {
    const block = eventBlock[event];
    const action = eventAction[event];
    const hasWaited = action !== BORN && released[block] < eventTime[event];
    const change = action === BORN ? size[block] : hasWaited ? 0 : -size[block];
    now[categoryOfKind[kind[block]]] += change;
    allocated += change;
    if (action === RELEASED) now[waiting] += size[block];
    else if (hasWaited) now[waiting] -= size[block];
    ++event;
  };
  const categoryOfBand = columns.heads.map(({ key }) =>
    head.categories.findIndex((each) => each.key === key),
  );
  const isSplit = categoryOfBand.some((category) => category >= 0);

  for (let x = 0; x + 1 < edges.length; ++x) {
    const from = edges[x];
    const to = Math.min(Math.max(from, edges[x + 1] - 1), head.last_ns);
    if (!detail.isExact(from, to)) continue;
    while (event < eventTime.length && eventTime[event] <= from) apply();
    let peak = allocated;
    let floor = allocated;
    let time = from;
    fullest.set(now);
    while (event < eventTime.length && eventTime[event] <= to) {
      apply();
      floor = Math.min(floor, allocated);
      if (allocated <= peak) continue;
      peak = allocated;
      time = eventTime[event - 1];
      for (let i = 0; i < now.length; ++i) fullest[i] = now[i];
    }
    // Memory that was unmapped behind the allocator's back takes no room, as only buckets know.
    if (peak > columns.peak[x]) continue;
    columns.peak[x] = peak;
    columns.floor[x] = floor;
    columns.time[x] = time;
    for (const [band, { part }] of columns.heads.entries()) {
      const values = columns.bands[band];
      if (categoryOfBand[band] >= 0) values[x] = fullest[categoryOfBand[band]];
      else if (part === "live") values[x] = isSplit ? 0 : peak;
      else if (part === "waiting") values[x] = fullest[waiting];
      else if (part === "cache")
        values[x] = Math.max(0, mostReserved(detail, from, to) - peak - fullest[waiting]);
    }
  }
}
