import { get, post, put } from "../lib/api.js";
import { clearProblem } from "../shared/problem.js";
import { cancelJob, runJob } from "../shared/progress.js";

// A state carries only this many labels and events: the most relevant ones.
const query = { most: 100 };

const WATCH_MS = 500;

// The moves that can change the order of the steps still to come.
const DEPARTURES = ["step-stream", "branch"];

export const fetchRun = (id) => get(`/runs/${id}`, query);

export const hasEnded = (run) => !["paused", "running"].includes(run.status);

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

  /** Like `seek`, but of the positions that a drag passes only the newest is waited for. */
  scrub(step) {
    if (this.#waiting.at(-1)?.route === "seek") this.#waiting.pop();
    this.seek(step);
  }

  end() {
    this.seek(Number.MAX_SAFE_INTEGER);
  }

  resume() {
    this.#add("continue", {});
  }

  reverse() {
    this.#add("continue", { backwards: true });
  }

  runTo(task, backwards = false) {
    this.#add("continue", { task, backwards });
  }

  stepStream(stream) {
    this.#add("step-stream", { stream });
  }

  takeBranch(branch) {
    this.#add("branch", { branch });
  }

  /** `edit` gets the breakpoints as they are when its turn comes, and gives the new ones. */
  editBreakpoints(edit) {
    this.#add("breakpoints", { edit });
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
      while (this.#waiting.length) {
        const move = this.#waiting.shift();
        const run = await this.#send(move);
        const { order } = this.#store.state;
        this.#store.set({ run, order: DEPARTURES.includes(move.route) ? order + 1 : order });
      }
    } finally {
      // After a failure, the moves behind it would start from a position that nobody meant.
      this.#waiting = [];
      this.#store.set({ moving: false });
    }
  }

  async #send({ route, body }) {
    const { id, breakpoints } = this.#store.state.run;
    const path = `/runs/${id}/${route}`;
    if (body.edit) return put(path, { query, body: { items: body.edit(breakpoints) } });
    // One step cannot be cancelled, so it skips the round trip of a job. Going back may replay.
    if (body.count === 1 || DEPARTURES.includes(route)) return post(path, { query, body });
    return (await runJob(path, { query, body })) ?? fetchRun(id);
  }
}
