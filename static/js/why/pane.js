// The Why pane: what orders two tasks, what an event is for, and who shares a tensor's bytes.

import { fill, h, pane } from "../lib/dom.js";
import { queryString } from "../lib/url.js";
import { paneJob } from "../shared/pane-job.js";
import { eventRole, ordering, sharing } from "./answers.js";

function kindOf(question) {
  if ("event" in question)
    return { route: "/event", title: `without event ${question.event}`, draw: eventRole };
  if ("name" in question)
    return { route: "/tensor", title: `the bytes of ${question.name}`, draw: sharing };
  return { route: "", title: `task ${question.a} and task ${question.b ?? "…"}`, draw: ordering };
}

function citedBy({ tasks = [], chain = [], ancestor = null }) {
  const linked = chain.flatMap(({ source, target }) => [source, target]);
  return [...tasks, ...linked, ...(ancestor === null ? [] : [ancestor])];
}

function otherTask(store, a) {
  const limits = { min: 0, max: store.state.sink.tasks - 1, required: "" };
  const field = h("input", { type: "number", "aria-label": "The other task", ...limits });
  function onsubmit(event) {
    event.preventDefault();
    store.set({ question: { a, b: field.valueAsNumber } });
  }
  return [
    h("p", {}, "Select the other task, or give its index."),
    h("form", { class: "questions", onsubmit }, field, h("button", {}, "Compare")),
  ];
}

export function mountWhy(store) {
  const { root, note, body } = pane("why");
  const { sink } = store.state;
  // The sink page's list also scrolls to a task that is sought.
  const page = { sink, show: (task) => store.set({ selection: task, sought: { task } }) };
  let asking = new AbortController();

  async function answer() {
    const { question } = store.state;
    asking.abort();
    asking = new AbortController();
    root.hidden = !question;
    store.set({ cited: question && "a" in question ? [question.a] : [] });
    if (!question) return;
    const { route, title, draw } = kindOf(question);
    note.textContent = note.title = title;
    if (question.b === null) return fill(body, otherTask(store, question.a));
    const path = `/sinks/${sink.id}/why${route}${queryString(question)}`;
    const { signal } = asking;
    const found = await paneJob(body, { title: "Checking", path, signal, retry: answer });
    if (!found) return;
    fill(body, draw(found, page));
    store.set({ cited: citedBy(found) });
  }

  addEventListener("click", ({ target }) => {
    const button = target.closest("[data-question]");
    if (button) store.set({ question: JSON.parse(button.dataset.question) });
  });
  root
    .querySelector("header button")
    .addEventListener("click", () => store.set({ question: null }));
  store.subscribe(["question"], answer);
  store.subscribe(["selection"], ({ selection, question }) => {
    if (question?.b === null && Number.isInteger(selection) && selection !== question.a)
      store.set({ question: { a: question.a, b: selection } });
  });
}
