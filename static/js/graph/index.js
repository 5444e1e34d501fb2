// The Graph view, on the sink page and the run page. The server folds, lays out and draws it.

import { get, Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { isSame, newestOnly } from "../lib/pacing.js";
import { empty } from "../shared/widgets.js";
import { controls, fillLegend } from "./bar.js";
import { darkness, drawing, theme } from "./drawing.js";
import { followRun, progressLegend } from "./progress.js";
import { change, listed } from "./settings.js";
import { Viewport } from "./viewport.js";

const UNPROCESSABLE = 422;

const isWithin = (id, group) => id === group || id.startsWith(`${group}.`);

/** `moves` is given in a run. */
export function mount(element, { store, moves }) {
  const viewport = new Viewport(store.state.graph.at, (at) => change(store, { at }));
  const canvas = fill(viewport.element, empty("Drawing…"));
  const legend = h("div", { class: "graph-legend" });
  const onPicture = moves && followRun(store, moves, viewport);
  // The picture on the page, the query that gives it, and the last box or frame that was used.
  let [shown, drawn, anchor] = [null, null, null];
  // A task to bring into view. An address that says what is unfolded is left as it is.
  let sought = null;

  function query() {
    const { chart, colour, hidden, unfolded } = store.state.graph;
    return { chart, colour, hidden: listed(hidden), unfolded: listed(unfolded), theme: theme() };
  }
  const boxOf = (task) => shown && [...shown.boxes.values()].find((box) => box.task === task);

  async function draw(reveal) {
    const asked = query();
    const picture = await get(`/sinks/${store.state.sink.id}/graph`, { ...asked, reveal });
    if (!isSame(asked, query())) return;
    const hadFocus = canvas.contains(document.activeElement);
    shown = { ...drawing(picture), chart: asked.chart, unfolded: picture.unfolded };
    viewport.show(shown.root, anchor);
    const heir = canvas.querySelector(`[data-id="${anchor}"]`) ?? canvas;
    if (hadFocus) heir.focus({ preventScroll: true });
    anchor = null;
    canvas.dataset.colour = asked.colour;
    const isChosen = asked.unfolded !== null || reveal !== null;
    drawn = { ...asked, unfolded: isChosen ? listed(picture.unfolded) : null };
    if (isChosen) change(store, { unfolded: picture.unfolded });
    fillLegend(legend, store, picture);
    if (moves) legend.append(...progressLegend());
    onPicture?.(shown);
  }

  const refresh = newestOnly(async () => {
    if (store.state.tab !== "graph") return;
    const task = sought;
    sought = null;
    const reveal = task === null || boxOf(task) ? null : task;
    try {
      if (reveal !== null || !isSame(drawn, query())) await draw(reveal);
    } catch (error) {
      const isRefused = error instanceof Problem && error.details.status === UNPROCESSABLE;
      // The address may name a group that this sink lacks.
      if (isRefused && !shown && store.state.graph.unfolded)
        return change(store, { unfolded: null });
      if (!shown) fill(canvas, empty("The graph could not be drawn."));
      throw error;
    }
    mark();
    if (task !== null && boxOf(task)) viewport.reveal(boxOf(task).element);
  });

  function mark() {
    const { selection, cited } = store.state;
    for (const { task, element: box } of shown?.boxes.values() ?? []) {
      if (task !== null) box.setAttribute("aria-pressed", task === selection);
      box.classList.toggle("cited", cited.includes(task));
    }
  }

  function show(task) {
    sought = task;
    store.set({ selection: task });
    refresh();
  }

  function fold(id) {
    anchor = id;
    change(store, { unfolded: shown.unfolded.filter((other) => !isWithin(other, id)) });
  }

  function use({ dataset: { id } }, isCompared) {
    const { selection } = store.state;
    const box = shown.boxes.get(id);
    if (!box) fold(id);
    else if (box.task === null) {
      anchor = id;
      change(store, { unfolded: [...shown.unfolded, id] });
    } else if (isCompared && Number.isInteger(selection) && selection !== box.task)
      store.set({ question: { a: selection, b: box.task } });
    else store.set({ selection: box.task });
  }

  function walk(from, way) {
    const all = [...shown.boxes.values()];
    const place = all.findIndex(({ id }) => from && isWithin(id, from.dataset.id));
    const isFrame = from && !shown.boxes.has(from.dataset.id);
    const { element: next } =
      all[place + (isFrame && way > 0 ? 0 : way)] ?? all[Math.max(place, 0)];
    next.focus({ preventScroll: true });
    viewport.reveal(next);
  }

  canvas.addEventListener("click", (event) => {
    const target = event.target.closest("[data-id]");
    // The second click of a double click would land on whatever the first has unfolded.
    if (target && event.detail < 2) use(target, event.shiftKey);
  });
  canvas.addEventListener("keydown", (event) => {
    const { key, shiftKey, defaultPrevented } = event;
    const target = event.target.closest("[data-id]");
    if (!shown?.boxes.size || defaultPrevented) return;
    if (key === "ArrowDown" || key === "ArrowUp") walk(target, key === "ArrowDown" ? 1 : -1);
    else if (target && (key === "Enter" || key === " ")) use(target, shiftKey);
    else if (target && key === "Backspace") {
      const around = shown.unfolded.filter((id) => isWithin(target.dataset.id, id));
      if (around.length > 0) fold(around.sort().at(-1));
    } else return;
    event.preventDefault();
  });

  const bar = controls({ store, moves, viewport, query, show });
  fill(element, h("div", { class: "graph-pane" }, bar, canvas, legend));
  let isMounted = false;
  store.subscribe(["selection"], ({ selection, sink, graph }) => {
    const isTask = Number.isInteger(selection) && selection < sink.tasks;
    if (isTask && (isMounted || !graph.unfolded)) sought = selection;
    refresh();
  });
  isMounted = true;
  store.subscribe(["graph", "tab", "cited"], refresh);
  darkness.addEventListener("change", refresh);
}
