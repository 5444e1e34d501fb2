// The store's `question`: `{a, b}` for two tasks, `{event}` or `{name}` for a tensor.

import { h, icon } from "../lib/dom.js";
import { urlParameter } from "../lib/url.js";

/** A button that the Why pane answers, wherever on the page it is. */
const asking = (question, attributes, ...content) =>
  h(
    "button",
    { type: "button", "data-question": JSON.stringify(question), ...attributes },
    content,
  );

export const taskQuestions = ({ index, event }) =>
  h(
    "p",
    { class: "questions" },
    asking(
      { a: index, b: null },
      { title: "Ask what orders it and another task" },
      icon("diff"),
      "Compare with…",
    ),
    event !== null &&
      asking(
        { event },
        { title: `Check the sink without event ${event}` },
        "What would break without it?",
      ),
  );

/** Nothing can share the bytes of a weight or of a pooled tensor. */
export const tensorQuestion = ({ name, region }) =>
  ["dynamic", "static"].includes(region) &&
  asking({ name }, { class: "link question", title: name }, "Who shares its bytes?");

export function questionInUrl() {
  const text = urlParameter("why") ?? "";
  const [, a, b] = text.match(/^(\d{1,15}),(\d{1,15})$/) ?? [];
  const [, event] = text.match(/^event:(\d{1,15})$/) ?? [];
  if (a) return { a: Number(a), b: Number(b) };
  if (event) return { event: Number(event) };
  return text.startsWith("tensor:") ? { name: text.slice("tensor:".length) } : null;
}

export function questionParameters({ question }) {
  if (!question || question.b === null) return {};
  const { a, b, event, name } = question;
  if ("a" in question) return { why: `${a},${b}` };
  return { why: "event" in question ? `event:${event}` : `tensor:${name}` };
}
