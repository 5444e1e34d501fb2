import { fill, h, pane } from "../lib/dom.js";
import { can } from "../shared/capabilities.js";
import { taskDetails } from "../shared/task-details.js";
import { fetchTask, fetchTasks, knownTask } from "../shared/tasks.js";
import { empty } from "../shared/widgets.js";
import { fetchDynamicKernel } from "./dynamic-kernel.js";
import { launchDetails } from "./launch-details.js";
import { whenAtRest } from "./moves.js";
import { shownTask } from "./selection.js";
import { paneContext } from "./tabs.js";
import { fetchLatestPass, taskActions } from "./task-actions.js";
import { fetchStates, tensorStateCard } from "./tensor-state.js";

const TASKS_AHEAD = 32;

async function sinkTaskDetails(store, moves, { sink, run }, index) {
  // With no await, the requests leave before the other panes draw, and are answered meanwhile.
  const task = knownTask(index) ?? (await fetchTask(sink, index));
  const [states, dynamicKernel, latest] = await Promise.all([
    fetchStates(run, [...task.inputs, ...task.outputs, ...task.workspaces]),
    fetchDynamicKernel(run, task),
    fetchLatestPass(run, index),
  ]);
  const card = (tensor) => tensorStateCard(store, moves, tensor, states.get(tensor.name));
  return taskDetails(sink, task, card, [
    taskActions(store, moves, run, task, latest),
    dynamicKernel,
  ]);
}

/** Gives a function that fetches the tasks just ahead of the stream that moves next. */
function readingAhead(sink) {
  const starts = new Map();
  return ({ streams, next_task }) => {
    const stream = streams.find(({ task }) => task !== null && task === next_task);
    if (!stream) return;
    const used = stream.position - starts.get(stream.id);
    if (used >= 0 && used < TASKS_AHEAD - 1) return;
    starts.set(stream.id, stream.position);
    fetchTasks(sink, { stream: stream.id, offset: stream.position, limit: TASKS_AHEAD });
  };
}

export function mountTask(store, moves) {
  const { root, body, note } = pane("task");
  const hasTasks = can(store.state.run, "tasks");
  const details = hasTasks ? sinkTaskDetails : launchDetails;
  const readAhead = readingAhead(store.state.sink);
  const content = h("div", {}, empty("Loading…"));
  const neighbours = h("div");
  fill(body, content, neighbours);
  if (hasTasks)
    import("./neighbours.js").then(({ mount }) => mount(neighbours, paneContext(store, moves)));

  async function show(state) {
    const [index, reason] = shownTask(state);
    const shown = index !== null && (await details(store, moves, state, index));
    fill(content, shown || empty("No task runs."));
    note.textContent = reason;
    // A step then has to wait only for its task's values.
    if (hasTasks) readAhead(state.run);
  }

  for (const button of root.querySelectorAll("[data-follow]")) {
    const { follow } = button.dataset;
    button.addEventListener("click", () => store.set({ selection: follow }));
    store.subscribe(["selection"], ({ selection }) => {
      button.setAttribute("aria-pressed", selection === follow);
    });
  }
  store.subscribe([hasTasks ? "run" : "launches", "selection", "findings"], whenAtRest(show));
}
