// The outlines of arrows between rows. They keep to gutters and to the lines between rows.

const HEAD = 5;
const GUTTER_TRACKS = 4;
const TRACK_WIDTH = 5;
const BORDER_TRACKS = 3;
const BORDER_TRACK_WIDTH = 3;
const CORNER = 4;

const head = (x, y, direction) =>
  `M${x - direction * HEAD} ${y - 3.5}L${x} ${y}l${-direction * HEAD} 3.5`;

const dot = (x, y) => `M${x - 2} ${y}a2 2 0 1 0 4 0a2 2 0 1 0 -4 0`;

/** The line between two rows of a lane that is nearest to `y`. Lanes scroll apart. */
function seamNear({ seam, rowHeight, top }, y) {
  const nearest = seam + Math.round((y - seam) / rowHeight) * rowHeight;
  return nearest < top ? nearest + rowHeight : nearest;
}

/** From `y` in the lane of `from` to `end` at the edge of the lane of `to`, on its left. */
function rightwards(from, to, lanes, y, end, track) {
  const inset = 1.5 + (track % BORDER_TRACKS) * BORDER_TRACK_WIDTH;
  const crossed = lanes.filter(({ left }) => left > from.lane.left && left < to.lane.left);
  const passages = crossed.map((lane) => `H${lane.left + inset}V${seamNear(lane, y)}`);
  return `${passages.join("")}H${to.lane.left + inset}V${end}H${to.left}`;
}

/** Between the facing ends of two rows in different lanes. */
export function across(from, to, lanes, track) {
  const [left, right] = from.left < to.left ? [from, to] : [to, from];
  const line = `M${left.right} ${left.y}${rightwards(left, right, lanes, left.y, right.y, track)}`;
  return line + (to === right ? head(to.left, to.y, 1) : head(to.right, to.y, -1));
}

/** Below two rows, of which `from` is on the left, with a dot at each end. */
export function below(from, to, lanes) {
  const line = `M${from.left} ${from.below}${rightwards(from, to, lanes, from.below, to.below, 0)}`;
  return dot(from.left, from.below) + line + dot(to.left, to.below);
}

/** A bracket in a lane's gutter. An end that is `hidden` runs off the edge of the lane. */
export function alongGutter(from, to, track) {
  const left = from.left ?? to.left;
  const x = left - 9 - (track % GUTTER_TRACKS) * TRACK_WIDTH;
  const turn = to.y > from.y ? CORNER : -CORNER;
  const leave = from.hidden
    ? `M${x} ${from.y}`
    : `M${left} ${from.y}H${x + CORNER}q${-CORNER} 0 ${-CORNER} ${turn}`;
  if (to.hidden) return `${leave}V${to.y}`;
  return `${leave}V${to.y - turn}q0 ${turn} ${CORNER} ${turn}H${left}${head(left, to.y, 1)}`;
}
