// What a page shows can change under it: in another tab, or through the REST API.

import { newestOnly } from "../lib/pacing.js";
import { clearOutage } from "./problem.js";

const channel = new BroadcastChannel("tasksink");

/** Tell this browser's other tabs that a sink or a run has changed, or is gone. */
export const announce = (id) => channel.postMessage(id);

/** Call `refresh` when the user comes back to the page, or another tab announces one of `ids`. */
export function keepFresh(ids, refresh) {
  const catchUp = newestOnly(async () => {
    if (document.hidden) return;
    await refresh();
    clearOutage();
  });
  channel.addEventListener("message", ({ data }) => ids.includes(data) && catchUp());
  document.addEventListener("visibilitychange", catchUp);
  addEventListener("focus", catchUp);
  // The back button may restore the page as it was left.
  addEventListener("pageshow", ({ persisted }) => persisted && catchUp());
}
