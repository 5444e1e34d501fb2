import { fill, h } from "../lib/dom.js";
import { count, duration, number } from "../lib/format.js";
import { callout, showNotices } from "../shared/widgets.js";
import { taskLink } from "./links.js";

function finished(run, store) {
  const last = run.last_task !== null && [" The last was ", taskLink(store, run.last_task), "."];
  const extent = ` after ${count(run.step, "step")} and ${duration(run.time_us)} of simulated time.`;
  return callout("good", "check", h("strong", {}, "Finished"), extent, last);
}

function deadlocked(run, store) {
  const blocked = run.streams.filter(({ status }) => status === "blocked");
  const line = ({ id, task, waits_for }) =>
    h("li", {}, `Stream ${id} is stuck at `, taskLink(store, task), `, waiting for ${waits_for}.`);
  const lead = [h("strong", {}, "Deadlocked"), ` at step ${number(run.step)}: no stream can move.`];
  return callout("bad", "wait", lead, h("ul", {}, blocked.map(line)));
}

function failed({ failure }, store) {
  const place = [
    " at ",
    taskLink(store, failure.task),
    ` (${failure.op}) on stream ${failure.stream}.`,
  ];
  return callout("bad", "alert", h("strong", {}, "Failed"), place, h("p", {}, failure.message));
}

const ENDINGS = { finished, deadlocked, failed };

export function mountBanner(store) {
  const banner = document.getElementById("banner");
  let shownNotices = "";
  store.subscribe(["run"], ({ run }) => {
    fill(banner, ENDINGS[run.status]?.(run, store));
    // Drawing the same notices again would close them under the reader.
    if (run.notices.join() !== shownNotices) showNotices(run.notices);
    shownNotices = run.notices.join();
  });
}
