// What all views share: the job, the state of the view, and the data that this state calls for.
import { readLink, toNs, toSeconds, writeLink } from "./base/link.js";
import { clamp } from "./base/numbers.js";
import { Axis } from "./charts/axis.js";
import { hideTooltip } from "./charts/surface.js";
import { Detail } from "./data/detail.js";
import { isServed } from "./data/parcels.js";
import { Slot } from "./data/slot.js";

/**
 * @typedef {import("./base/link.js").ViewState} ViewState
 * @typedef {{element: HTMLElement, update: () => void}} View
 * @typedef {object} Moment
 * @property {number} time
 * @property {Detail | undefined} detail One that is exact then. None while it is being fetched.
 * @property {Landmark | undefined} landmark
 * @property {boolean} moved Whether it is only the nearest to the one that was chosen.
 */

const SETTLE_MS = 200;

export class App {
  state = readLink();
  #isDue = false;
  #linkTimer = 0;

  /** @param {Job} job @param {() => void} render */
  constructor(job, render) {
    this.job = job;
    this.render = render;
    const redraw = () => this.redraw();
    /** The whole run, which is all the detail that a file has. */
    this.whole = new Slot((parcel) => new Detail(parcel), redraw);
    /** These two are fetched from `serve`, for the window and for the moment. */
    this.zoomed = new Slot((parcel) => new Detail(parcel), redraw, SETTLE_MS);
    this.instant = new Slot((parcel) => new Detail(parcel), redraw, SETTLE_MS);
    addEventListener("hashchange", () => {
      clearTimeout(this.#linkTimer);
      this.state = readLink();
      hideTooltip();
      this.redraw();
    });
  }

  /** @param {Partial<ViewState>} change */
  set(change) {
    const isNewView = change.view !== undefined && change.view !== this.state.view;
    clearTimeout(this.#linkTimer);
    if (isNewView) writeLink(this.state, false);
    this.state = { ...this.state, ...change };
    // Browsers limit how often the address may change.
    if (isNewView) writeLink(this.state, true);
    else this.#linkTimer = setTimeout(() => writeLink(this.state, false), SETTLE_MS);
    this.redraw();
  }

  redraw() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.render();
    });
  }

  get processIndex() {
    const index = this.job.processes.findIndex(
      (each) => each.key === this.state.process && each.has_detail,
    );
    return index >= 0 ? index : this.job.subject.process;
  }

  get process() {
    return this.job.processes[this.processIndex];
  }

  /** @returns {number | undefined} */
  get device() {
    const { devices } = this.process;
    const usual = this.processIndex === this.job.subject.process ? this.job.subject.device : null;
    return (
      devices.find((each) => String(each) === this.state.device) ??
      devices.find((each) => each === usual) ??
      devices[0]
    );
  }

  /** @param {string} key @param {string} [device] */
  chooseProcess(key, device = "") {
    this.set({ process: key, device, at: "", block: "", root: "", low: "", high: "" });
  }

  /** Keeps a slot filled with something about the job, or about the chosen process.
   * @template Value @param {Slot<Value>} slot @param {string} kind @param {"job" | "process"} of */
  fetch(slot, kind, of) {
    const name = of === "job" ? kind : `${kind}?process=${this.process.key}`;
    slot.concern(name);
    slot.want(name, this.job.revision);
    return slot.value;
  }

  /** Asks for whatever detail the state needs. @param {{window: boolean, moment: boolean}} needs */
  fetchDetail(needs) {
    const name = `detail?process=${this.process.key}&device=${this.device ?? ""}`;
    for (const slot of [this.whole, this.zoomed, this.instant]) slot.concern(name);
    this.whole.want(name, this.job.revision);
    const whole = this.whole.value;
    if (!isServed || !whole) return;

    const [from, to] = this.window(whole);
    const held = this.zoomed.value;
    const span = (/** @type {Detail} */ { head }) => head.to_ns - head.from_ns;
    const isSharp = (/** @type {Detail | undefined} */ detail) =>
      detail?.covers(from, to) &&
      (span(detail) <= 3 * (to - from) ||
        (detail.head.basis === "blocks" && detail.isExact(from, to)));
    if (needs.window && !isSharp(whole) && !isSharp(held)) {
      // With a margin, so that a short pan needs nothing new.
      const margin = Math.floor((to - from) / 4);
      this.zoomed.want(
        `${name}&from=${Math.max(0, from - margin)}&to=${to + margin}`,
        this.job.revision,
      );
    } else {
      this.zoomed.cancel();
    }

    const moment = this.moment(whole);
    if (needs.moment && !moment.detail && moment.time >= whole.head.full_detail_ns) {
      this.instant.want(`${name}&from=${moment.time}&to=${moment.time}`, this.job.revision);
    } else {
      this.instant.cancel();
    }
  }

  /** The run without its teardown, unless the zoom or the moment lies there.
   * @param {Detail} whole @returns {[number, number]} */
  extent(whole) {
    const { to, at } = this.state;
    const goesBeyond = at === "end" || [to, at].some((time) => toNs(time) > whole.usualEndNs);
    return [whole.firstNs, goesBeyond ? whole.head.last_ns : whole.usualEndNs];
  }

  /** The zoom, in whole nanoseconds. @param {Detail} whole @returns {[number, number]} */
  window(whole) {
    const [first, last] = [whole.firstNs, whole.head.last_ns];
    const [from, to] = [toNs(this.state.from), toNs(this.state.to)].map((ns) =>
      clamp(ns, first, last),
    );
    return from < to ? [from, to] : this.extent(whole);
  }

  /** @param {Detail} whole @param {number} from @param {number} to */
  setWindow(whole, from, to) {
    const { last_ns } = whole.head;
    const isUsual = from <= whole.firstNs && to >= last_ns && whole.usualEndNs === last_ns;
    this.set(isUsual ? { from: "", to: "" } : { from: toSeconds(from), to: toSeconds(to) });
  }

  /** The finest that covers the window. @param {Detail} whole */
  detailOfWindow(whole) {
    const [from, to] = this.window(whole);
    const zoomed = this.zoomed.value;
    return zoomed?.covers(from, to) && !(whole.head.basis === "blocks" && whole.isExact(from, to))
      ? zoomed
      : whole;
  }

  /** @param {Detail} whole */
  axis(whole) {
    return new Axis(whole, this.state.axis === "steps");
  }

  #usualMoment() {
    const { subject, running } = this.job;
    const isSubject = this.processIndex === subject.process && this.device === subject.device;
    if (subject.oom !== null && isSubject) return `oom:${subject.oom}`;
    return running ? "end" : "peak";
  }

  /** @param {Detail} whole @returns {Moment} */
  moment(whole) {
    const { landmarks, last_ns, full_detail_ns } = whole.head;
    const at = this.state.at || this.#usualMoment();
    const named =
      at === "oom"
        ? landmarks.findLast(({ name }) => name !== "peak")
        : landmarks.find(({ name }) => name === at);
    const step = whole.stepNumber.indexOf(at.startsWith("step:") ? Number(at.slice(5)) : -1);
    const given = named?.time_ns ?? (step >= 0 ? whole.stepTime[step] : toNs(at));
    const chosen = Number.isNaN(given)
      ? last_ns
      : named
        ? given
        : clamp(given, whole.firstNs, last_ns);
    const canFetch = isServed && chosen >= full_detail_ns;
    const time = canFetch || !whole.hasBlocks ? chosen : whole.nearestExact(chosen);
    const detail = whole.hasBlocks ? this.details().find((each) => each.isExact(time)) : whole;
    const moved = time !== chosen;
    return {
      time,
      detail,
      moved,
      landmark: (moved ? undefined : named) ?? landmarks.findLast((each) => each.time_ns === time),
    };
  }

  /** @param {Detail} whole @param {number} time */
  chooseMoment(whole, time) {
    const landmark = whole.head.landmarks.findLast((each) => each.time_ns === time);
    this.set({ at: landmark?.name ?? (time >= whole.head.last_ns ? "end" : toSeconds(time)) });
  }

  details() {
    return [this.whole.value, this.zoomed.value, this.instant.value].filter(
      (each) => each !== undefined,
    );
  }

  /** @param {Detail} detail @param {number} block */
  select(detail, block) {
    this.set({ block: toSeconds(detail.born[block]) });
  }

  /** The selected block among those of this detail, or -1. @param {Detail} detail */
  selectedIn(detail) {
    return detail.blockBornAt(toNs(this.state.block));
  }
}
