import { h, icon } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { taskQuestions, tensorQuestion } from "../why/questions.js";
import { streamPlace } from "./ranks.js";
import { actionOf, sourceLine } from "./sources.js";
import { summaryOf } from "./tasks.js";
import { badge, facts, muted } from "./widgets.js";

const FLAGS = {
  dynamic: "The host drives it, since a shape is known only at run time",
  atomic: "It adds its result to what its outputs hold",
  opaque: "What it computes is unknown",
  dump: "It is flagged for a data dump",
};

export const section = (title, ...content) => [h("h3", {}, title), content];

function origins(sink, { name, source, callers, replay }) {
  if (!sink.is_capture)
    return [
      ["Name", name],
      ["Source", source === name ? null : source],
    ];
  return [
    ["Called from", [...new Set(callers.toReversed())].join(", ")],
    ["Replay", replay || null],
  ];
}

/** Everything about a task. `renderTensor` draws each of its operands, which follow `extra`. */
export function taskDetails(sink, task, renderTensor, extra) {
  const flags = Object.keys(FLAGS).filter(
    (flag) => task[flag] && sink.is_runnable && !sink.is_capture,
  );
  const attributes = Object.entries(task.attrs).map(([name, value]) => [
    name,
    JSON.stringify(value),
  ]);
  const operand = (tensor) => [renderTensor(tensor), sink.is_runnable && tensorQuestion(tensor)];
  const operands = { Inputs: task.inputs, Outputs: task.outputs, Workspaces: task.workspaces };
  return [
    h(
      "p",
      { class: "task-heading", "data-kind": task.kind },
      icon(task.kind),
      h("strong", {}, sink.is_capture ? actionOf(task) : task.op),
      muted(`task ${task.index} on ${streamPlace(sink, task.stream)}`),
      flags.map((flag) =>
        h(
          "span",
          { title: FLAGS[flag] },
          badge("neutral", flag === "dynamic" ? "host-driven" : flag),
        ),
      ),
    ),
    sink.is_capture &&
      task.source !== "" &&
      h("div", { class: "quotes" }, h("p", { class: "quote" }, sourceLine(task))),
    facts([
      ...origins(sink, task),
      ["Does", task.type === "kernel" ? null : summaryOf(task)],
      [
        "Cost",
        !sink.is_runnable
          ? null
          : `${duration(task.cost_us)} simulated${task.engine && !sink.is_capture ? `, on ${task.engine}` : ""}`,
      ],
    ]),
    extra,
    sink.is_runnable && taskQuestions(task),
    Object.entries(operands).map(
      ([title, tensors]) => tensors.length > 0 && section(title, tensors.map(operand)),
    ),
    attributes.length > 0 && section("Attributes", facts(attributes)),
  ];
}
