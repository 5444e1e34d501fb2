// The REST client. A call that fails rejects with a Problem.

import { h } from "./dom.js";
import { parseJson } from "./json.js";
import { queryString } from "./url.js";

const NOT_FOUND = 404;
const POLL_SECONDS = 0.25;
// Time for the browser to begin saving a file that the page holds.
const SAVE_MS = 60_000;

export const UNREACHABLE = {
  title: "No answer",
  problem: "The server cannot be reached.",
  cure: "Check that tasksink serve is still running, then try again.",
};

export class Problem extends Error {
  /** `details` is an RFC 9457 problem document. */
  constructor(details) {
    super(details.detail ?? details.title);
    this.details = details;
    this.isNotFound = details.status === NOT_FOUND;
  }
}

/** The most that a request may ask for. */
export const limits = JSON.parse(document.body.dataset.limits);

export const apiUrl = (path, query = {}) => document.body.dataset.api + path + queryString(query);

/** Null for an answer that is not JSON, such as an empty one or a proxy's error page. */
function bodyOf(request) {
  try {
    return parseJson(request.responseText);
  } catch {
    return null;
  }
}

// XMLHttpRequest, because fetch cannot report the progress of an upload.
function send(method, url, { body, headers = {}, signal, onUpload } = {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, url);
    const isJson = body !== undefined && !(body instanceof FormData);
    if (isJson) request.setRequestHeader("Content-Type", "application/json");
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);

    // Once the body is sent the server may have begun, and only its job can be cancelled.
    const abort = () => request.abort();
    if (onUpload) {
      signal.addEventListener("abort", abort);
      request.upload.onprogress = ({ loaded, total }) => onUpload(loaded, total);
      request.upload.onload = () => signal.removeEventListener("abort", abort);
    }
    request.onabort = () => resolve(null);
    request.onerror = () => reject(new Problem(UNREACHABLE));
    request.onload = () => {
      if (request.status < 400) resolve(bodyOf(request));
      else reject(new Problem(bodyOf(request) ?? { title: `HTTP ${request.status}` }));
    };
    request.send(isJson ? JSON.stringify(body) : body);
  });
}

export const get = (path, query) => send("GET", apiUrl(path, query));

export const post = (path, { query, body }) => send("POST", apiUrl(path, query), { body });

export const put = (path, { query, body }) => send("PUT", apiUrl(path, query), { body });

export const patch = (path, { query, body }) => send("PATCH", apiUrl(path, query), { body });

export const remove = (path) => send("DELETE", apiUrl(path));

function unreachable() {
  throw new Problem(UNREACHABLE);
}

async function fetchFile(url) {
  const response = await fetch(url).catch(unreachable);
  if (!response.ok)
    throw new Problem(await response.json().catch(() => ({ title: `HTTP ${response.status}` })));
  return response;
}

export const getText = async (path) => (await fetchFile(apiUrl(path))).text();

function fileName(disposition) {
  const [, exact] = disposition.match(/filename\*=UTF-8''(.*)/) ?? [];
  return exact ? decodeURIComponent(exact) : disposition.match(/filename="(.*?)"/)[1];
}

export const download = (path, query) => saveFrom(apiUrl(path, query));

/** Save a file, and give the server's notice about it, if any. A refusal rejects. */
export async function saveFrom(url) {
  const response = await fetchFile(url);
  const href = URL.createObjectURL(await response.blob().catch(unreachable));
  h("a", { href, download: fileName(response.headers.get("Content-Disposition")) }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVE_MS);
  return response.headers.get("Tasksink-Notice");
}

/** A browser fails the upload of a file that has changed as if the network were down. */
async function requireReadable(fields) {
  for (const file of [...fields.values()].filter((value) => value instanceof File)) {
    try {
      await file.slice(0, 1).arrayBuffer();
    } catch {
      throw new Problem({
        title: "This file cannot be read",
        place: file.name,
        problem: "It has changed since it was chosen.",
        cure: "Choose the file again.",
      });
    }
  }
}

/** Make a call as a job, and wait for its result as `followJob` does. */
export async function awaitJob(method, path, { query, body, signal, onUpload, ...following }) {
  const headers = { Prefer: "respond-async" };
  if (body instanceof FormData) await requireReadable(body);
  const job = await send(method, apiUrl(path, query), { body, headers, signal, onUpload });
  return followJob(job, { signal, ...following });
}

/**
 * Wait for a job's result, calling `onProgress(job)` meanwhile. Aborting `signal` cancels the job;
 * the result is then what it had reached, or null. With `endsWithPage`, so does leaving the page.
 */
export async function followJob(started, { signal, onProgress, endsWithPage = false }) {
  const abandon = () => fetch(apiUrl(`/jobs/${started.id}`), { method: "DELETE", keepalive: true });
  if (started && endsWithPage) addEventListener("pagehide", abandon);
  try {
    return await pollJob(started, signal, onProgress);
  } finally {
    removeEventListener("pagehide", abandon);
  }
}

async function pollJob(started, signal, onProgress) {
  let job = started;
  let cancelled = false;
  while (job?.status === "running") {
    if (signal.aborted && !cancelled) {
      cancelled = true;
      await remove(`/jobs/${job.id}`);
    }
    onProgress(job);
    job = await get(`/jobs/${job.id}`, { wait: POLL_SECONDS });
  }
  if (job?.status === "failed") throw new Problem(job.problem);
  return job?.result ?? null;
}

/** For `catch`, where a failed call needs no report. Any other error is a bug, and goes on. */
export function ignoreProblem(error) {
  if (!(error instanceof Problem)) throw error;
}

/** A form's fields, without those that were left blank. */
export function filledFields(form) {
  const fields = new FormData();
  for (const [name, value] of new FormData(form)) {
    if (value instanceof File ? value.name : value.trim()) fields.append(name, value);
  }
  return fields;
}
