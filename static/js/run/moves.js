import { get, post } from "../lib/api.js";
import { clearProblem } from "../shared/problem.js";
import { cancelJob, runJob } from "../shared/progress.js";

// A state carries only this many labels and events: the most relevant ones.
const query = { most: 100 };

const WATCH_MS = 500;

export const fetchRun = (id) => get(`/runs/${id}`, query);

/** Sends the moves one at a time, in the order asked, and puts each new state in the store. */
export class Moves {
  #store;
  #waiting = [];

  constructor(store) {
    this.#store = store;
  }

  step(count = 1) {
    // A held key can outrun the server, so steps in one direction travel together.
    const last = this.#waiting.at(-1);
    if (last?.route === "step" && last.body.count * count > 0) last.body.count += count;
    else this.#add("step", { count });
  }

  back(count = 1) {
    this.step(-count);
  }

  seek(step) {
    this.#add("seek", { step });
  }

  reset() {
    this.seek(0);
  }

  resume() {
    if (this.#waiting.at(-1)?.route !== "continue") this.#add("continue", {});
  }

  cancel() {
    this.#waiting = [];
    cancelJob();
  }

  /** Follow a move that began elsewhere, or before a reload, until it ends. */
  async watch() {
    while (this.#store.state.run.status === "running") {
      await new Promise((resolve) => setTimeout(resolve, WATCH_MS));
      const shown = this.#store.state.run;
      const run = await fetchRun(shown.id);
      if (shown === this.#store.state.run) this.#store.set({ run });
    }
  }

  #add(route, body) {
    this.#waiting.push({ route, body });
    if (!this.#store.state.moving) this.#drain();
  }

  async #drain() {
    clearProblem();
    this.#store.set({ moving: true });
    try {
      while (this.#waiting.length)
        this.#store.set({ run: await this.#send(this.#waiting.shift()) });
    } finally {
      // After a failure, the moves behind it would start from a position that nobody meant.
      this.#waiting = [];
      this.#store.set({ moving: false });
    }
  }

  async #send({ route, body }) {
    const { id } = this.#store.state.run;
    const path = `/runs/${id}/${route}`;
    // One step cannot be cancelled, so it skips the round trip of a job. Going back may replay.
    if (body.count === 1) return post(path, { query, body });
    return (await runJob(path, { query, body })) ?? fetchRun(id);
  }
}
