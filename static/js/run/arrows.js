// Arrows over the lanes: signal to wait, jump to label, activation to stream, and across a call.

import { fill, svg } from "../lib/dom.js";
import { oncePerFrame } from "../lib/pacing.js";

const HEAD = 5;
const GUTTER_TRACKS = 4;
const TRACK_WIDTH = 5;
const CORNER = 4;

/** Where each row is, relative to `origin`. A row scrolled out of its lane is left out. */
function placeRows(lane, origin) {
  const top = lane.header.getBoundingClientRect().bottom - origin.top;
  return lane.rows
    .filter(({ item }) => item.kind !== "kernel" || item.position === 0)
    .map(({ item, element }) => {
      const box = element.getBoundingClientRect();
      return {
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

const head = (x, y, direction) =>
  `M${x - direction * HEAD} ${y - 3.5}L${x} ${y}l${-direction * HEAD} 3.5`;

/** A curve between the facing ends of two rows in different lanes. */
function across(from, to) {
  const direction = to.left > from.left ? 1 : -1;
  const [start, end] = direction > 0 ? [from.right, to.left] : [from.left, to.right];
  const middle = (start + end) / 2;
  return `M${start} ${from.y}C${middle} ${from.y} ${middle} ${to.y} ${end} ${to.y}${head(end, to.y, direction)}`;
}

/** A bracket in a lane's gutter. An end that is `hidden` runs off the edge of the lane. */
function alongGutter(from, to, track) {
  const left = from.left ?? to.left;
  const x = left - 9 - (track % GUTTER_TRACKS) * TRACK_WIDTH;
  const turn = to.y > from.y ? CORNER : -CORNER;
  const leave = from.hidden
    ? `M${x} ${from.y}`
    : `M${left} ${from.y}H${x + CORNER}q${-CORNER} 0 ${-CORNER} ${turn}`;
  if (to.hidden) return `${leave}V${to.y}`;
  return `${leave}V${to.y - turn}q0 ${turn} ${CORNER} ${turn}H${left}${head(left, to.y, 1)}`;
}

/** The edge of a row's lane beyond which the task at `index` lies. */
const edgeTowards = (index, row) => ({
  hidden: true,
  y: index < row.task.index ? row.top : row.bottom,
});

const between = (from, to, track) =>
  from.task.stream === to.task.stream ? alongGutter(from, to, track) : across(from, to);

function arrow(outline, kind, emphasis) {
  return svg("path", { d: outline, "data-kind": kind, "data-emphasis": emphasis || null });
}

function signalArrows(rows) {
  return rows
    .filter(({ kind }) => kind === "wait")
    .flatMap((wait) =>
      rows
        .filter(({ task }) => task.signals.some((channel) => wait.task.waits_on.includes(channel)))
        .map((signal) => arrow(between(signal, wait, 0), "record", wait.mark)),
    );
}

function jumpArrows(rows, run) {
  const places = rows.filter(({ kind }) => kind === "label");
  const jumps = rows.filter(({ kind }) => kind === "jump");
  const stateOf = (id) => run.labels.find((label) => label.id === id);
  const emphasis = (taken) => (taken.step === run.step ? "ran" : "taken");

  function leaving(jump, id) {
    const label = stateOf(id);
    const place = places.find(({ task }) => task.label === id);
    const look = label?.last_jump?.task === jump.task.index && emphasis(label.last_jump);
    if (place) return arrow(between(jump, place, id), "jump", look);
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

function activationArrows(rows) {
  const firstOf = (stream) =>
    rows.find(({ task }) => task.stream === stream && task.position === 0);
  return rows.flatMap((from) =>
    from.task.targets
      .map(firstOf)
      .filter(Boolean)
      .map((to) => arrow(between(from, to, 0), "activate", from.mark)),
  );
}

/** A line joins the members of each call in flight. It runs between rows, to cross no text. */
function callLines(rows, run) {
  const rowOf = new Map(rows.map((row) => [row.task.index, row]));
  const dot = (x, y) => `M${x - 2} ${y}a2 2 0 1 0 4 0a2 2 0 1 0 -4 0`;
  const link = (from, to) =>
    `${dot(from.left, from.below)}M${from.left} ${from.below}H${to.left}V${to.below}${dot(to.left, to.below)}`;
  return run.communicators.flatMap(({ pending }) =>
    pending.map(({ tasks }) => {
      const members = tasks.flatMap((task) => rowOf.get(task) ?? []);
      const links = members.slice(1).map((to, place) => link(members[place], to));
      return links.length > 0 && arrow(links.join(""), "call", "next");
    }),
  );
}

export function arrowsOver(lanes, store) {
  const element = svg("svg", { class: "arrows", "aria-hidden": "true" });
  const redraw = oncePerFrame(() => {
    const origin = element.getBoundingClientRect();
    const rows = [...lanes.values()].flatMap((lane) => placeRows(lane, origin));
    const { run } = store.state;
    const arrows = [signalArrows(rows), jumpArrows(rows, run), activationArrows(rows)];
    fill(element, arrows, callLines(rows, run));
  });
  return { element, redraw };
}
