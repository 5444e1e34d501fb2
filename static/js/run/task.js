import { fill, pane } from "../lib/dom.js";
import { newestOnly } from "../lib/store.js";
import { taskDetails } from "../shared/task-details.js";
import { fetchTask } from "../shared/tasks.js";
import { empty } from "../shared/widgets.js";
import { fetchStates, tensorStateCard } from "./tensor-state.js";

/** The task to show and why. At either end of a run, the nearest thing to what was asked for. */
function shownTask({ run, selection }) {
  const candidates = [
    [Number.isInteger(selection) ? selection : null, "selected"],
    [selection === "last" ? run.last_task : null, "just ran"],
    [run.failure?.task, "failed"],
    [run.next_task, "runs next"],
    [run.streams.find(({ status }) => status === "blocked")?.task, "blocked"],
    [run.last_task, "ran last"],
  ];
  return candidates.find(([index]) => Number.isInteger(index)) ?? [null, ""];
}

export function mountTask(store, moves) {
  const { root, body, note } = pane("task");

  async function show(state) {
    const [index, reason] = shownTask(state);
    if (index === null) return fill(body, empty("No task runs."));
    const task = await fetchTask(state.sink, index);
    const states = await fetchStates(state.run, [
      ...task.inputs,
      ...task.outputs,
      ...task.workspaces,
    ]);
    note.textContent = reason;
    const card = (tensor) => tensorStateCard(store, moves, tensor, states.get(tensor.name));
    return fill(body, taskDetails(task, card));
  }

  for (const button of root.querySelectorAll("[data-follow]")) {
    const { follow } = button.dataset;
    button.addEventListener("click", () => store.set({ selection: follow }));
    store.subscribe(["selection"], ({ selection }) => {
      button.setAttribute("aria-pressed", selection === follow);
    });
  }
  store.subscribe(["run", "selection"], newestOnly(show));
}
