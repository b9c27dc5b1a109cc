// The allocator's segments at the chosen moment: blocks, holes, and what keeps each from release.
import { h } from "../base/dom.js";
import { address, count, counted, describeFrame, size } from "../base/format.js";
import { groupBy, highest, sum } from "../base/numbers.js";
import { drawPieces, followPointer, segmentMap } from "../charts/segment_map.js";
import { Surface } from "../charts/surface.js";
import { layOut } from "../data/layout.js";
import { momentView } from "../parts/shapes.js";
import { figures, table } from "../parts/table.js";
import { blank, card, frameLabel, legend, note, stripe, tiles } from "../parts/widgets.js";

/** One segment across a whole cell, so that small ones can be explored too.
 * @param {App} app @param {Detail} detail @param {Layout} segment @param {number} time */
function segmentBar(app, detail, segment, time) {
  const surface = new Surface(
    "segment-bar",
    `The blocks and holes of ${address(segment.address)}`,
    () => {
      const pen = surface.begin();
      drawPieces(
        pen,
        detail,
        segment,
        time,
        { left: 0, top: 0, width: surface.width, height: surface.height },
        0,
        segment.size,
      );
    },
  );
  followPointer(app, detail, surface, ({ x }) => ({
    segment,
    offset: (x / surface.width) * segment.size,
  }));
  return surface.element;
}

/** @param {App} app @param {Detail} detail @param {Layout[]} segments */
function pinTable(app, detail, segments) {
  const pinned = groupBy(
    segments.filter(({ pin }) => pin >= 0),
    ({ pin }) => `${detail.siteOf(pin)?.file}:${detail.siteOf(pin)?.line}`,
  );
  const pins = [...pinned.values()]
    .map((group) => ({ group, free: sum(group, ({ free }) => free) }))
    .sort((a, b) => b.free - a.free);
  if (pins.length === 0) return note("No segment has both a block and a hole.");
  return table(
    [
      {
        title: "Largest block is from",
        show: ({ group }) => frameLabel(detail.siteOf(group[0].pin)),
        style: "wide",
      },
      figures("Segments", ({ group }) => group.length, count),
      figures("Its blocks", ({ group }) => sum(group, ({ pin }) => detail.size[pin])),
      figures("Free in them", ({ free }) => free),
    ],
    pins.slice(0, 6),
    { onChoose: ({ group }) => app.select(detail, group[0].pin) },
  );
}

/** @param {Layout[]} segments @param {Landmark | undefined} failure */
function arenasOf(segments, failure) {
  return [...groupBy(segments, ({ arena }) => arena)].map(([name, group]) => ({
    name,
    segments: group,
    reserved: sum(group, (each) => each.size),
    free: sum(group, (each) => each.free),
    isAsked: failure?.arena === name,
  }));
}

/** @param {ReturnType<typeof arenasOf>} arenas */
function poolTable(arenas) {
  const most = highest(arenas, ({ reserved }) => reserved);
  const usage = (/** @type {(typeof arenas)[number]} */ { reserved, free }) =>
    h("span", "bar", stripe(reserved - free, most, "live"), stripe(free, most, "free_cache"));
  return table(
    [
      {
        title: "Pool",
        show: ({ name, isAsked }) => [
          name,
          isAsked && arenas.length > 1 && h("span", "faint", " (asked)"),
        ],
        style: "wide",
      },
      figures("Reserved", ({ reserved }) => reserved),
      figures("Free", ({ free }) => free),
      figures("Largest hole", ({ segments }) => highest(segments, (each) => each.largestHole)),
      { title: "", show: usage, style: "bar" },
    ],
    arenas,
  );
}

/** @param {App} app */
export function segmentsView(app) {
  /** @type {ReturnType<typeof segmentMap> | undefined} */
  let map;
  return momentView(app, {
    inputs: () => [app.state.sort],
    afterUpdate: () => map?.update(),
    render(detail, { time, landmark }) {
      const segments = layOut(detail, time);
      map = undefined;
      if (segments.length === 0) {
        const isRecorded = (app.whole.value ?? detail).segments.length > 0;
        return [
          isRecorded
            ? blank("No segments", "The allocator held nothing at this moment.")
            : blank("Not measured", "No allocator's segments were recorded on this device."),
        ];
      }
      const failure = landmark?.name === "peak" ? undefined : landmark;
      const request = failure?.requested_bytes ?? 0;
      const arenas = arenasOf(segments, failure);
      const reserved = sum(segments, (each) => each.size);
      const free = sum(segments, (each) => each.free);
      const hole = highest(segments, (each) => each.largestHole);
      const blocks = detail.blocksAt(time);
      const waiting = sum(blocks, (block) =>
        detail.released[block] <= time ? detail.size[block] : 0,
      );
      const used = new Set(blocks.map((block) => detail.categoryOf(block)));
      const key = detail.head.categories.filter((each) => used.has(each));
      map = segmentMap(app, detail, time, arenas, request, hole);
      return [
        tiles([
          failure !== undefined && [
            "Failed request",
            size(failure.requested_bytes),
            typeof failure.device_free_bytes === "number"
              ? `the device had ${size(failure.device_free_bytes)} free`
              : "",
          ],
          ["Largest hole", size(hole)],
          [
            "Free in segments",
            size(free),
            `${size(sum(segments, (each) => (each.pin >= 0 ? each.free : 0)))} pinned by blocks`,
          ],
          [
            "Allocated",
            size(reserved - free - waiting),
            waiting ? `and ${size(waiting)} awaiting a stream` : counted(blocks.length, "block"),
          ],
          ["Reserved", size(reserved), counted(segments.length, "segment")],
        ]),
        card(
          "All segments, to scale",
          legend([
            ...key,
            ...(waiting ? [detail.head.waiting] : []),
            { name: "hole", ink: "free_cache" },
          ]),
          map.element,
        ),
        h(
          "div",
          "columns",
          card("What pins the free memory", pinTable(app, detail, segments)),
          card("Pools and streams", poolTable(arenas)),
        ),
        card(
          "Each segment, across its own width",
          table(
            [
              {
                title: "Address",
                show: (each) => [
                  h("span", "place", address(each.address)),
                  each.expandable && h("span", "faint", " expandable"),
                ],
                order: (each) => address(each.address).padStart(18),
              },
              figures("Size", (each) => each.size),
              figures("Free", (each) => each.free),
              figures("Largest hole", (each) => each.largestHole),
              {
                title: "Blocks and holes",
                show: (each) => segmentBar(app, detail, each, time),
                style: "wide",
              },
              {
                title: "Pinned by",
                show: ({ pin, free }) =>
                  pin >= 0
                    ? frameLabel(detail.siteOf(pin))
                    : h("span", "faint", free ? "nothing: it is empty" : "it is full"),
                order: ({ pin }) => (pin >= 0 ? describeFrame(detail.siteOf(pin)) : "~"),
              },
            ],
            segments.toSorted((a, b) => b.free - a.free),
            {
              app,
              onChoose: ({ pin, pieces }) =>
                Math.max(pin, pieces[0].block) >= 0 &&
                app.select(detail, pin >= 0 ? pin : pieces[0].block),
            },
          ),
        ),
      ];
    },
  });
}
