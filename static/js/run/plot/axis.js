// Drawing along the horizontal range of a plot.

import { clamp } from "./range.js";

export const AXIS_HEIGHT = 24;

// The tag of the position hides the axis for about this far to either side.
const TAG_REACH = 36;

/** The box between two values of `x`, cut to what is in view and never too thin to see. */
export function boxBetween(x, start, end, y, height) {
  const left = Math.max(x.from, x.pixel(start));
  return { x: left, y, width: Math.max(1, Math.min(x.to, x.pixel(end)) - left), height };
}

/** The axis along the top, and its grid. `ticks` holds each value with its text. */
export function drawAxis(brush, x, title, ticks, position) {
  const tagged = clamp(x.pixel(position), x.from, x.to);
  brush.fill({ x: 0, y: 0, width: brush.width, height: AXIS_HEIGHT }, "raised");
  brush.fill({ x: 0, y: AXIS_HEIGHT - 1, width: brush.width, height: 1 }, "line");
  brush.text(title, 12, AXIS_HEIGHT / 2, { colour: "muted" });
  for (const [value, text] of ticks) {
    const at = Math.round(x.pixel(value));
    brush.fill({ x: at, y: 6, width: 1, height: brush.height }, "line");
    const right = at + 4 + brush.measure(text);
    if (right > brush.width || (right > tagged - TAG_REACH && at < tagged + TAG_REACH)) continue;
    brush.text(text, at + 4, AXIS_HEIGHT / 2, { colour: "muted" });
  }
}

/** The run's position. Out of view, it is a tag at the edge that it lies beyond. */
export function drawPosition(brush, x, value, text) {
  const at = clamp(x.pixel(value), x.from, x.to);
  const [isBefore, isAfter] = [value < x.start, x.pixel(value) > x.to + 1];
  if (!isBefore && !isAfter)
    brush.fill({ x: at - 1, y: 12, width: 2, height: brush.height }, "accent");
  const words = isBefore ? `← ${text}` : isAfter ? `${text} →` : text;
  const centre = Math.max(at, x.from + brush.measure(words, true) / 2 + 3);
  brush.tag(words, centre, AXIS_HEIGHT / 2 - 0.5, "accent", "on-accent");
}
