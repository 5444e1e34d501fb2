// The page's one progress bar, and the jobs that it stands for.

import { awaitJob, followJob } from "../lib/api.js";
import { bytes, number } from "../lib/format.js";
import { queryString } from "../lib/url.js";
import { clearProblem } from "./problem.js";

const box = document.getElementById("progress");
const bar = box.querySelector("progress");
const text = box.querySelector("span");
const underWay = new Set();

function show(message, fraction = null) {
  const isCancelled = [...underWay].every(({ signal }) => signal.aborted);
  text.textContent = isCancelled ? "Cancelling…" : message;
  if (fraction === null) bar.removeAttribute("value");
  else bar.value = fraction;
}

const showUpload = (sent, size) => show(`Uploading: ${bytes(sent)} of ${bytes(size)}`, sent / size);

function showPhase({ progress: { phase, step } }) {
  const title = phase.charAt(0).toUpperCase() + phase.slice(1);
  show(step === null ? `${title}…` : `At step ${number(step)}`);
}

export const isWorking = () => underWay.size > 0;

export function cancelJob() {
  for (const controller of underWay) controller.abort();
}

async function withBar(work) {
  const controller = new AbortController();
  underWay.add(controller);
  show("Starting…");
  box.hidden = false;
  try {
    return await work(controller.signal);
  } finally {
    underWay.delete(controller);
    box.hidden = !isWorking();
  }
}

/** POST as a job, with progress and a cancel button. See `followJob` for the result. */
export function runJob(path, { query, body, onProgress, endsWithPage } = {}) {
  clearProblem();
  return withBar((signal) =>
    awaitJob("POST", path, {
      query,
      body,
      signal,
      endsWithPage,
      onUpload: body instanceof FormData ? showUpload : undefined,
      onProgress(job) {
        showPhase(job);
        onProgress?.(job);
      },
    }),
  );
}

/** The same for a job that another page started. */
export const joinJob = (job) =>
  withBar((signal) => followJob(job, { signal, onProgress: showPhase }));

/** Make a sink or a run and open its page, unless other work is under way. Tells if it did. */
export async function createAndOpen(path, body, page, query = {}) {
  if (isWorking()) return false;
  const created = await runJob(path, { body });
  if (created) location.assign(`${page}/${created.id}${queryString(query)}`);
  return created !== null;
}

box.querySelector("button").addEventListener("click", cancelJob);
