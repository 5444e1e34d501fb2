// Work that shows its progress in one place, and leaves the rest of the page free.

import { awaitJob, Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { linkButton, muted } from "./widgets.js";

/**
 * Fill `box` with `title`, a bar and Cancel, and give the job's result. If it fails or is
 * cancelled, `box` says so and offers `retry`, and the result is null.
 */
export async function paneJob(box, { title, method = "GET", path, body, signal, retry }) {
  const job = new AbortController();
  const extent = muted();
  const cancel = linkButton("Cancel", () => job.abort());
  signal?.addEventListener("abort", () => job.abort());
  fill(
    box,
    h("p", { class: "working" }, h("progress", { "aria-label": title }), title, extent, cancel),
  );
  let result = null;
  let reason = "Cancelled.";
  try {
    result = await awaitJob(method, path, {
      body,
      signal: job.signal,
      endsWithPage: true,
      onProgress({ progress: { step } }) {
        extent.textContent = step === null ? "" : number(step);
      },
    });
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    reason = error.message;
  }
  if (signal?.aborted) return null;
  fill(box, !result && h("p", { class: "working" }, reason, linkButton("Try again", retry)));
  return result;
}
