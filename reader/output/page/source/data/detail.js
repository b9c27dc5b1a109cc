// One device of one process within a window: its blocks, segments, buckets, steps and phases.
import { describeFrame } from "../base/format.js";
import { accumulate, accumulateSigned, clamp, countUpTo } from "../base/numbers.js";

/** What happens to a block at an event. */
export const BORN = 0;
export const RELEASED = 1;
export const ENDED = 2;

/** @param {number} first @param {DetailHead} head */
function usualEnd(first, { teardown_ns, last_ns }) {
  if (teardown_ns === null || teardown_ns <= first) return last_ns;
  const end = Math.ceil(teardown_ns + (teardown_ns - first) / 25);
  return last_ns - end > (last_ns - first) / 10 ? end : last_ns;
}

export class Detail {
  /** @type {string[] | undefined} */
  #searchable;

  /** @param {import("./parcels.js").Parcel<DetailHead>} parcel */
  constructor({ head, columns }) {
    this.head = head;
    /** Where the history begins. */
    this.firstNs = head.starts_late ? Math.min(head.full_detail_ns, head.last_ns) : 0;
    /** Where the charts end unless more is asked for: just into the teardown, if that is long. */
    this.usualEndNs = usualEnd(this.firstNs, head);
    this.exactFrom = head.exact.map((span) => span[0]);

    // Blocks, in order of birth.
    this.size = columns.block_size;
    this.count = this.size.length;
    this.address = accumulateSigned(columns.block_address);
    /** One more than the bytes beyond those requested, or 0 if that is unknown. */
    this.slack = columns.block_slack;
    this.kind = Uint32Array.from(columns.block_kind);
    this.born = new Float64Array(this.count);
    /** When the program let go of it. It ends later if it had to wait for a stream. */
    this.released = new Float64Array(this.count).fill(Infinity);
    this.ended = new Float64Array(this.count).fill(Infinity);

    // The same, as events in order of time.
    this.eventTime = accumulate(columns.event_time);
    this.eventBlock = new Uint32Array(this.eventTime.length);
    this.eventAction = new Uint8Array(this.eventTime.length);
    this.#replay(columns.event_code);

    const born = accumulate(columns.segment_born);
    const addresses = accumulateSigned(columns.segment_address);
    this.segments = Array.from(born, (time, i) => ({
      born: time,
      ended: columns.segment_life[i] === 0 ? Infinity : time + columns.segment_life[i],
      address: addresses[i],
      size: columns.segment_size[i],
      ...head.arenas[columns.segment_arena[i]],
    }));

    this.stackParent = columns.stack_parent;
    this.stackFrame = columns.stack_frame;

    /** When steps ended, and how many had by then. A long run has only some of them. */
    this.stepTime = accumulate(columns.step_time);
    this.stepNumber = accumulate(columns.step_number);
    /** When the phase changed, and to which, counting from 1. Zero is none, or one not known. */
    this.phases = { time: accumulate(columns.phase_time), to: columns.phase };
    this.namedPhases = { time: accumulate(columns.named_phase_time), to: columns.named_phase };

    const bands = (/** @type {"category" | "owner"} */ by) =>
      head.bands[by].map((_, i) => accumulateSigned(columns[`${by}_${i}`]));
    /** For each band, its bytes at the fullest moment of each bucket. */
    this.buckets = { category: bands("category"), owner: bands("owner") };
    this.bucketFrom = accumulate(columns.bucket_from);
    this.bucketTotal = accumulateSigned(columns.bucket_total);
    /** The most and the least that was in use in the bucket. */
    this.bucketPeak = accumulateSigned(columns.bucket_peak);
    this.bucketFloor = accumulateSigned(columns.bucket_floor);
  }

