// A small line chart of what the host has drained from a queue.

import { get, limits } from "../lib/api.js";
import { h, svg } from "../lib/dom.js";
import { element, number } from "../lib/format.js";
import { ExactInteger } from "../lib/json.js";
import { figure } from "../shared/widgets.js";

const MOST_POINTS = Math.min(1000, limits.page_size);

/** The latest values of a tensor of one dimension, or null if it has too few to draw. */
export async function fetchChart(run, { name, shape }) {
  if (shape.length !== 1 || shape[0] < 2) return null;
  const offset = Math.max(0, shape[0] - MOST_POINTS);
  const { items } = await get(`/runs/${run.id}/values`, { name, offset, limit: MOST_POINTS });
  return lineChart(name, items, offset);
}

function lineChart(name, items, offset) {
  const values = items.map(Number);
  const finite = values.filter(Number.isFinite);
  if (finite.length < 2) return null;
  const [low, high] = [Math.min(...finite), Math.max(...finite)];
  const height = (value) => (high === low ? 0.5 : (high - value) / (high - low));
  // The line breaks at NaN and the infinities.
  const segment = (value, at) =>
    Number.isFinite(value)
      ? `${Number.isFinite(values[at - 1]) ? "L" : "M"}${at} ${height(value)}`
      : "";
  const last = values.length - 1;
  const label = `${name}, from ${element(items[0])} to ${element(items[last])}`;
  // Several large integers can round to one number.
  const extreme = (value, sign) => {
    const tied = items.filter((_, at) => values[at] === value);
    const isBeyond = (item, best) => BigInt(sign) * (BigInt(`${item}`) - BigInt(`${best}`)) > 0;
    const isExact = tied[0] instanceof ExactInteger;
    return figure(tied.reduce((best, item) => (isExact && isBeyond(item, best) ? item : best)));
  };
  const axis = (place, ...ends) =>
    h(
      "div",
      { class: place },
      ends.map((end) => h("span", {}, end)),
    );
  return h(
    "div",
    { class: "chart" },
    axis("y-axis", extreme(high, 1), extreme(low, -1)),
    svg(
      "svg",
      { viewBox: `0 0 ${last} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label },
      svg("path", { d: values.map(segment).join("") }),
    ),
    axis("x-axis", `entry ${number(offset)}`, number(offset + last)),
  );
}
