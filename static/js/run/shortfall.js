// Why a move did not get where it was sent.

import { limits } from "../lib/api.js";
import { count } from "../lib/format.js";

/** If a move to a task passed none, and only ran out of steps to take: what to say instead. */
export function missedTask({ task, backwards }, from, to) {
  if (task === undefined) return null;
  if (backwards)
    return to.step === 0 && (to.next_task !== task || from.step === 0)
      ? `Task ${task} has not run before this step.`
      : null;
  if (from.next_task === task && to.next_task === null)
    return `Task ${task} is next already, and has no later pass.`;
  return to.status === "finished" && `Task ${task} does not run after this step.`;
}

/** If only the step limit stopped a move: what to say. */
export function stoppedAtLimit({ task, step }, from, to) {
  const isStopped = to.status === "paused" && to.step > 0 && !to.pending_branch;
  const hasArrived =
    step === undefined
      ? task === undefined
        ? to.hits.length > 0
        : to.next_task === task
      : to.step === step;
  if (!isStopped || hasArrived || Math.abs(to.step - from.step) < limits.max_steps) return null;
  return (
    `Paused at the limit of ${count(limits.max_steps, "step")} for one move: the model may loop ` +
    "for ever. Move again to go on, or raise TASKSINK_MAX_STEPS."
  );
}
