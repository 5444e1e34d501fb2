// The list of breakpoints and watchpoints, and the form that adds one.

import { fill, h, icon, pane } from "../lib/dom.js";
import { changedOnly } from "../lib/pacing.js";
import { badge, iconButton } from "../shared/widgets.js";
import { inWords, isWatch } from "./stops.js";

const HINTS = { task: "Index or name", op: "MatMul", label: "0", event: "0" };

function pointIn({ kind, target, threshold, on_pass }) {
  // A tensor's name is taken as it stands, since it may begin or end with a space.
  const text = isWatch({ kind: kind.value }) ? target.value : target.value.trim();
  const isId = ["task", "label", "event"].includes(kind.value) && /^\d{1,15}$/.test(text);
  return {
    kind: kind.value,
    target: isId ? Number(text) : text || null,
    threshold: threshold.disabled ? null : threshold.valueAsNumber,
    on_pass: on_pass.valueAsNumber || null,
  };
}

function mountForm(store, moves) {
  const form = document.getElementById("add-breakpoint");
  const { kind, target, threshold } = form.elements;

  function adapt() {
    const { sink } = store.state;
    const watches = isWatch({ kind: kind.value });
    const tensors = [...sink.inputs, ...sink.outputs].map(({ name }) => name);
    const offers = watches ? tensors : kind.value === "op" ? Object.keys(sink.ops) : [];
    fill(
      target.list,
      offers.map((value) => h("option", { value })),
    );
    target.placeholder = HINTS[kind.value] ?? "Any tensor";
    target.required = !watches;
    threshold.disabled = !["above", "below"].includes(kind.value);
  }

  kind.addEventListener("change", adapt);
  // What is left of the last breakpoint would narrow this one unnoticed.
  form.addEventListener("beforetoggle", ({ newState }) => {
    if (newState !== "open") return;
    form.reset();
    adapt();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const point = pointIn(form.elements);
    moves.editBreakpoints(() => ({ add: [point] }));
    form.hidePopover();
  });
  store.subscribe(["watchDraft"], ({ watchDraft }) => {
    if (!watchDraft) return;
    form.showPopover();
    kind.value = "write";
    target.value = watchDraft.name;
    adapt();
  });
}

function row(point, isHit, moves) {
  const words = inWords(point);
  const enable = ({ target: { checked } }) =>
    moves.editBreakpoints(() => ({ add: [{ ...point, enabled: checked }] }));
  const discard = () => moves.editBreakpoints(() => ({ remove: [point] }));
  return h(
    "li",
    { "data-stop": isWatch(point) ? "watch" : "break" },
    h(
      "label",
      { title: words },
      // A box that a redraw has removed still gets its click, but fires no change.
      h("input", { type: "checkbox", checked: point.enabled, onclick: enable }),
      h("span", { class: "stop" }),
      h("span", {}, words),
    ),
    isHit && badge("bad", icon("pause"), "hit"),
    iconButton("cross", `Remove ${words}`, discard),
  );
}

export function mountBreakpoints(store, moves) {
  const { root, body, note } = pane("breakpoints");
  // It takes the focus from the last breakpoint that is removed.
  root.tabIndex = -1;
  const draw = changedOnly((breakpoints, hits) => {
    note.textContent = breakpoints.length || "none";
    body.hidden = breakpoints.length === 0;
    const rows = breakpoints.map((point, index) => row(point, hits.includes(index), moves));
    fill(body, h("ul", {}, rows));
    rows[hits[0]]?.scrollIntoView({ block: "nearest" });
  });
  mountForm(store, moves);
  store.subscribe(["run"], ({ run }) => draw(run.breakpoints, run.hits));
}
