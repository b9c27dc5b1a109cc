// A stack, innermost first, with the frames of libraries folded.
import { h } from "../base/dom.js";
import { counted } from "../base/format.js";
import { frameLabel } from "./widgets.js";

/** @param {Frame} frame */
function titleOfPart({ role, is_near }) {
  if (role === "autograd_node") return "In backward";
  if (role === "forward")
    return is_near ? "Forward line, of a neighbouring operator" : "Forward line";
  return role === "backward_call" ? "backward() was called from" : "";
}

/** @param {Frame} frame @param {Frame | null} site */
function frameItem(frame, site) {
  return h(
    "li",
    frame === site ? "blamed" : "",
    frameLabel(frame),
    frame.source && h("code", {}, frame.source.text),
  );
}

/** @param {Frame[]} frames @param {Frame | null} site The one to blame. */
export function stackList(frames, site) {
  if (frames.length === 0) return h("p", "note", "No stack was recorded.");
  const list = h("ol", "stack");
  const folds = (/** @type {Frame} */ frame) => frame.is_users === false && frame !== site;
  for (let i = 0; i < frames.length; ) {
    const { role } = frames[i];
    if (role && role !== frames[i - 1]?.role) list.append(h("li", "part", titleOfPart(frames[i])));
    list.append(frameItem(frames[i], site));
    let end = i + 1;
    while (
      folds(frames[i]) &&
      end < frames.length &&
      folds(frames[end]) &&
      frames[end].role === role
    )
      ++end;
    const run = frames.slice(i + 1, end).map((frame) => frameItem(frame, site));
    if (run.length > 1)
      list.append(
        h(
          "li",
          {},
          h(
            "details",
            {},
            h("summary", {}, counted(run.length, "more library frame")),
            h("ol", {}, run),
          ),
        ),
      );
    else list.append(...run);
    i = end;
  }
  return list;
}
