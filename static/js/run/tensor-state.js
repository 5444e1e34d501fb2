// A tensor as it is at the run's position.

import { apiUrl, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, element, number } from "../lib/format.js";
import { queryString } from "../lib/url.js";
import { can } from "../shared/capabilities.js";
import { lengthOf, operandCard, tensorCard } from "../shared/tensor.js";
import { badge, figure, linkButton, muted } from "../shared/widgets.js";
import { occurrenceLinks } from "./links.js";

// Keeps a request's address within what servers accept, however many and long the names are.
const LONGEST_QUERY = 4000;

// For each content but "valid": a title, and the reason.
export const NO_VALUE = {
  unwritten: ["Not written yet", "Nothing has written it yet."],
  overwritten: ["Its bytes are reused", "Another tensor has its bytes."],
  freed: ["Freed", "It has gone back to the pool."],
  unknown: ["Unknown", "The kernels that would make it do not run here."],
};

function inBatches(names) {
  const batches = [];
  let room = 0;
  for (const name of names) {
    const { length } = queryString({ name });
    if (length > room) {
      batches.push([]);
      room = LONGEST_QUERY;
    }
    batches.at(-1).push(name);
    room -= length;
  }
  return batches;
}

/** The states of some tensors, by name. */
export async function fetchStates(run, tensors) {
  const names = new Set(tensors.map(({ name }) => name));
  const requests = inBatches(names).map((name) => get(`/runs/${run.id}/tensors`, { name }));
  const states = (await Promise.all(requests)).flatMap(({ items }) => items);
  return new Map(states.map((state) => [state.name, state]));
}

export const faultBadges = ({ nans, infinities, unwritten_bytes }) => [
  unwritten_bytes > 0 && badge("warn", `${count(unwritten_bytes, "byte")} unwritten`),
  nans > 0 && badge("bad", `${number(nans)} NaN`),
  infinities > 0 && badge("bad", `${number(infinities)} infinite`),
];

/** A sequence shows no values, so it may hold a NaN unseen. */
export function traceButton(store, { name, shape, content, nans, infinities }) {
  const trace = () => store.set({ tensor: name, tab: "tensor", trace: { name } });
  const button = (text) => linkButton(text, trace, "Find the task that made it");
  if (nans + infinities > 0) return button(nans > 0 ? "Trace the NaN" : "Trace the infinity");
  return shape === null && content === "valid" && button("Trace a NaN");
}

function values(state, chart) {
  if (state.shape === null) return h("p", {}, muted("A sequence shows no values."));
  const length = lengthOf(state.shape);
  const more = length > state.head.length ? ", …" : "";
  const head = state.head.map(element).join(", ") + more;
  const title = state.head.join(", ") + more;
  const statistic = (name) => [muted(`${name} `), figure(state[name]), " "];
  return [
    chart ?? h("p", { class: "tensor-values", title }, length === 0 ? "no elements" : head),
    h(
      "p",
      { class: "tensor-statistics" },
      length > 1 && state.min !== null && ["min", "max", "mean"].map(statistic),
      faultBadges(state),
    ),
  ];
}

function downloadLink(run, { name }) {
  const href = apiUrl(`/runs/${run.id}/tensor.npy`, { name });
  return h("a", { href, download: "", "aria-label": `Download ${name} as .npy` }, ".npy");
}

function watchLink(store, { name, region }) {
  if (!can(store.state.run, "breakpoints") || region === "host") return null;
  return linkButton(
    "watch",
    () => store.set({ watchDraft: { name } }),
    `Stop when ${name} changes`,
  );
}

/** A button that opens the value which a tensor had, if it has had one and lost it. */
export const lastWrittenLink = (store, { name, content }) =>
  ["overwritten", "freed"].includes(content) &&
  linkButton("Show it as last written", () =>
    store.set({ tensor: name, tab: "tensor", lastWritten: true }),
  );

const absence = (store, state) =>
  h(
    "p",
    {},
    badge("neutral", state.content),
    " ",
    muted(NO_VALUE[state.content][1]),
    " ",
    lastWrittenLink(store, state),
  );

/** A `chart` takes the place of the first values. */
export function tensorStateCard(store, moves, tensor, state, chart) {
  const { shape, address, size, last_write } = state;
  const isValid = state.content === "valid";
  const trace = traceButton(store, state);
  const writer = last_write && [
    muted(isValid || state.content === "unknown" ? "Written by " : "Bytes from "),
    occurrenceLinks(store, moves, last_write),
  ];
  if (store.state.sink.is_capture)
    return operandCard(
      tensor,
      h("p", { class: "tensor-line" }, h("span", {}, writer), watchLink(store, tensor)),
    );
  return tensorCard(
    { ...tensor, shape: shape ?? tensor.shape, address, size },
    {
      onSelect: () => store.set({ tensor: tensor.name, tab: "tensor" }),
      link: h(
        "span",
        { class: "tensor-links" },
        watchLink(store, tensor),
        isValid && !tensor.sequence && downloadLink(store.state.run, tensor),
      ),
      content: [
        isValid ? values(state, chart) : absence(store, state),
        h("p", {}, writer),
        trace && h("p", {}, trace),
      ],
    },
  );
}
