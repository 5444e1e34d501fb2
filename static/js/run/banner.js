import { fill, h } from "../lib/dom.js";
import { count, duration, number } from "../lib/format.js";
import { callout, showNotices } from "../shared/widgets.js";
import { failureDumpButton } from "./dumps.js";
import { taskLink } from "./links.js";

const RECORDS_NAMED = 3;

function finished(run, store) {
  const last = run.last_task !== null && [" The last was ", taskLink(store, run.last_task), "."];
  const extent = ` after ${count(run.step, "step")} and ${duration(run.time_us)} of simulated time.`;
  return callout("good", "check", h("strong", {}, "Finished"), extent, last);
}

/** The records that would release a stream, if it is stuck at a wait. */
function neededRecord(stream, run, store) {
  const event = run.events.find(({ waiting }) => waiting.includes(stream));
  if (!event) return null;
  if (event.record_tasks.length === 0) return " No task records it.";
  const links = event.record_tasks
    .slice(0, RECORDS_NAMED)
    .map((task, place) => [place > 0 && " or ", taskLink(store, task)]);
  const others = event.record_tasks.length - links.length;
  return [" It needs the record at ", links, others > 0 && `, or one of ${others} more`, "."];
}

function deadlocked(run, store) {
  const blocked = run.streams.filter(({ status }) => status === "blocked");
  const line = ({ id, task, waits_for }) =>
    h(
      "li",
      {},
      [`Stream ${id} is stuck at `, taskLink(store, task), `, waiting for ${waits_for}.`],
      neededRecord(id, run, store),
    );
  const lead = [h("strong", {}, "Deadlocked"), ` at step ${number(run.step)}: no stream can move.`];
  return callout("bad", "wait", lead, h("ul", {}, blocked.map(line)));
}

function failed(run, store) {
  const { failure } = run;
  const place = [
    " at ",
    taskLink(store, failure.task),
    ` (${failure.op}) on stream ${failure.stream}. `,
    run.mode === "sink" && failureDumpButton(run),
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
