// Arrows over the lanes: record to wait, jump to label, activation to stream.

import { fill, svg } from "../lib/dom.js";
import { kindOf } from "../shared/tasks.js";

const HEAD = 5;
const GUTTER_TRACKS = 4;
const TRACK_WIDTH = 4;
const CORNER = 4;

/** Where each row is, relative to `origin`. A row scrolled out of its lane is left out. */
function placeRows(lane, origin) {
  const top = lane.header.getBoundingClientRect().bottom - origin.top;
  return lane.rows
    .filter(({ item }) => kindOf(item) !== "kernel")
    .map(({ item, element }) => {
      const box = element.getBoundingClientRect();
      return {
        task: item,
        kind: kindOf(item),
        mark: element.dataset.mark,
        left: element.querySelector(".task-index").getBoundingClientRect().left - origin.left,
        right: element.querySelector(".mark").getBoundingClientRect().right - origin.left + 4,
        y: box.top + box.height / 2 - origin.top,
        top,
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

/** A bracket in the lane's gutter. Without `arrives` it runs off the edge, towards `y`. */
function alongGutter(from, y, track, arrives) {
  const x = from.left - 9 - (track % GUTTER_TRACKS) * TRACK_WIDTH;
  const turn = y > from.y ? CORNER : -CORNER;
  const leave = `M${from.left} ${from.y}H${x + CORNER}q${-CORNER} 0 ${-CORNER} ${turn}`;
  if (!arrives) return `${leave}V${y}`;
  return `${leave}V${y - turn}q0 ${turn} ${CORNER} ${turn}H${from.left}${head(from.left, y, 1)}`;
}

const between = (from, to, track) =>
  from.task.stream === to.task.stream ? alongGutter(from, to.y, track, true) : across(from, to);

function arrow(outline, kind, emphasis) {
  return svg("path", { d: outline, "data-kind": kind, "data-emphasis": emphasis || null });
}

function eventArrows(rows) {
  const records = rows.filter(({ kind }) => kind === "record");
  return rows
    .filter(({ kind }) => kind === "wait")
    .flatMap((wait) =>
      records
        .filter(({ task }) => task.event === wait.task.event)
        .map((record) => arrow(between(record, wait, 0), "record", wait.mark)),
    );
}

function jumpArrows(rows, run, height) {
  const places = rows.filter(({ kind }) => kind === "label");
  const jumps = rows.filter(({ kind }) => kind === "jump");
  return jumps.flatMap((jump) =>
    [...new Set([...jump.task.labels, jump.task.label])].map((id) => {
      const label = run.labels.find((candidate) => candidate.id === id);
      const place = places.find(({ task }) => task.label === id);
      const wasTaken = label?.last_jump?.task === jump.task.index;
      const emphasis = wasTaken && (label.last_jump.step === run.step ? "next" : "taken");
      if (place) return arrow(between(jump, place, id), "jump", emphasis);
      if (label?.stream !== jump.task.stream) return null;
      const edge = label.task < jump.task.index ? jump.top : height;
      return arrow(alongGutter(jump, edge, id, false), "jump", emphasis);
    }),
  );
}

function activationArrows(rows, lanes, origin) {
  return rows
    .filter(({ kind }) => kind === "activate")
    .map((from) => {
      const box = lanes.get(from.task.target).header.getBoundingClientRect();
      const left = box.left - origin.left;
      const entry = { task: { stream: from.task.target }, y: from.top + 8 };
      const to = { ...entry, left: left + 22, right: left + box.width - 22 };
      return arrow(between(from, to, 0), "activate", from.mark);
    });
}

export class Arrows {
  element = svg("svg", { class: "arrows", "aria-hidden": "true" });
  #lanes;
  #store;
  #frame = 0;

  constructor(lanes, store) {
    this.#lanes = lanes;
    this.#store = store;
  }

  /** Draw before the next paint, once however many lanes ask. */
  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      const origin = this.element.getBoundingClientRect();
      const rows = [...this.#lanes.values()].flatMap((lane) => placeRows(lane, origin));
      fill(
        this.element,
        eventArrows(rows),
        jumpArrows(rows, this.#store.state.run, origin.height),
        activationArrows(rows, this.#lanes, origin),
      );
    });
  }
}
