// The step that last wrote a tensor's bytes.

import { h, icon } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { can } from "../../shared/capabilities.js";
import { fetchTask } from "../../shared/tasks.js";
import { muted } from "../../shared/widgets.js";

export async function origin({ store, moves }, state) {
  const { run, sink } = store.state;
  // What last wrote the bytes of an unwritten tensor has nothing to do with it.
  if (state.content === "unwritten") return null;
  if (!state.last_write) {
    const isOnDevice = state.content === "valid" && state.address !== null;
    return isOnDevice && can(run, "history") && muted("No task has written it.");
  }
  const { task: index, step } = state.last_write;
  const task = await fetchTask(sink, index);
  function goToWriter() {
    store.set({ selection: index });
    moves.seek(step);
  }
  return [
    h("button", { type: "button", onclick: goToWriter }, icon("jump"), "Who wrote this?"),
    h(
      "span",
      {},
      state.content === "overwritten" && muted("Overwritten by "),
      h("strong", {}, `${task.op}, task ${index}`),
      muted(` at step ${number(step)}`),
    ),
  ];
}
