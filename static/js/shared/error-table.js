// The rows of a comparison: a plot of error against depth, the chosen row's values, and the table.

import { fill, h, icon, svg } from "../lib/dom.js";
import { dims, number } from "../lib/format.js";
import { queryString } from "../lib/url.js";
import { badge, figure, linkButton, table } from "./widgets.js";

const [HEIGHT, LEFT, MARGIN] = [190, 48, 22];
// The powers of ten at the ends of the plot. An exact match lies on the lowest.
const [LOWEST, HIGHEST] = [-10, 2];
const MOST_POINTS = 2000;
const PAGE_ROWS = 200;
const HEADINGS = ["", "Tensor", "Task", "Op", "Shape", "Dtype", "Abs", "Rel", "Cosine", "NaNs"];

const label = ({ tensor, occurrence }) => (occurrence ? `${tensor}#${occurrence}` : tensor);
const both = (own, other) => (own === other ? own : `${own} / ${other}`);
const error = (value) => (value === null ? "–" : value === 0 ? "0" : value.toExponential(2));

function section(title, ...content) {
  const note = h("span", { class: "pane-note" });
  const header = h("header", {}, h("h2", {}, title), note);
  return { note, root: h("section", { class: "pane", "aria-label": title }, header, content) };
}

function power({ norm_error: norm, agrees }) {
  if (!norm) return agrees ? LOWEST : HIGHEST;
  return Math.min(HIGHEST, Math.max(LOWEST, Math.log10(norm)));
}

/** The positions to plot: all, or the worst of each stretch. */
function plotted(rows) {
  const stride = Math.ceil(rows.length / MOST_POINTS);
  const worst = [];
  rows.forEach((row, at) => {
    const stretch = Math.floor(at / stride);
    if (worst[stretch] === undefined || power(row) > power(rows[worst[stretch]]))
      worst[stretch] = at;
  });
  return worst;
}

function plot(rows, chosen, choose, width) {
  // Constants come first and have no depth. Those that agree are left out.
  const start = Math.max(0, rows.findIndex((row, at) => row.step > 0 || !row.agrees || at === chosen));
  const x = (at) => LEFT + 8 + ((width - LEFT - 24) * (at - start)) / Math.max(1, rows.length - 1 - start);
  const y = (exponent) => 10 + ((HEIGHT - MARGIN - 10) * (HIGHEST - exponent)) / (HIGHEST - LOWEST);
  const text = (left, top, content) => svg("text", { x: left, y: top, "text-anchor": "end" }, content);
  const grid = [LOWEST, -8, -6, -4, -2, 0].map((exponent) => [
    svg("line", { x1: LEFT, x2: width - 8, y1: y(exponent), y2: y(exponent) }),
    text(LEFT - 6, y(exponent) + 4, { [LOWEST]: "0", 0: "1" }[exponent] ?? `1e${exponent}`),
  ]);
  const point = (at) =>
    svg(
      "circle",
      {
        cx: x(at),
        cy: y(power(rows[at])),
        r: at === chosen ? 5 : 3,
        class: `${rows[at].agrees ? "" : "differs"} ${at === chosen ? "chosen" : ""}`,
        onclick: () => choose(at),
      },
      svg("title", {}, `${label(rows[at])}: ${error(rows[at].norm_error)}`),
    );
  return svg(
    "svg",
    { class: "error-plot", height: HEIGHT, role: "img", "aria-label": "Errors" },
    grid,
    text(width - 8, HEIGHT - 4, `${number(rows.length - start)} tensors, in execution order →`),
    [...plotted(rows).filter((at) => at >= start && at !== chosen), chosen].map(point),
  );
}

function coordinates(shape, index) {
  let rest = index;
  const reversed = shape.toReversed().map((size) => {
    const position = rest % size;
    rest = Math.floor(rest / size);
    return position;
  });
  return dims(reversed.reverse());
}

function values(row, [ours, theirs]) {
  const { sample, reference_sample: expected, sample_start: start, shape } = row;
  if (sample.length === 0)
    return table(["", "Shape"], [[ours, dims(shape)], [theirs, dims(row.reference_shape)]]);
  const gap = (value, at) =>
    [value, expected[at]].some((side) => typeof side === "string") ? "–" : error(value - expected[at]);
  return table(
    ["Around the worst element", ...sample.map((_, at) => coordinates(shape, start + at))],
    [
      [ours, ...sample.map(figure)],
      [theirs, ...expected.map(figure)],
      ["Difference", ...sample.map(gap)],
    ],
  );
}

function cells(row, isChosen, choose) {
  const name = linkButton(label(row), choose, label(row));
  name.ariaCurrent = String(isChosen);
  return [
    row.agrees ? badge("good", "agrees") : badge("bad", "differs"),
    name,
    String(row.task ?? "–"),
    row.op || "–",
    both(dims(row.shape), dims(row.reference_shape)),
    both(row.dtype, row.reference_dtype),
    error(row.max_abs_error),
    error(row.max_rel_error),
    row.cosine?.toFixed(6) ?? "–",
    both(number(row.nans), number(row.reference_nans)),
  ];
}

/** `first` is the row to begin at, if any. `sides` names the run and its counterpart. */
export function errorPanes(rows, first, runId, sides) {
  if (rows.length === 0) return null;
  const picture = h("div");
  const sample = h("div", { class: "pane-body error-sample", tabindex: 0 });
  const list = h("div", { class: "pane-body error-rows", tabindex: 0 });
  const link = h("a", { target: "_blank" });
  const panes = [
    section("Error against depth", picture),
    section("Values", sample),
    section("Tensors", list),
  ];
  panes[0].note.textContent = "the norm of the difference, over that of the counterpart";
  panes[1].note.after(link);
  // The plot is drawn to the width that it has, so that its text and points keep their size.
  let drawPlot;
  new ResizeObserver(() => drawPlot()).observe(picture);

  function choose(chosen) {
    const row = rows[chosen];
    const { step, task, tensor } = row;
    const start = Math.max(0, chosen - PAGE_ROWS / 2);
    const shown = rows.slice(start, start + PAGE_ROWS);
    const line = (each, at) => cells(each, start + at === chosen, () => choose(start + at));
    drawPlot = () => fill(picture, plot(rows, chosen, choose, picture.clientWidth));
    drawPlot();
    fill(sample, values(row, sides));
    fill(list, table(HEADINGS, shown.map(line)));
    // A folded constant may be in no task list.
    const place = task === null ? { step } : { step, task, tab: "tensor", tensor };
    link.href = `/runs/${runId}${queryString(place)}`;
    fill(link, icon("play"), `Open the run at ${task === null ? `step ${step}` : `task ${task}`}`);
    panes[1].note.textContent = label(row);
    const range = [start + 1, start + shown.length, rows.length].map(number);
    panes[2].note.textContent = `${range[0]} to ${range[1]} of ${range[2]}`;
    requestAnimationFrame(() => {
      const { top } = list.querySelector('[aria-current="true"]').getBoundingClientRect();
      list.scrollTop += top - list.getBoundingClientRect().top - list.clientHeight / 3;
    });
  }

  const isFirst = (row) => row.tensor === first?.tensor && row.occurrence === first.occurrence;
  choose(first ? rows.findIndex(isFirst) : rows.length - 1);
  return panes.map(({ root }) => root);
}
