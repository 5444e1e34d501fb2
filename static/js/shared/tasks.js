// Fetching tasks, and how a task looks in a list.

import { get } from "../lib/api.js";
import { h, icon } from "../lib/dom.js";

const TASKS_KEPT = 5000;

// A page shows one sink, whose tasks never change. These are the latest to arrive, by index.
const known = new Map();

function remember(task) {
  known.delete(task.index);
  known.set(task.index, task);
  if (known.size > TASKS_KEPT) known.delete(known.keys().next().value);
  return task;
}

export const fetchTask = async (sink, index) =>
  known.get(index) ?? remember(await get(`/sinks/${sink.id}/tasks/${index}`));

export async function fetchTasks(sink, query) {
  const page = await get(`/sinks/${sink.id}/tasks`, query);
  page.items.forEach(remember);
  return page;
}

/** A name that loses its start when it does not fit, since scoped names differ at the end. */
export const tail = (name) => h("span", { class: "tail", title: name }, h("bdi", {}, name));

const RIGHT_TO_LEFT = /[\u0590-\u08ff]/;

/** What a task does. Unless each is set apart, two right-to-left names would swap places. */
export const summaryOf = ({ summary }) =>
  RIGHT_TO_LEFT.test(summary)
    ? summary.split(/( → |, )/).map((part) => h("bdi", { dir: "ltr" }, part))
    : summary;

const MARKERS = [
  { flag: "atomic", symbol: "atomic", word: "atomic" },
  { flag: "dynamic", symbol: "host", word: "host-driven" },
  { flag: "dump", symbol: "download", word: "dump" },
];

/** What sets a task apart from the others of its type. A narrow list keeps only the icons. */
export const markers = (task) =>
  MARKERS.filter(({ flag }) => task[flag]).map(({ symbol, word }) =>
    h(
      "span",
      { class: "marker", "data-kind": symbol, title: word },
      icon(symbol),
      h("span", {}, word),
    ),
  );

/** A row that selects its task: the index and icon, then `cells`. */
export function taskRow(task, store, ...cells) {
  return h(
    "button",
    {
      type: "button",
      class: "task-row",
      title: task.summary,
      "data-kind": task.kind,
      "data-replay": task.replay || null,
      onclick: () => store.set({ selection: task.index }),
    },
    h("span", { class: "task-index" }, task.index),
    icon(task.kind),
    cells,
  );
}

export function markSelection(list, selection) {
  for (const { item, element } of list.rows) {
    element.setAttribute("aria-pressed", item.index === selection);
  }
}
