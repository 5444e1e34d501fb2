import { fill, h, pane } from "../lib/dom.js";
import { newestOnly } from "../lib/store.js";
import { fetchTask } from "../shared/tasks.js";
import { empty } from "../shared/widgets.js";
import { Arrows } from "./arrows.js";
import { Lane } from "./lane.js";

function wakeWhenSeen(lane) {
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
    observer.disconnect();
    lane.wake();
  });
  observer.observe(lane.element);
}

export function mountStreams(store) {
  const { body, note } = pane("streams");
  const lanes = new Map();
  const arrows = new Arrows(lanes, store);
  for (const { id } of store.state.run.streams)
    lanes.set(id, new Lane(id, store, () => arrows.redraw()));
  const elements = [...lanes.values()].map(({ element }) => element);
  note.textContent = lanes.size;
  fill(
    body,
    lanes.size
      ? h("div", { class: "lanes" }, elements, arrows.element)
      : empty("This sink has no tasks."),
  );
  lanes.forEach(wakeWhenSeen);

  async function revealSelection({ sink, selection }) {
    for (const lane of lanes.values()) lane.markRows();
    // A row that was just clicked must stay under the pointer.
    if (!Number.isInteger(selection) || document.activeElement.matches(".task-row")) return;
    const { stream, position } = await fetchTask(sink, selection);
    lanes.get(stream).reveal(position);
  }

  store.subscribe(["run"], ({ run }) => {
    for (const stream of run.streams) lanes.get(stream.id).update(stream);
  });
  store.subscribe(["selection"], newestOnly(revealSelection));
}
