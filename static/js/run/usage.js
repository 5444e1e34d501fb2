// What the run has cost so far, and how far its sink loop is.

import { fill, h } from "../lib/dom.js";
import { bytes, number } from "../lib/format.js";
import { meter } from "../shared/widgets.js";

const costs = (usage) => [
  ["Launches", number(usage.launches)],
  ["Host waits", number(usage.syncs)],
  ["Planned memory", bytes(usage.planned_bytes)],
  ["Pool", bytes(usage.pool_bytes)],
  ["Pool peak", bytes(usage.pool_peak_bytes)],
];

export function mountUsage(store) {
  store.subscribe(["run"], ({ sink, run: { usage, iteration, sink_size, forced_steps } }) => {
    const loop = [`${number(iteration)} of ${number(sink_size)} `, meter(iteration / sink_size)];
    const figures = [
      ...(sink_size > 1 ? [["Iteration", loop]] : []),
      ...(forced_steps > 0 ? [["Forced steps", number(forced_steps)]] : []),
      ...(sink.is_capture ? [] : costs(usage)),
    ];
    fill(
      document.getElementById("usage"),
      figures.map(([term, value]) => h("div", {}, h("dt", {}, term), " ", h("dd", {}, value))),
    );
  });
}
