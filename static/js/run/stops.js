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

/** A switch for the breakpoints that `fits`. With none of them enabled, it sets `fresh`. */
function stopSwitch(fresh, fits) {
  const enabled = (points) => points.filter((point) => point.enabled && fits(point));
  return {
    label: `Break on ${fresh.kind} ${fresh.target}`,
    isSet: (run) => enabled(run.breakpoints).length > 0,
    toggle: (moves) =>
      moves.editBreakpoints((shown) => {
        const remove = enabled(shown);
        return remove.length > 0 ? { remove } : { add: [fresh] };
      }),
  };
}

/** The switch of a label, an event, or the name of a launch. */
export const stopOn = (kind, target) => stopSwitch({ kind, target }, isOn(kind, target));

/** The switch of a task's dot, which a breakpoint by index, name, op, label or event may set. */
export const stopAt = (task, fresh = { kind: "task", target: task.index }) =>
  stopSwitch(fresh, (point) => !isWatch(point) && concerns(point, task));

export function stopButton(run, moves, stop, text) {
  return h(
    "button",
    {
      type: "button",
      class: text ? "stop-toggle" : "stop-toggle bare",
      title: stop.label,
      "aria-label": stop.label,
      "aria-pressed": String(stop.isSet(run)),
      onclick: () => stop.toggle(moves),
    },
    icon("idle"),
    text,
  );
}
