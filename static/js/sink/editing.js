// Changes that make a new sink: to one task, or to the JSON.

import { getText, Problem } from "../lib/api.js";
import { fill, h, icon } from "../lib/dom.js";
import { problemCallout } from "../shared/problem.js";
import { cancelJob, createAndOpen } from "../shared/progress.js";
import { rankOf } from "../shared/ranks.js";

const submit = (sink, change) => createAndOpen(`/sinks/${sink.id}/edits`, change, "/sinks");

export function taskEdits(sink, task) {
  const edit = (fields) => submit(sink, { edits: [{ task: task.index, ...fields }] });
  const ids = sink.stream_list.map(({ id }) => id);
  const isOption = (id) => id !== task.stream && rankOf(sink, id) === rankOf(sink, task.stream);
  const streams = h(
    "select",
    { "aria-label": "Stream to move to" },
    ids.filter(isOption).map((id) => h("option", { value: id }, `stream ${id}`)),
    h("option", { value: Math.max(...ids) + 1 }, "a new stream"),
  );
  const move = () => edit({ action: "move", stream: Number(streams.value) });
  return h(
    "p",
    { class: "actions", title: "Each makes a new sink and checks it. This one stays as it is." },
    h(
      "button",
      { type: "button", onclick: () => edit({ action: "drop" }) },
      icon("delete"),
      "Drop",
    ),
    h(
      "span",
      { class: "button-group" },
      h("button", { type: "button", onclick: move }, "Move to"),
      streams,
    ),
  );
}

// A string, a word or number, an object with none inside, or one character.
const TOKEN = /^(?:"(?:[^"\\\n]|\\.)*"|[\w.+-]+|\{[^{}]*\}|.)?/u;

/** Select what stands at the line and column that end a problem's place. */
function selectPlace(area, place = "") {
  const [, line, column] = place.match(/line (\d+), column (\d+)$/) ?? [];
  if (!line) return area.focus();
  const lines = area.value.split("\n", line);
  // The server counts characters, and a text area their UTF-16 units.
  const before = [...lines.pop()].slice(0, column - 1).join("");
  const start = [...lines, before].join("\n").length;
  // A text area scrolls to its caret when it gets the focus.
  area.blur();
  area.setSelectionRange(start, start);
  area.focus();
  area.setSelectionRange(start, start + area.value.slice(start).match(TOKEN)[0].length);
  const lineHeight = parseFloat(getComputedStyle(area).lineHeight);
  area.scrollTop = line * lineHeight - area.clientHeight / 2;
}

export function mountEditor({ state: { sink } }) {
  const dialog = document.getElementById("editor");
  const area = dialog.querySelector("textarea");
  const refusal = dialog.querySelector("[role=alert]");
  const save = dialog.querySelector(".primary");
  const opener = document.getElementById("edit");
  let original = null;

  opener.disabled = false;
  opener.addEventListener("click", async () => {
    // The text stays when the dialog closes, so no edit is lost.
    if (original === null) area.value = original = await getText(`/sinks/${sink.id}/text`);
    dialog.showModal();
  });
  dialog.addEventListener("close", cancelJob);
  dialog.querySelector("[name=revert]").addEventListener("click", () => {
    if (area.value !== original && !confirm("Discard your edits?")) return;
    area.value = original;
    fill(refusal);
  });
  addEventListener("beforeunload", (event) => {
    if (original !== null && area.value !== original && !save.disabled) event.preventDefault();
  });
  addEventListener("pageshow", () => {
    save.disabled = false;
  });
  save.addEventListener("click", async () => {
    save.disabled = true;
    fill(refusal);
    try {
      save.disabled = await submit(sink, { text: area.value });
    } catch (error) {
      save.disabled = false;
      if (!(error instanceof Problem)) throw error;
      fill(refusal, problemCallout(error.details));
      selectPlace(area, error.details.place);
    }
  });
}
