// Who holds the memory at the chosen moment, by call stack, from the outermost frame down.
import { h, percent } from "../base/dom.js";
import { counted, describeFrame, place, share, size } from "../base/format.js";
import { groupBy, sum } from "../base/numbers.js";
import { hideTooltip, showTooltip } from "../charts/surface.js";
import { momentView } from "../parts/shapes.js";
import { blank, card, choice, legend, note, searchBox } from "../parts/widgets.js";

const ROW = 24;
const NARROWEST = 0.0015;

class Call {
  bytes = 0;
  blocks = 0;
  matching = 0;
  largest = -1;
  /** By category. @type {number[]} */
  parts = [];
  /** @type {Map<string, Call>} */
  callees = new Map();

  /** @param {Frame | null} frame @param {Call | null} caller @param {string} key */
  constructor(frame, caller, key) {
    this.frame = frame;
    this.caller = caller;
    // A hash of the path, which names it in a link at any moment.
    /** @type {number} */
    this.id = [...key].reduce(
      (hash, letter) => (Math.imul(hash, 31) + letter.charCodeAt(0)) >>> 0,
      caller?.id ?? 0,
    );
  }

  /** @param {Frame | null} frame */
  callee(frame) {
    const key = `${frame?.file} ${describeFrame(frame)}`;
    const callee = this.callees.get(key) ?? new Call(frame, this, key);
    this.callees.set(key, callee);
    return callee;
  }

  /** @param {number} id @returns {Call | undefined} */
  find(id) {
    /** @type {Call[]} */
    const pending = [this];
    for (const call of pending) {
      if (call.id === id) return call;
      for (const callee of call.callees.values()) pending.push(callee);
    }
    return undefined;
  }
}

/** @param {Detail} detail @param {number[]} blocks @param {boolean[]} matches @param {boolean} foldsLibraries */
function growTree(detail, blocks, matches, foldsLibraries) {
  const root = new Call(null, null, "");
  for (const group of groupBy(blocks, (block) => String(detail.kind[block])).values()) {
    const kind = detail.kindOf(group[0]);
    const bytes = sum(group, (block) => detail.size[block]);
    const largest = group.reduce((best, block) =>
      detail.size[block] > detail.size[best] ? block : best,
    );
    const site = detail.siteOf(largest);
    const all = detail.framesOf(kind);
    const frames = all.filter(
      (frame, i) =>
        !foldsLibraries ||
        frame.is_users ||
        frame === site ||
        frame.role === "autograd_node" ||
        (i === 0 && frame.line !== null),
    );
    const path = [root];
    for (const frame of frames.length > 0 ? frames.reverse() : [null])
      path.push(path[path.length - 1].callee(frame));
    for (const call of path) {
      call.bytes += bytes;
      call.blocks += group.length;
      call.matching += matches[detail.kind[largest]] ? bytes : 0;
      call.parts[kind.category] = (call.parts[kind.category] ?? 0) + bytes;
      if (call.largest < 0 || detail.size[largest] > detail.size[call.largest])
        call.largest = largest;
    }
  }
  return root;
}

/** @param {Call} call */
function titleOf({ frame, caller }) {
  if (!caller) return "All live memory";
  return frame?.function && frame.role !== "autograd_node"
    ? `${frame.function} ${place(frame)}`
    : describeFrame(frame);
}

/** @param {App} app @param {Detail} detail @param {Call} root */
function drawFlames(app, detail, root) {
  const focus = (app.state.root && root.find(Number(app.state.root))) || root;
  const graph = h("div", { class: "flames", pointerleave: hideTooltip });
  let deepest = 0;

  /** @param {Call} call @param {number} depth @param {number} start @param {number} bytes */
  function add(call, depth, start, bytes) {
    const category = call.parts.indexOf(Math.max(...call.parts.filter(Boolean)));
    const isPure = call.parts[category] >= 0.9 * call.bytes;
    const isLeaf = call.callees.size === 0;
    const summary = `${size(call.bytes)}, ${share(call.bytes, root.bytes)}, in ${counted(call.blocks, "block")}`;
    deepest = Math.max(deepest, depth);
    graph.append(
      h(
        "button",
        {
          type: "button",
          class: call.matching === 0 ? "unmatched" : call.bytes > focus.bytes ? "outer" : null,
          "data-key": call.id,
          "aria-label": `${titleOf(call)}: ${summary}`,
          "--ink": `var(--${isPure ? detail.head.categories[category].key : "context"})`,
          "style.top": `${depth * ROW}px`,
          "style.left": percent(start, focus.bytes),
          "style.width": percent(bytes, focus.bytes),
          click() {
            hideTooltip();
            if (isLeaf) app.select(detail, call.largest);
            else app.set({ root: call === root ? "" : String(call.id) });
          },
          pointermove: (event) =>
            showTooltip(event, [
              h("b", {}, titleOf(call)),
              h("div", {}, summary),
              call.frame?.source && h("code", {}, call.frame.source.text),
              call.frame && h("div", "faint", call.frame.file),
            ]),
        },
        bytes > 0.02 * focus.bytes && [
          h("span", {}, titleOf(call)),
          bytes > 0.12 * focus.bytes && h("b", {}, size(call.bytes)),
        ],
      ),
    );
  }

  /** @param {Call} call @param {number} depth @param {number} start */
  function descend(call, depth, start) {
    add(call, depth, start, call.bytes);
    let next = start;
    for (const callee of [...call.callees.values()].sort((a, b) => b.bytes - a.bytes)) {
      if (callee.bytes >= NARROWEST * focus.bytes) descend(callee, depth + 1, next);
      next += callee.bytes;
    }
  }

  const callers = [];
  for (let call = focus.caller; call; call = call.caller) callers.unshift(call);
  for (const [depth, call] of callers.entries()) add(call, depth, 0, focus.bytes);
  descend(focus, callers.length, 0);
  graph.style.height = `${(deepest + 1) * ROW}px`;
  return graph;
}

/** @param {App} app */
export function flameView(app) {
  return momentView(app, {
    search: searchBox(app),
    controls: () => [choice(app, "frames", "Frames", { own: "Your code", all: "All" })],
    inputs: () => [app.state.frames, app.state.search, app.state.root],
    render(detail, { time }) {
      const root = growTree(
        detail,
        detail.liveAt(time),
        detail.match(app.state.search),
        app.state.frames !== "all",
      );
      if (root.bytes === 0) return [blank("Nothing is allocated at this moment")];
      const key = detail.head.categories.filter((_, i) => root.parts[i] > 0);
      const heading =
        root.matching < root.bytes
          ? `${size(root.matching)} of ${size(root.bytes)} matches`
          : `${size(root.bytes)} in ${counted(root.blocks, "block")}`;
      return [
        card(
          heading,
          legend([...key, { name: "mixed", ink: "context" }]),
          drawFlames(app, detail, root),
          note(
            "Click a frame to zoom to it, or an innermost one for its largest block. Frames too narrow to draw appear as you zoom.",
          ),
        ),
      ];
    },
  });
}
