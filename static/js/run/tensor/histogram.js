import { h, svg } from "../../lib/dom.js";
import { count, element } from "../../lib/format.js";
import { empty } from "../../shared/widgets.js";

// A bin with one element in it must still be seen beside one with a million.
const LOWEST_BAR = 0.025;

export function histogram({ state: { min, max }, histogram: bins }) {
  if (!bins) return empty("No element is finite.");
  if (bins.length === 1) return empty(`Every finite element is ${element(min)}.`);
  const tallest = Math.max(...bins);
  const between = (share) => min * (1 - share) + max * share;
  // Arithmetic would round the ends, if they are large integers.
  const ends = { 0: min, [bins.length]: max };
  const edge = (bin) => element(ends[bin] ?? between(bin / bins.length));
  const bar = (elements, bin) => {
    const height = Math.max(LOWEST_BAR, elements / tallest);
    const title = `${edge(bin)} to ${edge(bin + 1)}: ${count(elements, "element")}`;
    const box = { x: bin + 0.08, y: 1 - height, width: 0.84, height };
    return elements > 0 && svg("rect", box, svg("title", {}, title));
  };
  const label = `Histogram from ${element(min)} to ${element(max)}`;
  return [
    svg(
      "svg",
      {
        viewBox: `0 0 ${bins.length} 1`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": label,
      },
      bins.map(bar),
    ),
    h(
      "p",
      { class: "scale" },
      [0, bins.length / 2, bins.length].map((bin) => h("span", {}, edge(bin))),
    ),
  ];
}
