// The Log pane: what an error log shows, whether it was uploaded, dropped or searched for.

import { fill, h, pane } from "../lib/dom.js";
import { onDroppedFiles } from "../lib/dropped.js";
import { count } from "../lib/format.js";
import { explainFiles, firmTask, logFindings, searchText } from "../shared/logs.js";
import { tail } from "../shared/tasks.js";
import { badge, muted } from "../shared/widgets.js";

const MOST_TASKS = 30;
export const LONGEST_QUERY = 200;
// A log has an id, a code or a key.
const MAY_BE_LOG = /[\d=:]/;

let searched = { text: "", answer: null };

/** The server's answer, if the text of the search box is not for the list's own filter. */
export async function searchAsLog(store, text) {
  if (!MAY_BE_LOG.test(text) && text.length <= LONGEST_QUERY) return null;
  if (text !== searched.text) searched = { text, answer: searchText(store.state.sink.id, text) };
  const matches = await searched.answer;
  if (matches?.basis === "words") return text.length > LONGEST_QUERY ? matches : null;
  if (matches && matches !== store.state.log && text === store.state.query.trim())
    store.set({ log: matches, selection: firmTask(matches) });
  return matches;
}

export function mountLog(store) {
  const { sink } = store.state;
  const { root, body } = pane("log");
  const search = document.querySelector("#tasks [name=q]");
  const taskButton = (task) =>
    h(
      "button",
      { type: "button", onclick: () => store.set({ sought: { task: task.index } }) },
      h("strong", {}, task.op),
      tail(task.name),
      task.basis === "guess" && badge("warn", "guess"),
      muted(`task ${task.index} · stream ${task.stream}`),
    );
  let given = null;

  async function explain(files) {
    given = await explainFiles(sink.id, files);
    if (!given) return;
    const task = firmTask(given);
    const isChosen = files.length === 0 && (store.state.selection !== null || store.state.query);
    store.set({ log: given });
    if (!isChosen) store.set(task === null ? { selection: null } : { sought: { task } });
  }

  store.subscribe(["query"], () => store.set({ log: given }));
  store.subscribe(["log"], ({ log }) => {
    root.hidden = !log;
    if (!log) return;
    // The tasks of a search are in the list.
    const tasks = log === given ? log.tasks.slice(0, MOST_TASKS) : [];
    const left = log === given ? log.total - tasks.length : 0;
    const more = left > 0 && h("p", {}, `And ${count(left, "more task")}.`);
    const note = log.note !== "" && h("p", {}, log.note);
    fill(body, h("div", { class: "results" }, note, tasks.map(taskButton), more, logFindings(log)));
  });
  // The field would lose the log's line breaks.
  search.addEventListener("paste", (event) => {
    const text = event.clipboardData.getData("text").trim();
    if (!text.includes("\n")) return;
    event.preventDefault();
    store.set({ query: text });
  });
  onDroppedFiles(document.body, explain);
  if (sink.has_log) explain([]);
}
