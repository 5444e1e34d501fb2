// How a verdict and a finding's notes look, on any page.

import { fill, h, icon } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { streamPlace } from "./ranks.js";
import { sourceLine } from "./sources.js";
import { fetchTask, summaryOf } from "./tasks.js";
import { badge, linkButton, muted } from "./widgets.js";

const MOST_NOTES = 24;

// The tone and icon of each verdict and severity.
export const LOOKS = {
  proved: ["good", "check"],
  faulty: ["bad", "cross"],
  inconclusive: ["warn", "alert"],
  error: ["bad", "cross"],
  warning: ["warn", "alert"],
  info: ["neutral", "info"],
};

export const inWords = (name) => name.replaceAll("_", " ");

export function lookBadge(look, text = look) {
  const [tone, symbol] = LOOKS[look];
  return badge(tone, icon(symbol), inWords(text));
}

/** What a task does, filled in when it arrives. */
function taskSummary(sink, index) {
  const [stream, summary] = [muted(), h("code")];
  fetchTask(sink, index).then((task) => {
    stream.textContent = streamPlace(sink, task.stream);
    fill(summary, sink.is_runnable ? summaryOf(task) : task.op).title = task.summary;
  });
  return [stream, summary];
}

/** A note about a capture's task: the program's line, and below it what that does. */
function quotedNote(sink, { task: index, text }, links) {
  const quote = h("li", { class: "quote" }, h("p", {}, text, " ", links));
  fetchTask(sink, index).then((task) => {
    // The checker ends a note with the line, for those who have only its text.
    const [remark] = task.source ? text.split(`, at ${task.source}`) : [text];
    const from = task.callers.length > 0 && muted(`, from ${task.callers.at(-1)}`);
    fill(quote, sourceLine(task), h("p", {}, remark, from, remark && muted(" · "), links));
  });
  return quote;
}

/** A line for each note, as a compiler quotes source. `onTask` and `onStep` follow its links. */
export function noteList(sink, finding, { onTask, onStep }) {
  const namesTasks = finding.notes.some(({ task }) => task !== null);
  const bare = namesTasks ? [] : finding.tasks.map((task) => ({ task, text: "", step: null }));
  const notes = [...bare, ...finding.notes];
  const taskLink = (task) => linkButton(`task ${task}`, () => onTask(task), "Show this task");
  const stepLink = (step) =>
    step !== null &&
    onStep && [muted(" at "), linkButton(`step ${number(step)}`, () => onStep(step))];

  function line(note) {
    const { task, text, step } = note;
    const remark = h("span", {}, text, stepLink(step));
    if (task === null) return h("li", { class: "aside" }, remark);
    if (sink.is_capture) return quotedNote(sink, note, [taskLink(task), stepLink(step)]);
    return h("li", {}, taskLink(task), taskSummary(sink, task), remark);
  }
  const others = notes.length - MOST_NOTES;
  return (
    notes.length > 0 &&
    h(
      "ul",
      { class: sink.is_capture ? "quotes" : "notes" },
      notes.slice(0, MOST_NOTES).map(line),
      others > 0 && h("li", { class: "aside" }, `The JSON has ${count(others, "more note")}.`),
    )
  );
}
