import { load, Unavailable } from "./parcels.js";

const RETRY_MS = 3000;

/**
 * Holds the latest answer to one kind of question, and has at most one request under way.
 * @template Value
 */
export class Slot {
  /** @type {Value | undefined} */
  value;
  /** Why there is no value. */
  problem = "";
  loading = false;
  #wanted = "";
  #revision = 0;
  #subject = "";
  #abort = new AbortController();

  /**
   * @param {(parcel: import("./parcels.js").Parcel<any>) => Value} decode
   * @param {() => void} onChange
   * @param {number} delayMs How long a question must stand before it is asked.
   */
  constructor(decode, onChange, delayMs = 0) {
    this.decode = decode;
    this.onChange = onChange;
    this.delayMs = delayMs;
  }

  /** Forgets a value that is of something else, such as another process. @param {string} subject */
  concern(subject) {
    if (subject === this.#subject) return;
    this.#subject = subject;
    this.value = undefined;
    this.problem = "";
    this.cancel();
  }

  cancel() {
    this.#abort.abort();
    this.#wanted = "";
    this.loading = false;
  }

  /** The older value stays until the answer comes. @param {string} name @param {number} revision */
  want(name, revision) {
    // A live recording may change faster than it is read, so only another question interrupts.
    if (name === this.#wanted && (revision === this.#revision || this.loading)) return;
    this.cancel();
    this.#abort = new AbortController();
    this.#wanted = name;
    this.#revision = revision;
    this.loading = true;
    void this.#ask(name, this.#abort.signal);
  }

  /** @param {string} name @param {AbortSignal} signal */
  async #ask(name, signal) {
    if (this.delayMs) await new Promise((resolve) => setTimeout(resolve, this.delayMs));
    try {
      signal.throwIfAborted();
      const parcel = await load(name, signal);
      signal.throwIfAborted();
      this.value = this.decode(parcel);
      this.problem = "";
    } catch (error) {
      if (signal.aborted) return;
      this.problem = error instanceof Error ? error.message : String(error);
      if (error instanceof Unavailable) this.value = undefined;
      else this.#retryLater(signal);
    }
    this.loading = false;
    this.onChange();
  }

  /** @param {AbortSignal} signal */
  #retryLater(signal) {
    setTimeout(() => {
      if (signal.aborted) return;
      this.#wanted = "";
      this.onChange();
    }, RETRY_MS);
  }
}
