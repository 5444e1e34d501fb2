// What the debugger adds to a task's details: moves, its latest pass, and its findings.

import { h, icon } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { muted } from "../shared/widgets.js";
import { findingLinks } from "./findings.js";
import { causeOf } from "./history.js";
import { stepLink, taskLink } from "./links.js";
import { stopAt, stopButton } from "./stops.js";

function latestPass(store, moves, latest) {
  if (!latest) return h("p", {}, muted("It has not run yet."));
  const { number: passes, step } = latest;
  const cause = causeOf(store, moves, latest);
  return h(
    "p",
    {},
    muted(`Pass ${number(passes)} was `),
    stepLink(moves, step),
    cause && [muted(", "), cause],
  );
}

function awaitedSignals(store, run, task) {
  const isBlocked = run.streams.some((s) => s.task === task.index && s.status === "blocked");
  if (task.kind !== "wait" || !isBlocked) return null;
  const link = (index, place) => [place > 0 && muted(" or "), taskLink(store, index)];
  const links = task.released_by.map(link);
  return h("p", {}, links.length ? [muted("Waits for "), links] : muted("No task records it."));
}

export function taskActions(store, moves, run, task, latest) {
  const move = (symbol, text, title, backwards) =>
    h(
      "button",
      { type: "button", title, onclick: () => moves.runTo(task.index, backwards) },
      icon(symbol),
      text,
    );
  return h(
    "div",
    { class: "task-actions" },
    h(
      "p",
      { class: "task-moves" },
      move("reverse", "Back to it", "Go back to just before its last pass (Shift+U)", true),
      move("play", "Run to it", "Run until it is next (U)", false),
      stopButton(run, moves, stopAt(task), "Break"),
    ),
    latestPass(store, moves, latest),
    awaitedSignals(store, run, task),
    findingLinks(store.state, task.index),
  );
}
