// The job of a run's long move is noted in the browser, since the run's state does not name it.
// Another tab, or this one after a reload, can then show its progress and cancel it.

import { get, ignoreProblem, UNREACHABLE } from "../lib/api.js";
import { announce } from "../shared/freshness.js";
import { isWorking, joinJob, runJob } from "../shared/progress.js";

/** Null where the user has barred the site from storing anything. */
function storage() {
  try {
    return localStorage;
  } catch {
    return null;
  }
}

const keyOf = (runId) => `move of ${runId}`;

/** Make a move as a job. The result is the run's state, or null if it was cancelled before that. */
export async function runLongMove(runId, path, options) {
  let noted = null;
  function onProgress({ id, progress }) {
    // A job that has made no step may still be waiting behind another tab's.
    if (noted || progress.step === null) return;
    noted = id;
    storage()?.setItem(keyOf(runId), id);
    announce(runId);
  }
  const run = await runJob(path, { ...options, onProgress });
  // Leaving the page also ends the wait, with no result, and then the job goes on.
  if (run) forget(runId, noted);
  return run;
}

/** Wait for the run's long move, if this browser started it. */
export async function joinLongMove(runId) {
  const jobId = storage()?.getItem(keyOf(runId));
  if (!jobId || isWorking()) return;
  try {
    if (await joinJob(await get(`/jobs/${jobId}`))) forget(runId, jobId);
  } catch (error) {
    // A restart forgets jobs, and how a move ended shows in the run's state.
    ignoreProblem(error);
    if (error.details !== UNREACHABLE) forget(runId, jobId);
  }
}

function forget(runId, jobId) {
  if (storage()?.getItem(keyOf(runId)) === jobId) storage().removeItem(keyOf(runId));
}
