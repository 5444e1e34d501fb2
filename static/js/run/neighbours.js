// A small graph of the shown task's producers and consumers, to walk along.

import { get } from "../lib/api.js";
import { fill, h, svg } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { newestOnly } from "../lib/pacing.js";
import { streamPlace } from "../shared/ranks.js";
import { tail } from "../shared/tasks.js";
import { linkButton, muted } from "../shared/widgets.js";
import { shownTask } from "./selection.js";

// The server indexes a sink for its first graph, which for more tasks would hold up the page.
const QUICK_TASKS = 5000;

/** An arrow from the right of one box to the left of another, in the space of `frame`. */
function arrow(frame, from, to) {
  const [origin, source, target] = [frame, from, to].map((box) => box.getBoundingClientRect());
  const middle = ({ top, height }) => top + height / 2 - origin.top;
  const [left, right] = [source.right - origin.left, target.left - origin.left];
  const [start, end] = [middle(source), middle(target)];
  const curve = `M${left} ${start}C${left + 10} ${start} ${right - 14} ${end} ${right - 3} ${end}`;
  return svg("path", { d: `${curve}H${right}m-4 -3l4 3l-4 3` });
}

export function mount(element, context) {
  const start = () => mountGraph(element, context);
  if (context.store.state.sink.tasks <= QUICK_TASKS) start();
  else fill(element, h("h3", {}, "Producers and consumers"), linkButton("Show them", start));
}

function mountGraph(element, { store, sinkPath }) {
  const arrows = svg("svg", { "aria-hidden": "true" });
  const graph = h("div", { class: "neighbours" });
  let shown = null;

  function drawArrows() {
    const centre = graph.querySelector("[aria-current]");
    const [producers, consumers] = ["Producers", "Consumers"].map((side) => [
      ...graph.querySelectorAll(`[aria-label=${side}] button`),
    ]);
    fill(
      arrows,
      producers.map((producer) => arrow(graph, producer, centre)),
      consumers.map((consumer) => arrow(graph, centre, consumer)),
    );
  }

  const neighbour = ({ index, op, name, stream, via }) =>
    h(
      "button",
      {
        type: "button",
        class: "neighbour",
        title: `${name}: task ${index} on ${streamPlace(store.state.sink, stream)}, through ${via}`,
        onclick: () => store.set({ selection: index }),
      },
      h("span", {}, muted(`${index} `), h("strong", {}, op)),
      tail(via),
    );

  const side = (label, { total, items }) =>
    h(
      "div",
      { role: "group", "aria-label": label },
      items.map(neighbour),
      total === 0 && muted(`no ${label.toLowerCase()}`),
      total > items.length && muted(`and ${number(total - items.length)} more`),
    );

  async function show(state) {
    const [index] = shownTask(state);
    if (index === shown) return;
    const found = index !== null && (await get(`${sinkPath}/tasks/${index}/neighbours`));
    shown = index;
    element.hidden = !found || found.producers.total + found.consumers.total === 0;
    if (element.hidden) return;
    const hadFocus = graph.contains(document.activeElement);
    const centre = h(
      "div",
      { class: "neighbour", "aria-current": "true", tabindex: -1, title: found.op },
      h("strong", {}, found.op),
      muted(index),
    );
    fill(
      graph,
      arrows,
      side("Producers", found.producers),
      h("div", {}, centre),
      side("Consumers", found.consumers),
    );
    drawArrows();
    // A walk by keyboard goes on from the middle: Tab to a consumer, Shift+Tab to a producer.
    if (hadFocus) centre.focus({ preventScroll: true });
  }

  element.hidden = true;
  fill(element, h("h3", {}, "Producers and consumers"), graph);
  new ResizeObserver(drawArrows).observe(graph);
  store.subscribe(["run", "selection"], newestOnly(show));
}
