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

/** A button for each way of a switch that is next at `step`. The one taken is pressed. */
function branchButtons({ options, step, branch }, moves) {
  return options.map((option, way) => [
    " ",
    h(
      "button",
      {
        type: "button",
        "aria-pressed": branch !== undefined && String(way === branch),
        onclick: () => moves.takeBranch(way, step),
      },
      option,
    ),
  ]);
}

function paused(run, store, moves) {
  if (!run.pending_branch) return null;
  const { task, options } = run.pending_branch;
  const reason = [": ", taskLink(store, task), " switches on a value that is unknown here."];
  const buttons = branchButtons({ options, step: run.step }, moves);
  return callout("warn", "jump", h("strong", {}, "Pick a branch"), reason, buttons);
}

function picks(run, store, moves) {
  const line = (pick) =>
    h(
      "p",
      {},
      "The branch picked for ",
      taskLink(store, pick.task),
      ` after step ${number(pick.step)}:`,
      branchButtons(pick, moves),
    );
  return run.picks.length > 0 && callout("neutral", "jump", run.picks.map(line));
}

const BANNERS = { paused, finished, deadlocked, failed };

export function mountBanner(store, moves) {
  const banner = document.getElementById("banner");
  const drawNotices = changedOnly(showNotices);
  store.subscribe(["run", "shortfall"], ({ sink, run, shortfall }) => {
    fill(
      banner,
      shortfall && callout("warn", "pause", shortfall),
      BANNERS[run.status]?.(run, store, moves),
      picks(run, store, moves),
    );
    drawNotices(run.notices.filter((notice) => !sink.gaps.includes(notice)));
  });
}
