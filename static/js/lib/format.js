export const number = (value) => value.toLocaleString("en-US");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const sentence = (text) => text[0].toUpperCase() + text.slice(1);

function scaled(value, base, units, minimumFractionDigits = 0) {
  let unit = 0;
  while (value >= base ** (unit + 1) && unit < units.length - 1) unit += 1;
  const digits = { minimumFractionDigits, maximumFractionDigits: 2 };
  return `${(value / base ** unit).toLocaleString("en-US", digits)} ${units[unit]}`;
}

export const bytes = (size) => scaled(size, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);

export const duration = (microseconds) => scaled(microseconds, 1000, ["µs", "ms", "s"], 2);

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

export const address = (value) => `0x${value.toString(16)}`;

export const dims = (shape) =>
  `[${shape === null ? "…" : shape.map((size) => size ?? "?").join(",")}]`;

export const tensorType = ({ dtype, shape, sequence }) =>
  sequence ? `sequence of ${dtype}` : dtype + dims(shape);

// A float with more characters than this is rounded.
const LONGEST_FLOAT = 8;

/** One element of a tensor, rounded if it is a long float. NaN and the infinities are strings. */
export function element(value) {
  const full = String(value);
  if (typeof value !== "number" || Number.isSafeInteger(value)) return full;
  if (full.replace("-", "").length <= LONGEST_FLOAT) return full;
  // Trailing zeros stay, so that 0.9999999 does not pass for 1.
  return Math.abs(value) < 1e-3 ? value.toExponential(3) : value.toPrecision(4);
}

export function date(iso) {
  const parts = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" };
  return new Date(iso).toLocaleString(undefined, { ...parts, hourCycle: "h23" });
}
