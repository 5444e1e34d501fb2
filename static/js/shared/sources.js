// A capture's tasks, in the words and lines of its program.

import { h } from "../lib/dom.js";

const ACTIONS = {
  StreamSend: "record",
  StreamRecv: "wait",
  SetStream: "stream",
  GraphLaunch: "replay",
  Free: "free",
};

export const actionOf = ({ op }) => (Object.hasOwn(ACTIONS, op) ? ACTIONS[op] : op);

/** A task's line and its text. A narrow list keeps the number, and drops the file's name. */
export function sourceLine({ source, source_text, summary }) {
  if (!source) return h("span", { class: "source-line muted" }, summary);
  const cut = source.lastIndexOf(":") + 1;
  const folder = source.search(/[^/\\]*$/);
  return h(
    "span",
    { class: "source-line", title: source && `${source}: ${source_text}` },
    h(
      "span",
      { class: "source-place" },
      h("span", {}, source.slice(folder, cut)),
      source.slice(cut),
    ),
    h("code", {}, source_text),
  );
}

/** Text in which `this` is code. */
export const withCode = (text) =>
  text.split("`").map((part, place) => (place % 2 ? h("code", {}, part) : part));
