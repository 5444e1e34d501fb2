// Breakpoints as data: their words, the tasks that they mark, and changes to the run's list.

import { h, icon } from "../lib/dom.js";

const WATCHES = {
  write: () => "is written",
  non_finite: () => "gets a NaN or infinity",
  above: ({ threshold }) => `goes above ${threshold}`,
  below: ({ threshold }) => `goes below ${threshold}`,
};

const CONCERNS = {
  task: (task, target) => target === task.index || target === task.name,
  op: (task, target) => target === task.op,
  label: (task, target) => task.kind === "label" && target === task.label,
  event: (task, target) => target === task.event,
};

export const isWatch = ({ kind }) => kind in WATCHES;

export function inWords(point) {
  const { kind, target, on_pass } = point;
  const condition = isWatch(point)
    ? `${target ?? "any tensor"} ${WATCHES[kind](point)}`
    : `${kind} ${target}`;
  return on_pass ? `${condition}, pass ${on_pass}` : condition;
}

function concerns({ kind, target }, task) {
  return CONCERNS[kind]?.(task, target) ?? task.outputs.some(({ name }) => name === target);
}

/** The mark of a task's row: "break", "watch" or "". */
export function stopOf({ breakpoints }, task) {
  const points = breakpoints.filter((point) => point.enabled && concerns(point, task));
  if (points.length === 0) return "";
  return points.every(isWatch) ? "watch" : "break";
}

const isOn = (kind, target) => (point) => point.kind === kind && point.target === target;

export function toggleStop(moves, kind, target) {
  moves.editBreakpoints((shown) => {
    const remove = shown.filter(isOn(kind, target));
    return remove.length > 0 ? { remove } : { add: [{ kind, target }] };
  });
}

export function stopButton(run, moves, kind, target, text) {
  const label = `Break on ${kind} ${target}`;
  return h(
    "button",
    {
      type: "button",
      class: text ? "stop-toggle" : "stop-toggle bare",
      title: label,
      "aria-label": label,
      "aria-pressed": String(run.breakpoints.some(isOn(kind, target))),
      onclick: () => toggleStop(moves, kind, target),
    },
    icon("idle"),
    text,
  );
}
