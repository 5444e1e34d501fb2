// The plan's memory and simulated time, beside what no plan could beat.

import { fill, h } from "../lib/dom.js";
import { bytes, count, duration } from "../lib/format.js";
import { paneJob } from "../shared/pane-job.js";
import { isSmall } from "../shared/size.js";
import { bars, linkButton, muted } from "../shared/widgets.js";

const plain = (name) => h("span", {}, name);

function comparison(title, amounts, format) {
  const [achieved, bound] = Object.values(amounts);
  const ratio = bound > 0 && `: ${(achieved / bound).toFixed(2)} times the bound`;
  return achieved > 0 && [h("p", {}, muted(title, ratio)), bars(amounts, plain, format)];
}

function figures(plan, sink) {
  const best = plan.best_times.map(({ streams, time_us }) => [count(streams, "stream"), time_us]);
  const memory = { planned: plan.planned_bytes, "live at once": plan.live_bytes };
  const time = { taken: plan.time_us, "critical path": plan.critical_path_us };
  return [
    plan.status !== "finished" &&
      h("p", {}, `After ${count(plan.steps, "step")}, the run's status is ${plan.status}.`),
    comparison("Dynamic memory", memory, bytes),
    comparison("Simulated time", time, duration),
    plan.work_us > 0 && [
      h("p", {}, muted("Simulated time at best, by streams", sink.ranks > 1 && " per rank")),
      bars(Object.fromEntries(best), plain, duration),
    ],
  ];
}

export function planFigures(sink) {
  const box = h("div", { class: "plan" });
  async function measure() {
    const path = `/sinks/${sink.id}/plan`;
    const plan = await paneJob(box, { title: "Running the sink", path, retry: measure });
    if (plan) fill(box, figures(plan, sink));
  }
  if (isSmall(sink, sink.sink_size)) measure();
  else fill(box, linkButton("Run the sink once to measure it", measure));
  return box;
}
