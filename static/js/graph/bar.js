// The Graph view's controls and legend.

import { download } from "../lib/api.js";
import { fill, h, icon, svg } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { fetchTasks } from "../shared/tasks.js";
import { facts, muted } from "../shared/widgets.js";
import { change } from "./settings.js";
import { ZOOM_STEP } from "./viewport.js";

const CHARTS = { tasks: "Dependencies", flow: "Control flow" };
const COLOURS = { stream: "By stream", time: "By simulated time", memory: "By bytes written" };
const KEYS = [
  ["↑ ↓", "Go from box to box"],
  ["Enter, click", "Unfold a group, or select a task"],
  ["Backspace", "Fold the group around it"],
  ["Shift+Enter, Shift+click", "Compare a task with the selected one"],
  ["Shift+arrows, drag, wheel", "Pan"],
  ["+ −, Ctrl+wheel", "Zoom"],
  ["F", "Fit"],
];
const RUN_KEYS = [
  ["Double click", "Run to a task, or back to it"],
  ["Click on its dot", "Set or clear a breakpoint"],
];

const button = (content, label, onclick) =>
  h("button", { type: "button", title: label, "aria-label": label, onclick }, content);

function chooser(label, names, value, choose) {
  const options = Object.entries(names).map(([name, text]) =>
    h("option", { value: name, selected: name === value && "" }, text),
  );
  return h("select", { "aria-label": label, onchange: (e) => choose(e.target.value) }, options);
}

/** Enter selects the next task that matches, and with Shift the one before. */
function finder(store, show) {
  const tally = h("span", { class: "muted", role: "status" });
  let [place, total] = [null, 0];
  async function onkeydown({ key, shiftKey, target }) {
    if (key !== "Enter" || !target.value.trim()) return;
    place = place === null ? 0 : (place + (shiftKey ? total - 1 : 1)) % (total || 1);
    const page = await fetchTasks(store.state.sink, { q: target.value, offset: place, limit: 1 });
    total = page.total;
    tally.textContent = total ? `${number(place + 1)} of ${number(total)}` : "No task matches";
    if (page.items.length > 0) show(page.items[0].index);
  }
  function oninput() {
    place = null;
    tally.textContent = "";
  }
  const label = "Find a task in the graph";
  const field = { type: "search", placeholder: "Find a task", "aria-label": label };
  return [h("input", { ...field, onkeydown, oninput }), tally];
}

export function controls({ store, moves, viewport, query, show }) {
  const { sink, graph } = store.state;
  const save = (kind) => () => download(`/sinks/${sink.id}/graph/${kind}`, query());
  function refold(changes) {
    viewport.forget();
    change(store, { ...changes, unfolded: null, at: null });
  }
  const keys = facts([...KEYS, ...(moves ? RUN_KEYS : [])]);
  return h(
    "div",
    { class: "graph-bar" },
    chooser("Chart", CHARTS, graph.chart, (chart) => refold({ chart })),
    chooser("Colour", COLOURS, graph.colour, (colour) => change(store, { colour })),
    finder(store, show),
    h(
      "div",
      { class: "button-group", role: "group", "aria-label": "Zoom" },
      button("−", "Zoom out", () => viewport.zoom(1 / ZOOM_STEP)),
      button("+", "Zoom in", () => viewport.zoom(ZOOM_STEP)),
      button("Fit", "Fit the graph to the pane", () => viewport.fit()),
      button("Fold", "Fold the graph as it was at first", () => refold({})),
    ),
    h(
      "div",
      { class: "button-group", role: "group", "aria-label": "Download this view" },
      button([icon("download"), "SVG"], "Download this view as SVG", save("svg")),
      button("DOT", "Download this view as DOT", save("dot")),
    ),
    h(
      "button",
      { type: "button", popovertarget: "graph-keys", "aria-label": "Keys of the graph" },
      icon("keys"),
    ),
    h(
      "section",
      { class: "menu", id: "graph-keys", popover: "", "aria-label": "Graph keys" },
      keys,
    ),
  );
}

const sample = (attributes) =>
  svg(
    "svg",
    { width: 18, height: 10, "aria-hidden": "true" },
    svg("path", { d: "M0 5h18", ...attributes }),
  );

/** The colours of the boxes, and a switch for each type of edge. */
export function fillLegend(element, store, { legend, edge_types: types, notes }) {
  function toggle({ kind, name, colour, dashes }) {
    function onchange({ target }) {
      const others = store.state.graph.hidden.filter((other) => other !== kind);
      change(store, { hidden: target.checked ? others : [...others, kind] });
    }
    const checked = !store.state.graph.hidden.includes(kind) && "";
    return h(
      "label",
      {},
      h("input", { type: "checkbox", checked, onchange }),
      sample({ stroke: colour, "stroke-width": 2, "stroke-dasharray": dashes }),
      name,
    );
  }
  const swatch = ({ name, colour }) =>
    h("span", {}, sample({ stroke: colour, "stroke-width": 9 }), name);
  fill(
    element,
    types.map(toggle),
    legend.map(swatch),
    notes.map((note) => muted(note)),
  );
}
