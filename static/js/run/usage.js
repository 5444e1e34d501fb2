// What the run has cost so far, and how far its sink loop is.

import { fill, h } from "../lib/dom.js";
import { bytes, number } from "../lib/format.js";
import { changedOnly } from "../lib/pacing.js";
import { meter } from "../shared/widgets.js";

const costs = (usage) => [
  ["Launches", number(usage.launches)],
  ["Host waits", number(usage.syncs)],
  ["Planned memory", bytes(usage.planned_bytes)],
  ["Pool", bytes(usage.pool_bytes)],
  ["Pool peak", bytes(usage.pool_peak_bytes)],
];

export function mountUsage(store) {
  const draw = changedOnly((usage, iteration, size, forcedSteps) => {
    const loop = [`${number(iteration)} of ${number(size)} `, meter(iteration / size)];
    const figures = [
      ...(size > 1 ? [["Iteration", loop]] : []),
      ...(forcedSteps > 0 ? [["Forced steps", number(forcedSteps)]] : []),
      ...(store.state.sink.is_capture ? [] : costs(usage)),
    ];
    fill(
      document.getElementById("usage"),
      figures.map(([term, value]) => h("div", {}, h("dt", {}, term), " ", h("dd", {}, value))),
    );
  });
  store.subscribe(["run"], ({ run }) =>
    draw(run.usage, run.iteration, run.sink_size, run.forced_steps),
  );
}
