// A queue's ring of slots. Slot 0 begins at the top, and the cursors go clockwise.

import { svg } from "../lib/dom.js";
import { number } from "../lib/format.js";

const RADIUS = 33;
// Beyond this the slots are too thin to tell apart, and the ring is drawn as one band.
const MOST_SLOTS_DRAWN = 48;
const GAP_TURNS = 0.009;

// Each points at the ring from above the centre: the front from outside, the rear from inside.
const CURSORS = { front: "M0 -40l-4.5 -8h9z", rear: "M0 -26l-4 7h8z" };

/** An arc that begins at `start` and has this `length`, both in turns. */
function arc(start, length, look) {
  return svg("circle", {
    class: look,
    r: RADIUS,
    pathLength: 1,
    "stroke-dasharray": `${length} 1`,
    transform: `rotate(${start * 360 - 90})`,
  });
}

function slots({ size, stored, front }) {
  if (size > MOST_SLOTS_DRAWN)
    return [arc(0, 1, "slot"), arc(front / size, stored / size, "slot held")];
  return Array.from({ length: size }, (_, slot) => {
    const isHeld = (slot - front + size) % size < stored;
    return arc(slot / size + GAP_TURNS / 2, 1 / size - GAP_TURNS, isHeld ? "slot held" : "slot");
  });
}

const cursor = (name, turns) =>
  svg("path", { class: name, d: CURSORS[name], transform: `rotate(${turns * 360})` });

/** A cursor on its own, for a legend. */
export const cursorKey = (name) =>
  svg(
    "svg",
    { class: "cursor-key", viewBox: "-6 -6 12 12", "aria-hidden": "true" },
    svg("path", { class: name, d: "M0 -4l-4.5 8h9z" }),
  );

export function ring(queue) {
  const { size, stored } = queue;
  const label = `${number(stored)} of ${number(size)} slots held`;
  return svg(
    "svg",
    { class: "ring", viewBox: "-50 -50 100 100", role: "img", "aria-label": label },
    slots(queue),
    Object.keys(CURSORS).map((name) => cursor(name, (queue[name] + 0.5) / size)),
    svg("text", { class: "stored", y: 1 }, stored),
    svg("text", { y: 11 }, `of ${size}`),
  );
}
