import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, duration, number } from "../lib/format.js";
import { changedOnly } from "../lib/pacing.js";
import { can } from "../shared/capabilities.js";
import { inWords, noteList } from "../shared/diagnostics.js";
import { streamPlace } from "../shared/ranks.js";
import { callout, showNotices } from "../shared/widgets.js";
import { failureDumpButton } from "./dumps.js";
import { taskLink } from "./links.js";

function finished(run, store) {
  const last = run.last_task !== null && [" The last was ", taskLink(store, run.last_task), "."];
  const extent = ` after ${count(run.step, "step")} and ${duration(run.time_us)} of simulated time.`;
  return callout("good", "check", h("strong", {}, "Finished"), extent, last);
}

async function explainHang(box, run, store, moves) {
  const { finding } = await get(`/runs/${run.id}/hang`);
  if (!finding || store.state.run !== run) return;
  store.set({ culprits: finding.culprit_ranks });
  const links = {
    onTask: (task) => store.set({ selection: task }),
    onStep: (step) => moves.seek(step),
  };
  fill(box, ` (${inWords(finding.cause ?? finding.kind)}). ${finding.message}`);
  box.after(noteList(store.state.sink, finding, links) || "");
}

function deadlocked(run, store, moves) {
  const reason = h("span", {}, ": no stream can move.");
  explainHang(reason, run, store, moves);
  const lead = [h("strong", {}, "Deadlocked"), ` at step ${number(run.step)}`];
  return callout("bad", "wait", lead, reason);
}

function failed(run, store) {
  const { failure } = run;
  const place = [
    " at ",
    taskLink(store, failure.task),
    ` (${failure.op}) on ${streamPlace(store.state.sink, failure.stream)}. `,
    can(run, "dumps") && failureDumpButton(run),
  ];
  return callout("bad", "alert", h("strong", {}, "Failed"), place, h("p", {}, failure.message));
}

function paused(run, store, moves) {
  if (!run.pending_branch) return null;
  const { task, options } = run.pending_branch;
  const pick = (option, branch) => [
    " ",
    h("button", { type: "button", onclick: () => moves.takeBranch(branch) }, option),
  ];
  const reason = [": ", taskLink(store, task), " switches on a value that is unknown here."];
  return callout("warn", "jump", h("strong", {}, "Pick a branch"), reason, options.map(pick));
}

const BANNERS = { paused, finished, deadlocked, failed };

export function mountBanner(store, moves) {
  const banner = document.getElementById("banner");
  const drawNotices = changedOnly(showNotices);
  store.subscribe(["run"], ({ sink, run }) => {
    fill(banner, BANNERS[run.status]?.(run, store, moves));
    drawNotices(run.notices.filter((notice) => !sink.gaps.includes(notice)));
  });
}
