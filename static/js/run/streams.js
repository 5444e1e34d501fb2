import { fill, h, pane } from "../lib/dom.js";
import { changedOnly, newestOnly } from "../lib/pacing.js";
import { fetchTask } from "../shared/tasks.js";
import { empty } from "../shared/widgets.js";
import { arrowsOver } from "./arrows.js";
import { Lane } from "./lane.js";
import { groupByRank } from "./ranks.js";
import { shownTask } from "./selection.js";

function wakeWhenSeen(lane) {
  const observer = new IntersectionObserver((entries) => {
    if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
    observer.disconnect();
    lane.wake();
  });
  observer.observe(lane.element);
}

export function mountStreams(store, moves) {
  const { root, body } = pane("streams");
  root.classList.toggle("no-labels", store.state.sink.labels === 0);
  const lanes = new Map();
  const arrows = arrowsOver(lanes, store);
  for (const { id } of store.state.run.streams)
    lanes.set(id, new Lane(id, store, moves, () => arrows.redraw()));
  const job = store.state.sink.ranks > 1 ? groupByRank(lanes, store) : null;
  const elements = job?.groups ?? [...lanes.values()].map(({ element }) => element);
  if (job) body.before(job.strip);
  fill(
    body,
    lanes.size
      ? h("div", { class: job ? "lanes of-ranks" : "lanes" }, elements, arrows.element)
      : empty("This sink has no tasks."),
  );
  lanes.forEach(wakeWhenSeen);

  let drawn = false;

  async function revealSelection({ sink, selection, tab }) {
    if (tab !== "streams") return;
    for (const lane of lanes.values()) lane.markRows();
    // A row that was just clicked must stay under the pointer.
    if (!Number.isInteger(selection) || document.activeElement.matches(".task-row")) return;
    const { stream, position } = await fetchTask(sink, selection);
    lanes.get(stream).reveal(position);
  }

  async function followSideways({ sink, run, selection, tab }) {
    const [index] = shownTask({ run, selection: selection === "last" ? "last" : "next" });
    // A stream that is being stepped by its button must stay under the pointer.
    if (tab !== "streams" || index === null || body.querySelector(".lane-step:hover:focus")) return;
    const standing = run.streams.find(({ task }) => task === index);
    lanes.get(standing?.id ?? (await fetchTask(sink, index)).stream).bringIntoView();
  }

  // A hidden lane cannot scroll, so it catches up when it is shown.
  store.subscribe(["run", "tab"], ({ run, tab }) => {
    if (tab !== "streams" && drawn) return;
    drawn = true;
    for (const stream of run.streams) lanes.get(stream.id).update(stream);
    // Scrolling forces a layout, so it comes after every header has changed.
    for (const lane of lanes.values()) lane.follow();
  });
  const follow = newestOnly(followSideways);
  // An edit of the breakpoints is no move, and leaves the lanes where they are.
  const followMoves = changedOnly(() => follow(store.state));
  store.subscribe(["run", "tab"], ({ run, tab }) => followMoves(run.step, run.next_task, tab));
  store.subscribe(["findings"], () => lanes.forEach((lane) => lane.markRows()));
  store.subscribe(["selection", "tab"], newestOnly(revealSelection));
}
