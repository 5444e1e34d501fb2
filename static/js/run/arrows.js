// Arrows over the lanes: signal to wait, jump to label, activation to stream, and across a call.

import { fill, svg } from "../lib/dom.js";
import { oncePerFrame } from "../lib/pacing.js";
import { ROW_HEIGHT } from "../lib/virtual-list.js";
import { across, alongGutter, below } from "./arrow-routes.js";

/** Where a lane is, relative to `origin`. `seam` is one of the lines between its rows. */
function placeLane(lane, origin) {
  const { left, bottom } = lane.header.getBoundingClientRect();
  const top = bottom - origin.top;
  const seam = top - lane.header.nextElementSibling.scrollTop;
  return { rows: lane.rows, left: left - origin.left, top, seam, rowHeight: ROW_HEIGHT };
}

/** Where each of its rows is. A row scrolled out of its lane is left out. */
function placeRows(lane, origin) {
  const { top } = lane;
  return lane.rows
    .filter(({ item }) => item.kind !== "kernel" || item.position === 0)
    .map(({ item, element }) => {
      const box = element.getBoundingClientRect();
      return {
        lane,
        task: item,
        kind: item.kind,
        mark: element.dataset.mark,
        left: element.querySelector(".task-index").getBoundingClientRect().left - origin.left,
        right: element.querySelector(".mark").getBoundingClientRect().right - origin.left + 4,
        y: box.top + box.height / 2 - origin.top,
        below: box.bottom - origin.top,
        top,
        bottom: origin.height,
      };
    })
    .filter(({ y }) => y > top && y < origin.height);
}

/** The edge of a row's lane beyond which the task at `index` lies. */
const edgeTowards = (index, row) => ({
  hidden: true,
  y: index < row.task.index ? row.top : row.bottom,
});

const between = (from, to, lanes, track) =>
  from.lane === to.lane ? alongGutter(from, to, track) : across(from, to, lanes, from.task.index);

function arrow(outline, kind, emphasis) {
  return svg("path", { d: outline, "data-kind": kind, "data-emphasis": emphasis || null });
}

function signalArrows(rows, lanes) {
  return rows
    .filter(({ kind }) => kind === "wait")
    .flatMap((wait) =>
      rows
        .filter(({ task }) => task.signals.some((channel) => wait.task.waits_on.includes(channel)))
        .map((signal) => arrow(between(signal, wait, lanes, 0), "record", wait.mark)),
    );
}

function jumpArrows(rows, lanes, run) {
  const places = rows.filter(({ kind }) => kind === "label");
  const jumps = rows.filter(({ kind }) => kind === "jump");
  const stateOf = (id) => run.labels.find((label) => label.id === id);
  const emphasis = (taken) => (taken.step === run.step ? "ran" : "taken");

  function leaving(jump, id) {
    const label = stateOf(id);
    const place = places.find(({ task }) => task.label === id);
    const look = label?.last_jump?.task === jump.task.index && emphasis(label.last_jump);
    if (place) return arrow(between(jump, place, lanes, id), "jump", look);
    if (label?.stream !== jump.task.stream) return null;
    return arrow(alongGutter(jump, edgeTowards(label.task, jump), id), "jump", look);
  }

  // The jump that closes a long loop is out of view when the cursor is back at its head.
  function arriving(place) {
    const taken = stateOf(place.task.label)?.last_jump;
    if (!taken || jumps.some(({ task }) => task.index === taken.task)) return null;
    return arrow(
      alongGutter(edgeTowards(taken.task, place), place, place.task.label),
      "jump",
      emphasis(taken),
    );
  }

  const targets = ({ task }) => [...new Set(task.labels)];
  return [jumps.map((jump) => targets(jump).map((id) => leaving(jump, id))), places.map(arriving)];
}

function activationArrows(rows, lanes) {
  const firstOf = (stream) =>
    rows.find(({ task }) => task.stream === stream && task.position === 0);
  return rows.flatMap((from) =>
    from.task.targets
      .map(firstOf)
      .filter(Boolean)
      .map((to) => arrow(between(from, to, lanes, 0), "activate", from.mark)),
  );
}

/** A line joins the members of each call in flight. */
function callLines(rows, lanes, run) {
  const rowOf = new Map(rows.map((row) => [row.task.index, row]));
  return run.communicators.flatMap(({ pending }) =>
    pending.map(({ tasks }) => {
      const members = tasks
        .flatMap((task) => rowOf.get(task) ?? [])
        .sort((a, b) => a.left - b.left);
      const links = members.slice(1).map((to, place) => below(members[place], to, lanes));
      return links.length > 0 && arrow(links.join(""), "call", "next");
    }),
  );
}

export function arrowsOver(lanes, store) {
  const element = svg("svg", { class: "arrows", "aria-hidden": "true" });
  const redraw = oncePerFrame(() => {
    const origin = element.getBoundingClientRect();
    const shown = [...lanes.values()].filter(({ element }) => !element.hidden);
    const places = shown.map((lane) => placeLane(lane, origin));
    const rows = places.flatMap((lane) => placeRows(lane, origin));
    const { run } = store.state;
    const kinds = [signalArrows, jumpArrows, activationArrows, callLines];
    fill(
      element,
      kinds.map((arrows) => arrows(rows, places, run)),
    );
  });
  return { element, redraw };
}
