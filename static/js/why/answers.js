// How each answer of the Why pane looks. `show(task)` selects a task.

import { fill, h, icon } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { lookBadge } from "../shared/diagnostics.js";
import { createAndOpen } from "../shared/progress.js";
import { fetchTask, summaryOf, tail } from "../shared/tasks.js";
import { badge, linkButton, muted } from "../shared/widgets.js";

const TONES = { before: "good", after: "good", unordered: "warn", safe: "good", unsafe: "bad" };

const status = (word) => badge(TONES[word] ?? "neutral", word);

function taskLine(index, { sink, show }) {
  const what = h("code");
  fetchTask(sink, index).then((task) =>
    fill(what, sink.is_capture && task.source ? `${task.op}, ${task.source}` : summaryOf(task)),
  );
  return h(
    "p",
    { class: "why-task" },
    linkButton(`task ${index}`, () => show(index)),
    what,
  );
}

const chainList = (chain, page) =>
  chain.length > 0 &&
  h(
    "div",
    { class: "why-chain", role: "group", "aria-label": "Chain" },
    taskLine(chain[0].source, page),
    chain.map(({ kind, target, text }) => [
      h("p", { class: "why-link", "data-link": kind }, text),
      taskLine(target, page),
    ]),
  );

function openOrder({ id }, [a, b], order) {
  const form = new FormData();
  for (const [name, value] of Object.entries({ a, b, order })) form.set(name, value);
  return createAndOpen(`/sinks/${id}/why/runs`, form, "/runs", { why: `${a},${b}` });
}

export function ordering({ tasks, order, summary, chain, ancestor, schedules }, page) {
  const opener = (_, place) =>
    h(
      "button",
      { type: "button", onclick: () => openOrder(page.sink, tasks, place) },
      icon("play"),
      `Run task ${tasks[place]} first`,
    );
  return [
    h("p", {}, status(order), " ", summary),
    chainList(chain, page),
    ancestor !== null &&
      h("div", {}, muted("The last task before both:"), taskLine(ancestor, page)),
    schedules.length > 0 && h("p", { class: "questions" }, schedules.map(opener)),
  ];
}

export function eventRole({ summary, verdict, tasks, errors }, page) {
  const error = ({ severity, kind, message, tasks: own }) =>
    h(
      "li",
      {},
      lookBadge(severity, kind),
      ` ${message}`,
      own.slice(0, 4).map((task) => [" ", linkButton(`task ${task}`, () => page.show(task))]),
    );
  return [
    // The summary ends with the first error's message, which the list has too.
    h(
      "p",
      {},
      errors.length === 0 && [lookBadge(verdict), " "],
      summary.replace(errors[0]?.message ?? "", ""),
    ),
    errors.length > 0 && h("ul", {}, errors.map(error)),
    h(
      "div",
      {},
      tasks.slice(0, 8).map((task) => taskLine(task, page)),
    ),
  ];
}

export function sharing({ summary, sharers, total }, page) {
  function entry({ tensor, status: word, summary: reason, chain }) {
    const body = h("div");
    const ontoggle = () => fill(body, h("p", {}, reason), chainList(chain, page));
    const open = (word === "unsafe" || total === 1) && "";
    return h("details", { open, ontoggle }, h("summary", {}, status(word), tail(tensor)), body);
  }
  const others = total - sharers.length;
  return [
    h("p", {}, summary),
    sharers.map(entry),
    others > 0 && muted(`${count(others, "more tensor")} left out.`),
  ];
}
