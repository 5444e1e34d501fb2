import { fill, h, icon, pane } from "../lib/dom.js";
import { newestOnly } from "../lib/pacing.js";
import { taskDetails } from "../shared/task-details.js";
import { fetchTask } from "../shared/tasks.js";
import { operandCard, tensorCard } from "../shared/tensor.js";
import { empty } from "../shared/widgets.js";
import { taskEdits } from "./editing.js";

async function details({ sink, selection }) {
  if (selection === null || selection >= sink.tasks) {
    const hasAddresses = sink.is_runnable && !sink.is_capture;
    return empty(
      icon("kernel"),
      h("strong", {}, "No task selected"),
      `Choose one to see its operands and ${hasAddresses ? "their addresses" : "its line"}.`,
    );
  }
  const task = await fetchTask(sink, selection);
  return taskDetails(
    sink,
    task,
    (tensor) => (sink.is_capture ? operandCard(tensor) : tensorCard(tensor)),
    sink.is_runnable && !sink.is_capture && taskEdits(sink, task),
  );
}

export function mountTask(store) {
  const { body } = pane("task");
  store.subscribe(
    ["selection"],
    newestOnly(async (state) => fill(body, await details(state))),
  );
}
