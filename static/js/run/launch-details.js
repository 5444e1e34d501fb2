// One kernel task of an eager run, and its context.

import { h, icon } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { section } from "../shared/task-details.js";
import { tensorCard } from "../shared/tensor.js";
import { badge, empty, facts, muted } from "../shared/widgets.js";
import { stopButton, stopOn } from "./stops.js";
import { fetchStates, tensorStateCard } from "./tensor-state.js";

const KINDS = {
  kernel: "Runs a kernel",
  view: "Gives the same bytes another shape, and moves none",
  contiguous: "Packs a strided view into a new block",
  copy: "Copies one tensor into another",
  queue: "Uses a queue",
};

const placed = (operand) => ({ ...operand, region: operand.contiguous ? "contiguous" : "strided" });

export async function launchDetails(store, moves, { run, launches }, index) {
  if (launches === null) return empty("Loading…");
  const launch = launches.find((candidate) => candidate.index === index);
  if (!launch && index === run.failure?.task)
    return empty(`The host failed while preparing launch ${index}, so it was never queued.`);
  if (!launch) return empty(`Launch ${index} is not in the launch queue at this step.`);
  // Further from the position, a name and an address may belong to another pass.
  const isCurrent = index === run.step || index === run.step - 1;
  const states = await fetchStates(run, isCurrent ? [...launch.inputs, ...launch.outputs] : []);

  function card(operand) {
    const state = states.get(operand.name);
    return state?.content === "valid" && state.address === operand.address
      ? tensorStateCard(store, moves, placed(operand), state)
      : tensorCard(placed(operand));
  }

  // The outputs of a launch that is not done hold nothing that it wrote.
  const output = (operand) =>
    launch.status === "done" ? card(operand) : tensorCard(placed(operand));
  return [
    h(
      "p",
      { class: "task-heading", "data-kind": launch.kind },
      icon(launch.kind),
      h("strong", {}, launch.op),
      muted(`launch ${index} on stream ${launch.stream}`),
      badge("neutral", launch.kind),
    ),
    facts([
      ["Name", launch.name],
      ["Does", KINDS[launch.kind]],
      ["Time", `${duration(launch.start_us)} to ${duration(launch.end_us)} simulated`],
      ["Host", launch.after_sync ? "Waited for the device first" : null],
    ]),
    h(
      "div",
      { class: "task-actions" },
      h("p", { class: "task-moves" }, stopButton(run, moves, stopOn("task", launch.name), "Break")),
    ),
    launch.inputs.length > 0 && section("Input addresses", launch.inputs.map(card)),
    launch.outputs.length > 0 && section("Output addresses", launch.outputs.map(output)),
  ];
}
