import { apiUrl, get, Problem } from "../../lib/api.js";
import { fill, h, icon } from "../../lib/dom.js";
import * as format from "../../lib/format.js";
import { problemCallout } from "../../shared/problem.js";
import { lengthOf } from "../../shared/tensor.js";
import { badge, empty, facts, figure, linkButton, muted } from "../../shared/widgets.js";
import { whenAtRest } from "../moves.js";
import { faultBadges, lastWrittenLink, NO_VALUE, traceButton } from "../tensor-state.js";
import { HeatMap } from "./heat-map.js";
import { histogram } from "./histogram.js";
import { nanTrace } from "./nan-trace.js";
import { origin } from "./origin.js";
import { coordinates, Values } from "./values.js";

const card = (name, title, ...content) =>
  h("div", { class: `tensor-card ${name}` }, h("h3", {}, title), content);

export function mount(element, context) {
  const { store, runPath } = context;
  const { inputs, outputs } = store.state.sink;
  const shownName = () => store.state.tensor ?? outputs[0]?.name ?? null;
  const heading = h("div", { class: "tensor-heading" });
  const history = h("div", { class: "tensor-origin" });
  const figures = h("div", { class: "tensor-figures" });
  const absence = h("div");
  let shownKey = null;
  const values = new Values(runPath);
  const heatMap = new HeatMap({
    onPlane: () => refresh(store.state),
    onPick: (index) => values.goTo(index),
  });
  const pictures = h(
    "div",
    { class: "tensor-pictures", hidden: "" },
    figures,
    card("heat", heatMap.title, heatMap.element),
    card("values", values.title, values.element),
  );
  const field = h("input", {
    type: "text",
    list: "tensor-names",
    placeholder: "Tensor name",
    spellcheck: "false",
    "aria-label": "Tensor name",
    onchange: () => store.set({ tensor: field.value || null }),
  });
  const lastWritten = h("input", {
    type: "checkbox",
    onchange: () => store.set({ lastWritten: lastWritten.checked }),
  });
  const names = [...outputs, ...inputs].map(({ name }) => h("option", { value: name }));
  const bar = h(
    "div",
    { class: "plot-bar" },
    field,
    h("datalist", { id: "tensor-names" }, names),
    h("label", { class: "tensor-option" }, lastWritten, "As last written"),
    heading,
  );
  const body = h("div", { class: "tensor-body" }, history, nanTrace(context), absence, pictures);
  const root = h("div", { class: "plot-pane tensor-pane" }, bar, body);
  fill(element, root);

  function showAbsence(content) {
    pictures.hidden = Boolean(content);
    fill(absence, content);
  }

  async function show(name) {
    const query = { name, last_written: store.state.lastWritten || null };
    const plot = await get(`${runPath}/portrait`, { ...query, plane: heatMap.planeOf(name) });
    const { state } = plot;
    // Most steps leave a tensor alone.
    const key = JSON.stringify([plot, query, store.state.order]);
    if (key === shownKey) return;
    const [writer] = await Promise.all([
      origin(context, state),
      plot.heat_map && values.show(state, query),
    ]);
    shownKey = key;
    fill(heading, describe(runPath, state, query));
    fill(history, writer, traceButton(store, state));
    showAbsence(!plot.heat_map && whyNothing(store, state));
    if (!plot.heat_map) return;
    fill(
      figures,
      card("statistics", "Statistics", statistics(plot, values)),
      card("histogram", "Histogram", histogram(plot)),
    );
    pictures.style.setProperty("--rows", plot.heat_map.cells.length);
    heatMap.show(plot);
  }

  function showOnly(content) {
    shownKey = null;
    fill(heading);
    fill(history);
    showAbsence(content);
  }

  const refresh = whenAtRest(async () => {
    const name = shownName();
    if (!root.clientWidth) return;
    if (name === null) return showOnly(empty("Type a tensor's name, or click one in any pane."));
    await show(name).catch((error) => {
      if (!(error instanceof Problem)) throw error;
      showOnly(problemCallout(error.details));
    });
  });

  new ResizeObserver(() => refresh(store.state)).observe(bar);
  store.subscribe(["tensor"], () => (field.value = shownName() ?? ""));
  store.subscribe(["lastWritten"], (state) => (lastWritten.checked = state.lastWritten));
  store.subscribe(["tensor", "lastWritten", "run"], refresh);
}

function describe(runPath, state, query) {
  const { content, address, size, shape } = state;
  const isValid = content === "valid";
  const href = apiUrl(`${runPath}/tensor.npy`, query);
  return [
    h("code", {}, format.tensorType(state)),
    address !== null &&
      h("span", { class: "tensor-place" }, `${format.address(address)} · ${format.bytes(size)}`),
    isValid ? faultBadges(state) : badge("neutral", content),
    isValid && shape && h("a", { href, download: "" }, icon("download"), " Download .npy"),
  ];
}

function whyNothing(store, state) {
  const { content, shape } = state;
  const valid = shape
    ? ["No elements", "One of its dimensions is 0."]
    : ["A sequence", "Look at a tensor that is taken out of it."];
  const [title, reason] = NO_VALUE[content] ?? valid;
  return empty(icon("idle"), h("strong", {}, title), reason, lastWrittenLink(store, state));
}

function statistics({ state, zeros, first_not_finite: first }, values) {
  const shown = (value) => (value === null ? muted("none") : figure(value));
  const linkToFirst = () =>
    linkButton(
      coordinates(state.shape, first),
      () => values.goTo(first),
      "Show the first NaN or infinity",
    );
  return facts([
    ["Elements", format.number(lengthOf(state.shape))],
    ["Min", shown(state.min)],
    ["Max", shown(state.max)],
    ["Mean", shown(state.mean)],
    ["Zeros", format.number(zeros)],
    ["NaN", format.number(state.nans)],
    ["Infinite", format.number(state.infinities)],
    ["First bad", first === null ? null : linkToFirst()],
  ]);
}
