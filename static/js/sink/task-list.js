import { fill, h, pane } from "../lib/dom.js";
import { duration, number } from "../lib/format.js";
import { VirtualList } from "../lib/virtual-list.js";
import { fetchTasks, markers, markSelection, tail, taskRow } from "../shared/tasks.js";
import { empty } from "../shared/widgets.js";

const HEADINGS = ["#", "", "Op", "Name or action", "Stream", "Simulated cost"];

function row(task, store) {
  return taskRow(
    task,
    store,
    h("strong", {}, task.op),
    h(
      "span",
      { class: "task-name" },
      task.type === "kernel" ? tail(task.name) : h("span", {}, task.summary),
      markers(task),
    ),
    h("span", {}, task.stream),
    h("span", {}, duration(task.cost_us)),
  );
}

function mountFilters(root, store) {
  const search = root.querySelector("[name=q]");
  const streams = root.querySelector("[name=stream]");
  for (const { id, tasks } of store.state.sink.stream_list) {
    streams.append(h("option", { value: id }, `Stream ${id} (${number(tasks)})`));
  }
  search.addEventListener("input", () => store.set({ query: search.value }));
  streams.addEventListener("change", () => {
    store.set({ stream: streams.value === "" ? null : Number(streams.value) });
  });
  store.subscribe(["query", "stream"], ({ query, stream }) => {
    if (search.value !== query) search.value = query;
    streams.value = stream ?? "";
  });
}

export function mountTaskList(store) {
  const { sink, selection } = store.state;
  const { root, body, note } = pane("tasks");
  const nothing = empty("No task matches.");
  body.before(
    h(
      "div",
      { class: "task-headings" },
      HEADINGS.map((text) => h("span", {}, text)),
    ),
  );
  fill(body, nothing);

  const list = new VirtualList(body, {
    total: sink.tasks,
    fetchPage: (offset, limit) =>
      fetchTasks(sink, { offset, limit, q: store.state.query.trim(), stream: store.state.stream }),
    renderRow: (task) => row(task, store),
    onRender() {
      nothing.hidden = list.total > 0;
      note.textContent =
        (list.total < sink.tasks ? `${number(list.total)} of ` : "") + number(sink.tasks);
      markSelection(list, store.state.selection);
    },
  });
  mountFilters(root, store);
  store.subscribe(["query", "stream"], () => list.reload());
  store.subscribe(["selection"], () => list.render());
  // Without a filter, a task's index is its row.
  if (selection !== null && !store.state.query && store.state.stream === null)
    list.reveal(selection);
}
