// What the graph costs as a sink and op by op.

import { fill, h, pane } from "../lib/dom.js";
import { bytes, duration, number } from "../lib/format.js";
import { paneJob } from "../shared/pane-job.js";
import { isSmall } from "../shared/size.js";
import { empty, linkButton, meter, muted } from "../shared/widgets.js";

// The server runs the model twice, so a larger one waits for a click.
const MOST_TASKS_UNASKED = 20_000;

const MODES = ["sink", "eager"];
const MEASURES = [
  ["Simulated time", duration, ({ time_us }) => time_us],
  ["Launches", number, ({ usage }) => usage.launches],
  ["Host waits", number, ({ usage }) => usage.syncs],
  ["Peak memory", bytes, ({ usage }) => usage.planned_bytes + usage.pool_peak_bytes],
];
const CUT_SHORT = {
  paused: "stopped at the step limit",
  deadlocked: "deadlocked",
  failed: "failed",
};

function measure(comparison, [title, format, read]) {
  const largest = Math.max(...MODES.map((mode) => read(comparison[mode]))) || 1;
  return MODES.map((mode, line) => [
    h("span", {}, line === 0 && title),
    muted(mode),
    h("span", { "data-mode": mode }, meter(read(comparison[mode]) / largest)),
    h("strong", {}, format(read(comparison[mode]))),
  ]);
}

function verdict(comparison) {
  if (comparison.same_outputs !== null)
    return comparison.same_outputs ? "Both give the same outputs." : "Their outputs differ.";
  const ends = MODES.filter((mode) => comparison[mode].status !== "finished").map(
    (mode) => `The ${mode} run ${CUT_SHORT[comparison[mode].status]}.`,
  );
  return `${ends.join(" ")} The figures go only that far.`;
}

function results(comparison) {
  const rows = MEASURES.map((row) => h("div", {}, measure(comparison, row)));
  return h("div", { class: "measures" }, rows, h("p", {}, muted(verdict(comparison))));
}

export function mountComparison({ state: { sink } }) {
  if (sink.kind !== "graph" || sink.ranks > 1) return;
  const { body } = pane("comparison");

  async function compare() {
    const comparison = await paneJob(body, {
      title: "Running both modes",
      method: "POST",
      path: `/sinks/${sink.id}/comparison`,
      retry: compare,
    });
    if (comparison) fill(body, results(comparison));
  }

  const offer = linkButton("Compare the modes", compare);
  if (isSmall(sink, sink.sink_size, MOST_TASKS_UNASKED)) compare();
  else fill(body, empty("This runs the graph once as a sink, and once op by op.", offer));
}
