import { fill, h, pane } from "../lib/dom.js";
import { duration, number, sentence } from "../lib/format.js";
import { lookBadge } from "../shared/diagnostics.js";
import { FoldingList } from "../shared/folding-list.js";
import { rankOf, streamPlace } from "../shared/ranks.js";
import { actionOf, sourceLine } from "../shared/sources.js";
import { markers, markSelection, summaryOf, tail, taskRow } from "../shared/tasks.js";
import { badge, empty } from "../shared/widgets.js";
import { searchAsLog } from "./log.js";

const figureCell = (name, value) => h("span", { "data-column": name }, value);

const headings = ({ ranks, is_runnable, is_capture }) => [
  h("span", { class: "task-index" }, "#"),
  ["", "Op", is_capture ? "Source line" : "Name or action"].map((text) => h("span", {}, text)),
  is_capture
    ? figureCell("place", "Stream")
    : [
        ranks > 1 && figureCell("rank", "Rank"),
        is_runnable && [figureCell("stream", "Stream"), figureCell("cost", "Simulated cost")],
      ],
];

function capturedRow(task, store) {
  const place = streamPlace(store.state.sink, task.stream);
  return taskRow(
    task,
    store,
    h("strong", {}, actionOf(task)),
    h("span", { class: "task-name" }, sourceLine(task), h("span", { class: "flag" })),
    h("span", { "data-column": "place", title: place }, place),
  );
}

function row(task, store) {
  const rank = rankOf(store.state.sink, task.stream);
  return taskRow(
    task,
    store,
    h("strong", {}, task.op),
    h(
      "span",
      { class: "task-name" },
      task.type === "kernel" ? tail(task.name) : h("span", {}, summaryOf(task)),
      markers(task),
      h("span", { class: "flag" }),
    ),
    rank !== null && figureCell("rank", rank),
    store.state.sink.is_runnable && [
      figureCell("stream", task.stream),
      figureCell("cost", duration(task.cost_us)),
    ],
  );
}

/** For each task that the report names, how to draw its flag. Its first finding wins. */
function flagsOf({ findings, unreached }) {
  const neverRan = () => badge("neutral", "unreached");
  const flags = new Map(unreached.map((task) => [task, neverRan]));
  const onlyWaits = () => badge("neutral", "held up");
  for (const { tasks, severity, kind, ...blame } of findings.toReversed()) {
    const isDecided = blame.culprits.length + blame.culprit_ranks.length > 0;
    const innocent = new Set(isDecided ? blame.victims : []).difference(new Set(blame.culprits));
    for (const task of tasks)
      flags.set(task, innocent.has(task) ? onlyWaits : () => lookBadge(severity, kind));
  }
  return flags;
}

function markFlags(list, flags) {
  for (const { item, element } of list.rows) {
    const place = element.querySelector(".flag");
    if (flags.has(item.index) && !place.hasChildNodes()) place.append(flags.get(item.index)());
  }
  for (const { group, element } of list.groupRows) {
    const flagged = [...flags.keys()].find((task) => group.first <= task && task <= group.last);
    fill(element.querySelector(".flag"), flags.get(flagged)?.());
  }
}

function mountFilters(root, store) {
  const search = root.querySelector("[name=q]");
  const streams = root.querySelector("[name=stream]");
  const { sink } = store.state;
  for (const { id, tasks } of sink.stream_list) {
    const place = sentence(streamPlace(sink, id));
    streams.append(h("option", { value: id }, `${place} (${number(tasks)})`));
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
  const { sink } = store.state;
  const { root, body, note } = pane("tasks");
  root.classList.toggle("captured", sink.is_capture);
  let flags = new Map();
  const nothing = empty("No task matches.");
  body.before(h("div", { class: "task-headings" }, headings(sink)));
  fill(body, nothing);

  const list = new FoldingList(body, sink, {
    total: sink.tasks,
    filter: () => ({ q: store.state.query.trim(), stream: store.state.stream }),
    pick: async ({ q }) => (await searchAsLog(store, q))?.tasks,
    renderRow: (task) => (sink.is_capture ? capturedRow : row)(task, store),
    onRender() {
      nothing.hidden = list.total > 0;
      note.textContent =
        (list.total < sink.tasks ? `${number(list.total)} of ` : "") + number(sink.tasks);
      markSelection(list, store.state.selection);
      markFlags(list, flags);
    },
  });
  mountFilters(root, store);
  let loaded;
  store.subscribe(["query", "stream"], () => {
    loaded = list.reload();
  });
  store.subscribe(["report"], ({ report, selection, query, stream }) => {
    if (report) flags = flagsOf(report);
    // Findings take room from the list. Without a filter, a task's index is its row.
    if (selection !== null && !query && stream === null)
      requestAnimationFrame(() => list.reveal(selection));
    list.render();
  });
  store.subscribe(["sought"], async ({ sought }) => {
    if (!sought) return;
    store.set({ query: "", stream: null, selection: sought.task });
    await loaded;
    list.reveal(sought.task);
  });
  store.subscribe(["selection"], () => list.render());
}
