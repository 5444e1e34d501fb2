import { get } from "../lib/api.js";
import { fill, h, pane } from "../lib/dom.js";
import { can } from "../shared/capabilities.js";
import { taskDetails } from "../shared/task-details.js";
import { empty } from "../shared/widgets.js";
import { dynamicKernel } from "./dynamic-kernel.js";
import { launchDetails } from "./launch-details.js";
import { whenAtRest } from "./moves.js";
import { shownTask } from "./selection.js";
import { paneContext } from "./tabs.js";
import { taskActions } from "./task-actions.js";
import { tensorStateCard } from "./tensor-state.js";

async function sinkTaskDetails(store, moves, { sink, run }, index) {
  const given = run.details?.selected;
  const { task, tensors, latest_pass, dynamic_kernel } =
    given?.task.index === index ? given : await get(`/runs/${run.id}/tasks/${index}`);
  const states = new Map(tensors.map((state) => [state.name, state]));
  const card = (tensor) => tensorStateCard(store, moves, tensor, states.get(tensor.name));
  return taskDetails(sink, task, card, [
    taskActions(store, moves, run, task, latest_pass),
    dynamic_kernel && dynamicKernel(dynamic_kernel, task),
  ]);
}

export function mountTask(store, moves) {
  const { root, body, note } = pane("task");
  const hasTasks = can(store.state.run, "tasks");
  const details = hasTasks ? sinkTaskDetails : launchDetails;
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
