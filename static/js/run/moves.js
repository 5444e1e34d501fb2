import { get, ignoreProblem, patch, post } from "../lib/api.js";
import { isSame, newestOnly, pause } from "../lib/pacing.js";
import { can } from "../shared/capabilities.js";
import { announce } from "../shared/freshness.js";
import { clearProblem } from "../shared/problem.js";
import { cancelJob, isWorking, joinJob, runJob } from "../shared/progress.js";
import { missedTask, stoppedAtLimit } from "./shortfall.js";

// A state carries only this many labels and events: the most relevant ones.
const query = { most: 100 };

const WATCH_MS = 250;

// The moves that can change the order of the steps still to come.
const CHOICES = ["step-stream", "branch"];

export const fetchRun = (id) => get(`/runs/${id}`, query);

export const hasEnded = (run) => !["paused", "running"].includes(run.status);

/**
 * Wrap a subscriber that asks the server about the run's position. During a move made elsewhere
 * the answer would cost a replay and describe where that move began, so it waits for the end.
 */
export const whenAtRest = (show) =>
  newestOnly((state) => state.run.status !== "running" && show(state));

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

  /** Of the switch that is next at `step`. */
  takeBranch(branch, step) {
    if (step !== this.#store.state.run.step) this.seek(step);
    this.#add("branch", { branch });
  }

  /** When its turn comes, `edit(shown)` gets this page's list, and gives `{ add, remove }`. */
  editBreakpoints(edit) {
    this.#add("breakpoints", { edit });
  }

  cancel() {
    this.#dropMoves();
    cancelJob();
  }

  /** Catch up with what was done elsewhere, and follow a move under way there to its end. */
  async refresh() {
    while (await this.#look()) {
      await pause(WATCH_MS);
      const { job_id: jobId } = this.#store.state.run;
      // A restart forgets jobs, and how a move ended shows in the run's state.
      if (jobId && !isWorking()) await get(`/jobs/${jobId}`).then(joinJob).catch(ignoreProblem);
    }
  }

  /** Tells if the run is being moved from elsewhere. */
  async #look() {
    const { run: shown, moving } = this.#store.state;
    // The answer to a move of our own is newer than anything that this could fetch.
    if (moving) return false;
    const run = await fetchRun(shown.id);
    if (this.#store.state.moving || this.#store.state.run !== shown) return false;
    if (!isSame(run, { ...shown, details: null })) this.#show(run, run.forced_steps > 0);
    return run.status === "running";
  }

  #show(run, mayHaveDiverged, shortfall = null) {
    const { run: shown, order } = this.#store.state;
    const isOtherOrder = mayHaveDiverged || run.forced_steps !== shown.forced_steps;
    this.#store.set({ run, shortfall, order: isOtherOrder ? order + 1 : order });
  }

  /** Edits of breakpoints stay, since they mean the same at any position. */
  #dropMoves() {
    this.#waiting = this.#waiting.filter(({ body }) => body.edit);
  }

  #add(route, body) {
    this.#waiting.push({ route, body });
    if (this.#store.state.moving) return;
    this.#drain().catch((error) => {
      // The move may have failed because this page was behind, or after it had got some way.
      this.refresh().catch(ignoreProblem);
      throw error;
    });
  }

  async #drain() {
    clearProblem();
    this.#store.set({ moving: true });
    let failure = null;
    while (this.#waiting.length) {
      const move = this.#waiting.shift();
      try {
        await this.#make(move);
        announce(this.#store.state.run.id);
      } catch (error) {
        failure ??= error;
        // The moves behind it would start from a position that nobody meant.
        this.#dropMoves();
      }
    }
    this.#store.set({ moving: false });
    if (failure) throw failure;
    // A move that was cancelled while it waited leaves the one ahead of it running.
    if (this.#store.state.run.status === "running") this.refresh();
  }

  async #make({ route, body }) {
    const from = this.#store.state.run;
    const to = await this.#send({ route, body });
    const miss = missedTask(body, from, to);
    const isOpenEnded = route === "continue" || route === "seek";
    if (miss)
      this.#show(await this.#send({ route: "seek", body: { step: from.step } }), false, miss);
    else this.#show(to, CHOICES.includes(route), isOpenEnded && stoppedAtLimit(body, from, to));
  }

  async #send({ route, body }) {
    const { run, selection } = this.#store.state;
    const { id, breakpoints: shown } = run;
    // The panes can then draw a step in one frame, with no request of their own.
    if (route === "step" && can(run, "tasks")) body.details = selection;
    const path = `/runs/${id}/${route}`;
    if (body.edit) return patch(path, { query, body: body.edit(shown) });
    // One step cannot be cancelled, so it skips the round trip of a job. Going back may replay.
    if (body.count === 1 || CHOICES.includes(route)) return post(path, { query, body });
    let isAnnounced = false;
    function onProgress({ progress }) {
      // A job that has made no step may still be waiting behind another tab's.
      if (isAnnounced || progress.step === null) return;
      isAnnounced = true;
      announce(id);
    }
    return (await runJob(path, { query, body, onProgress })) ?? fetchRun(id);
  }
}
