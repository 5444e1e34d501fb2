// Finds tasks and tensors by name, or the task that a pasted device log is about.

import { fill, h, icon } from "../lib/dom.js";
import { onDroppedFiles } from "../lib/dropped.js";
import { number } from "../lib/format.js";
import { newestOnly } from "../lib/pacing.js";
import { explainFiles, logFindings, searchText } from "../shared/logs.js";
import { streamPlace } from "../shared/ranks.js";
import { sourceLine } from "../shared/sources.js";
import { summaryOf, tail } from "../shared/tasks.js";
import { badge, empty, muted } from "../shared/widgets.js";

const SETTLE_MS = 120;
const MOVES = { ArrowDown: 1, ArrowUp: -1 };

function listing(matches, choose, { sink, tab }) {
  const { tasks, total, guess, note } = matches;
  // A capture has no Tensor tab to open.
  const tensors = sink.is_capture ? [] : matches.tensors;
  const result = (kind, changes, ...content) =>
    h("button", { type: "button", "data-kind": kind, onclick: () => choose(changes) }, content);
  const taskResult = (task) =>
    result(
      task.kind,
      { selection: task.index, tab: tab === "tensor" ? "streams" : tab },
      icon(task.kind),
      h("strong", {}, task.type === "kernel" ? task.op : summaryOf(task)),
      sink.is_capture ? sourceLine(task) : tail(task.name),
      task.index === guess && badge("warn", "guess"),
      muted(`task ${task.index} · ${streamPlace(sink, task.stream)}`),
    );
  const tensorResult = (name) =>
    result("tensor", { tensor: name, tab: "tensor" }, icon("view"), tail(name), muted("tensor"));
  if (!note && total + tensors.length === 0) return empty("No task or tensor matches.");
  return [
    note !== "" && h("p", {}, note),
    tasks.map(taskResult),
    total > tasks.length && h("p", {}, `${number(total - tasks.length)} more tasks match.`),
    tensors.map(tensorResult),
    logFindings(matches),
  ];
}

export function mountSearch(store) {
  const menu = document.getElementById("search");
  const field = menu.querySelector("textarea");
  const results = menu.querySelector(".results");
  let timer;

  function choose(changes) {
    menu.hidePopover();
    // The focus is back where it was, and a lane does not scroll while one of its rows has it.
    document.activeElement.blur();
    store.set(changes);
  }

  async function find() {
    const { sink } = store.state;
    const text = field.value.trim();
    const matches = text && (await searchText(sink.id, text));
    if (text === field.value.trim())
      fill(results, matches && listing(matches, choose, store.state));
    return matches;
  }

  onDroppedFiles(menu, async (files) => {
    const matches = await explainFiles(store.state.sink.id, files);
    fill(results, matches && listing(matches, choose, store.state));
  });

  const findNewest = newestOnly(find);
  field.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(findNewest, SETTLE_MS);
  });
  menu.addEventListener("toggle", ({ newState }) => newState === "open" && field.select());
  menu.addEventListener("keydown", async (event) => {
    if (event.key in MOVES) {
      event.preventDefault();
      const stops = [field, ...results.querySelectorAll("button")];
      stops[stops.indexOf(event.target) + MOVES[event.key]]?.focus();
    } else if (event.key === "Enter" && event.target === field && !event.shiftKey) {
      event.preventDefault();
      const matches = await find();
      if (matches?.basis === "guess" && matches.guess === null) return;
      (results.querySelector("button:has(.badge)") ?? results.querySelector("button"))?.click();
    }
  });
}
