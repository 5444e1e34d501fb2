// The five phases of a dynamic kernel's latest launch, and planned against actual shapes.

import { h, icon } from "../lib/dom.js";
import { address, bytes, count, dims, duration } from "../lib/format.js";
import { section } from "../shared/task-details.js";
import { tail } from "../shared/tasks.js";
import { muted, table } from "../shared/widgets.js";

const line = (...content) => h("p", {}, content);
const code = (text) => h("code", {}, text);

function initialize(kernel, task) {
  const open = [
    kernel.is_input_dynamic_shape && "inputs",
    kernel.is_output_dynamic_shape && "outputs",
  ].filter(Boolean);
  const needed = kernel.depend_list.map((slot) => `input ${slot}`);
  return [
    line(`${kernel.kernel_type ?? task.op} kernel; dynamic ${open.join(" and ") || "values"}`),
    kernel.have_depends && line(`Depends on ${needed.join(", ")}`),
  ];
}

const shapeRuleInputs = ({ read_back, inputs }) => [
  Object.entries(read_back).map(([name, values]) =>
    line(`Read back ${name} = `, code(values.join(", "))),
  ),
  inputs.map(
    ({ name, nops }) => nops.length > 0 && line(`Nop chain of ${name}: ${nops.join(", ")}`),
  ),
];

const inferShape = (kernel) => [
  shapeRuleInputs(kernel),
  kernel.outputs.map(({ name, inferred, largest }) =>
    line(`${name} `, code(dims(inferred)), largest && [", at most ", code(dims(largest))]),
  ),
];

const updateArgs = ({ inputs, outputs, workspace_bytes }) =>
  line(
    `Bound ${count(inputs.length, "input")} and ${count(outputs.length, "output")}`,
    workspace_bytes > 0 && `, with ${bytes(workspace_bytes)} of workspace`,
  );

const execute = ({ kernel_us }) => line(`Ran for ${duration(kernel_us)} simulated`);

const postExecute = ({ outputs }) =>
  outputs.map((output) =>
    line(
      `${output.name} `,
      code(dims(output.actual)),
      output.largest && " read back,",
      output.address !== null && [" at ", code(address(output.address))],
    ),
  );

const PHASES = [
  { key: "initialize", title: "Initialize", result: initialize },
  { key: "infer_shape", title: "InferShape", result: inferShape, beforeFailing: shapeRuleInputs },
  { key: "update_args", title: "UpdateArgs", result: updateArgs },
  { key: "execute", title: "Execute", result: execute },
  { key: "post_execute", title: "PostExecute", result: postExecute },
];
const ICONS = { done: "check", failed: "cross", "not reached": "idle" };

function outcomeOf(place, phase) {
  if (place === 0 || phase === "done") return "done";
  const failedAt = PHASES.findIndex(({ key }) => key === phase);
  if (place === failedAt) return "failed";
  return place < failedAt ? "done" : "not reached";
}

function phases(kernel, task) {
  const item = ({ title, result, beforeFailing }, place) => {
    const outcome = outcomeOf(place, kernel.phase);
    return h(
      "li",
      { "data-outcome": outcome },
      icon(ICONS[outcome]),
      h("strong", {}, title),
      h(
        "div",
        {},
        outcome === "done" ? result(kernel, task) : outcome,
        outcome === "failed" && beforeFailing?.(kernel),
      ),
    );
  };
  return h("ul", { class: "phases" }, PHASES.map(item));
}

function cost({ phase, host_us, readback_us }) {
  const waiting = readback_us > 0 && `, and ${duration(readback_us)} reading back`;
  const text = [`Simulated cost on the host: ${duration(host_us)} to launch`, waiting, "."];
  return phase !== null && h("p", { class: "host-cost" }, muted(text));
}

function shapes({ inputs, outputs }) {
  const row = (role) => (operand) => [
    muted(role),
    tail(operand.name),
    code(dims(operand.planned)),
    operand.actual ? code(dims(operand.actual)) : muted("not yet"),
  ];
  const rows = [...inputs.map(row("in")), ...outputs.map(row("out"))];
  return h("div", { class: "shapes" }, table(["Role", "Tensor", "Planned", "Actual"], rows));
}

/** The part of the task pane that only a dynamic kernel has. */
export function dynamicKernel(kernel, task) {
  const which = kernel.phase === null ? "not launched yet" : `launch ${kernel.launches}`;
  return [
    section(`Dynamic kernel: ${which}`, phases(kernel, task), cost(kernel)),
    section("Shapes", shapes(kernel)),
  ];
}
