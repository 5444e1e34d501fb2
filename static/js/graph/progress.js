// Marks where a run stands in the graph, and lets a click move it or set a breakpoint.

import { get } from "../lib/api.js";
import { h, svg } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { whenAtRest } from "../run/moves.js";
import { listed } from "./settings.js";

const LOOKS = ["done", "next", "ready", "blocked"];

export const progressLegend = () =>
  LOOKS.map((status) => h("span", { class: "graph-status", "data-status": status }, status));

function toggleBreakpoint(moves, task) {
  moves.editBreakpoints((points) => {
    const remove = points.filter(({ kind, target }) => kind === "task" && target === task);
    return remove.length > 0 ? { remove } : { add: [{ kind: "task", target: task }] };
  });
}

function addMarks(box, moves) {
  const face = box.element.querySelector(".face");
  const [width, height] = [face.width.baseVal.value, face.height.baseVal.value];
  function onclick(event) {
    if (box.task === null) return;
    event.stopPropagation();
    toggleBreakpoint(moves, box.task);
  }
  box.tally = svg("text", { class: "tally", x: width - 3, y: height + 5 });
  box.element.append(box.tally, svg("circle", { class: "dot", cy: height / 2, r: 5, onclick }));
  box.element.addEventListener("dblclick", ({ target }) => {
    const { status } = box.element.dataset;
    if (box.task !== null && !target.matches(".dot") && status !== "next")
      moves.runTo(box.task, status === "done");
  });
}

function tallyOf({ tasks }, { done, hits }, chart) {
  if (hits > 1 || (chart === "flow" && hits > 0))
    return `${number(hits)} hit${hits > 1 ? "s" : ""}`;
  return done > 0 && done < tasks ? `${number(done)} of ${number(tasks)}` : "";
}

/** Gives a function to call with each new picture. */
export function followRun(store, moves, viewport) {
  let shown = null;
  let followed = store.state.graph.at ? store.state.run.step : null;
  const update = whenAtRest(async ({ run, tab }) => {
    if (!shown || tab !== "graph") return;
    const { boxes, chart, unfolded } = shown;
    const { items } = await get(`/runs/${run.id}/graph`, { chart, unfolded: listed(unfolded) });
    for (const item of items) {
      const box = boxes.get(item.id);
      if (!box.tally) addMarks(box, moves);
      box.element.dataset.status = item.status;
      box.element.ariaDescription = item.status;
      box.element.classList.toggle("has-breakpoint", item.has_breakpoint);
      box.tally.textContent = tallyOf(box, item, chart);
    }
    const [current] = ["failed", "next", "blocked"].flatMap((status) =>
      items.filter((item) => item.status === status),
    );
    if (current && followed !== run.step) viewport.reveal(boxes.get(current.id).element);
    followed = run.step;
  });
  store.subscribe(["run", "tab"], update);
  return (picture) => {
    shown = picture;
    update(store.state);
  };
}
