// The page's one progress bar, and the job that it stands for.

import { awaitJob } from "../lib/api.js";
import { bytes, number } from "../lib/format.js";
import { queryString } from "../lib/url.js";
import { clearProblem } from "./problem.js";

const box = document.getElementById("progress");
const bar = box.querySelector("progress");
const text = box.querySelector("span");
let current = null;

function show(message, fraction = null) {
  text.textContent = current.signal.aborted ? "Cancelling…" : message;
  if (fraction === null) bar.removeAttribute("value");
  else bar.value = fraction;
}

const showUpload = (sent, size) => show(`Uploading: ${bytes(sent)} of ${bytes(size)}`, sent / size);

function showPhase({ phase, step }) {
  const title = phase.charAt(0).toUpperCase() + phase.slice(1);
  show(step === null ? `${title}…` : `At step ${number(step)}`);
}

export const isWorking = () => current !== null;

export function cancelJob() {
  current?.abort();
}

/** POST as a job, with progress and a cancel button. See `awaitJob` for the result. */
export async function runJob(path, { query, body } = {}) {
  current = new AbortController();
  clearProblem();
  show("Starting…");
  box.hidden = false;
  try {
    const onUpload = body instanceof FormData ? showUpload : undefined;
    return await awaitJob("POST", path, {
      query,
      body,
      signal: current.signal,
      onUpload,
      onProgress: showPhase,
    });
  } finally {
    current = null;
    box.hidden = true;
  }
}

/** Make a sink or a run and open its page, unless other work is under way. Tells if it did. */
export async function createAndOpen(path, body, page, query = {}) {
  if (isWorking()) return false;
  const created = await runJob(path, { body });
  if (created) location.assign(`${page}/${created.id}${queryString(query)}`);
  return created !== null;
}

box.querySelector("button").addEventListener("click", cancelJob);
