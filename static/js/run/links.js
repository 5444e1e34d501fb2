// Links from any pane to a task or to a moment of the run.

import { number } from "../lib/format.js";
import { taskNoun } from "../shared/capabilities.js";
import { linkButton, muted } from "../shared/widgets.js";

export function taskLink(store, index) {
  const noun = taskNoun(store.state.run);
  return linkButton(`${noun} ${index}`, () => store.set({ selection: index }), `Show this ${noun}`);
}

export const stepLink = (moves, step) =>
  linkButton(`step ${number(step)}`, () => moves.seek(step), "Go to this step");

/** One execution of a task: its task can be selected, and its step gone back to. */
export function occurrenceLinks(store, moves, occurrence) {
  if (!occurrence) return muted("none");
  const { task, step } = occurrence;
  return [taskLink(store, task), muted(" at "), stepLink(moves, step)];
}
