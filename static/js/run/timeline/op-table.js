import { duration, number, percent } from "../../lib/format.js";
import { empty, meter, muted, table } from "../../shared/widgets.js";

const HEADINGS = [
  "Op type",
  "Steps",
  "Simulated time",
  "Share",
  "Mean",
  "On the critical chain",
  "Waited",
];

export const unlessZero = (time) => (time > 0 ? duration(time) : muted("–"));

export function opTable(items) {
  if (!items.length) return empty("No task runs.");
  const total = items.reduce((sum, { busy_us }) => sum + busy_us, 0) || 1;
  return table(
    HEADINGS,
    items.map(({ op, steps, busy_us, critical_us, waited_us }) => [
      op,
      number(steps),
      duration(busy_us),
      [`${percent(busy_us / total)} `, meter(busy_us / total)],
      duration(busy_us / steps),
      unlessZero(critical_us),
      unlessZero(waited_us),
    ]),
  );
}