  /** @param {Float64Array} codes */
  #replay(codes) {
    const { born, released, ended, eventTime, eventBlock, eventAction } = this;
    let made = 0;
    for (let i = 0; i < codes.length; ++i) {
      const action = codes[i] & 3;
      const block = action === BORN ? made++ : made - 1 - (codes[i] >>> 2);
      if (action === BORN) born[block] = eventTime[i];
      else released[block] = Math.min(released[block], eventTime[i]);
      if (action === ENDED) ended[block] = eventTime[i];
      eventBlock[i] = block;
      eventAction[i] = action;
    }
  }

  /** Whether single allocations were recorded, and not only totals. */
  get hasBlocks() {
    return this.head.basis === "blocks" || this.head.basis === "driver";
  }

  /** @param {number} from @param {number} to */
  covers(from, to) {
    return this.head.from_ns <= from && to <= this.head.to_ns;
  }

  /** Whether everything that was alive at any of these times is here.
   * @param {number} from @param {number} to */
  isExact(from, to = from) {
    const span = this.head.exact[countUpTo(this.exactFrom, from) - 1];
    return span !== undefined && to <= span[1];
  }

  /** @param {number} time */
  nearestExact(time) {
    const next = countUpTo(this.exactFrom, time);
    const candidates = this.head.exact
      .slice(Math.max(0, next - 1), next + 1)
      .map(([from, to]) => clamp(time, from, to));
    return candidates.sort((a, b) => Math.abs(a - time) - Math.abs(b - time))[0] ?? time;
  }

  /** The next or the previous exact moment with another state.
   * @param {number} time @param {1 | -1} direction */
  neighbour(time, direction) {
    let event =
      countUpTo(this.eventTime, direction > 0 ? time : time - 1) - (direction > 0 ? 0 : 1);
    while (event >= 0 && event < this.eventTime.length) {
      if (this.isExact(this.eventTime[event])) return this.eventTime[event];
      event += direction;
    }
    return time;
  }

  /** With those that wait for a stream. @param {number} time */
  blocksAt(time) {
    const blocks = [];
    const end = countUpTo(this.born, time);
    for (let i = 0; i < end; ++i) if (this.ended[i] > time) blocks.push(i);
    return blocks;
  }

  /** Without them. @param {number} time */
  liveAt(time) {
    return this.blocksAt(time).filter((block) => this.released[block] > time);
  }

  /** -1 if there is none. @param {number} time */
  blockBornAt(time) {
    const block = countUpTo(this.born, time) - 1;
    return this.born[block] === time ? block : -1;
  }

  /** @param {number} block */
  kindOf(block) {
    return this.head.kinds[this.kind[block]];
  }

  /** @param {number} block */
  categoryOf(block) {
    return this.head.categories[this.kindOf(block).category];
  }

  /** @param {number} block */
  siteOf(block) {
    const { site } = this.kindOf(block);
    return site === null ? null : this.head.frames[site];
  }

  /** The innermost line of an installed package, or else the site. @param {number} block */
  libraryLineOf(block) {
    const { package_line } = this.kindOf(block);
    return package_line === null ? this.siteOf(block) : this.head.frames[package_line];
  }

  /** Innermost first. @param {Kind} kind */
  framesOf(kind) {
    const frames = [];
    for (let node = kind.stack; node !== 0; node = this.stackParent[node]) {
      frames.push(this.head.frames[this.stackFrame[node]]);
    }
    return frames;
  }

  /** For each kind, whether every word is somewhere in its stack or its names.
   * @param {string} search */
  match(search) {
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length === 0) return this.head.kinds.map(() => true);
    this.#searchable ??= this.head.frames.map((f) => `${f.file} ${describeFrame(f)}`.toLowerCase());
    const inStack = words.map((word) => this.#stacksWith(word));
    return this.head.kinds.map((kind) => {
      const { label, module, operator, named_phase } = kind;
      const category = this.head.categories[kind.category].name;
      const phase = this.head.phases[kind.phase].name;
      const names = [
        category,
        phase,
        module,
        operator,
        named_phase,
        label?.name,
        label?.shape,
        label?.dtype,
      ];
      const text = names.join(" ").toLowerCase();
      return words.every((word, i) => inStack[i][kind.stack] === 1 || text.includes(word));
    });
  }

  /** @param {string} word */
  #stacksWith(word) {
    const inFrame = (this.#searchable ?? []).map((text) => text.includes(word));
    const found = new Uint8Array(this.stackParent.length);
    for (let node = 1; node < found.length; ++node) {
      found[node] = inFrame[this.stackFrame[node]] ? 1 : found[this.stackParent[node]];
    }
    return found;
  }

  /** Steps completed, or null where only some steps' ends are here. @param {number} time */
  stepsAt(time) {
    const next = countUpTo(this.stepTime, time);
    const done = next === 0 ? 0 : this.stepNumber[next - 1];
    return next < this.stepNumber.length && this.stepNumber[next] > done + 1 ? null : done;
  }

  /** The phase of training, and the user's own, where there is one. @param {number} time */
  phasesAt(time) {
    const [phase, named] = [this.phases, this.namedPhases].map(
      (turns) => turns.to[countUpTo(turns.time, time) - 1] - 1,
    );
    const { key, name } = this.head.phases[phase] ?? {};
    return [key === "other" ? undefined : name, this.head.named_phases[named]?.name].filter(
      (each) => each !== undefined,
    );
  }
}
