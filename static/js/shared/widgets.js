import { fill, h, icon } from "../lib/dom.js";
import { count, element } from "../lib/format.js";

// The tone and icon of each status of a run or a stream.
const STATUS_LOOKS = {
  paused: ["neutral", "pause"],
  running: ["active", "play"],
  finished: ["good", "check"],
  deadlocked: ["bad", "wait"],
  failed: ["bad", "cross"],
  dormant: ["neutral", "idle"],
  ready: ["active", "play"],
  blocked: ["warn", "wait"],
  stopped: ["neutral", "pause"],
};

export const badge = (tone, ...content) => h("span", { class: `badge ${tone}` }, content);

export function statusBadge(status) {
  const [tone, symbol] = STATUS_LOOKS[status];
  return badge(tone, icon(symbol), status);
}

export const callout = (tone, symbol, ...content) =>
  h("div", { class: `callout ${tone}` }, icon(symbol), h("div", {}, content));

export const empty = (...content) => h("p", { class: "empty" }, content);

export const muted = (...content) => h("span", { class: "muted" }, content);

/** An element of a tensor. If it is rounded, its tip has every digit. */
export const figure = (value) =>
  element(value) === String(value)
    ? String(value)
    : h("span", { title: String(value) }, element(value));

export const linkButton = (text, onclick, title) =>
  h("button", { type: "button", class: "link", onclick, title }, text);

export const iconButton = (symbol, label, onclick) =>
  h(
    "button",
    { type: "button", class: "quiet", "aria-label": label, title: label, onclick },
    icon(symbol),
  );

export function dismissible(message) {
  message.append(iconButton("cross", "Dismiss", () => message.remove()));
  return message;
}

export function table(headings, rows) {
  const line = (tag, cells) =>
    h(
      "tr",
      {},
      cells.map((cell) => h(tag, {}, cell)),
    );
  return h(
    "table",
    {},
    h("thead", {}, line("th", headings)),
    h(
      "tbody",
      {},
      rows.map((row) => line("td", row)),
    ),
  );
}

/** Terms and their values. A pair without a value is left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value !== null && value !== undefined && value !== "");
  return h(
    "dl",
    { class: "facts" },
    given.map(([term, value]) => [h("dt", {}, term), h("dd", {}, value)]),
  );
}

export function meter(fraction) {
  const filled = h("span");
  filled.style.width = `${100 * fraction}%`;
  return h("span", { class: "meter", "aria-hidden": "true" }, filled);
}

export function bars(amounts, renderName, formatAmount) {
  const largest = Math.max(1, ...Object.values(amounts));
  const bar = ([name, amount]) => [
    renderName(name),
    meter(amount / largest),
    muted(formatAmount(amount)),
  ];
  return h("div", { class: "bars" }, Object.entries(amounts).map(bar));
}

/** The first notice on one line, which opens to show them all. */
export function showNotices(notices, { open = false } = {}) {
  const [first, ...others] = notices;
  const lead = [first, others.length > 0 && muted(` (${count(others.length, "more notice")})`)];
  const content = others.length
    ? h(
        "details",
        { open },
        h("summary", {}, lead),
        others.map((notice) => h("p", {}, notice)),
      )
    : lead;
  fill(
    document.getElementById("notices"),
    first && dismissible(callout("neutral", "info", content)),
  );
}
