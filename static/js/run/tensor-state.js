// A tensor as it is at the run's position.

import { apiUrl, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { element, number } from "../lib/format.js";
import { tensorCard } from "../shared/tensor.js";
import { badge, linkButton, muted } from "../shared/widgets.js";
import { occurrenceLinks } from "./links.js";

// Keeps a request's address within what servers accept, however many operands a task has.
const NAMES_PER_REQUEST = 20;

const NO_VALUE = {
  unwritten: "Nothing has written it yet.",
  overwritten: "Another tensor has its bytes.",
  freed: "It has gone back to the pool.",
  unknown: "It has no value here.",
};

/** The states of some tensors, by name. */
export async function fetchStates(run, tensors) {
  const names = [...new Set(tensors.map(({ name }) => name))];
  const requests = [];
  while (names.length) {
    requests.push(get(`/runs/${run.id}/tensors`, { name: names.splice(0, NAMES_PER_REQUEST) }));
  }
  const states = (await Promise.all(requests)).flatMap(({ items }) => items);
  return new Map(states.map((state) => [state.name, state]));
}

function values(state, chart) {
  if (state.shape === null) return h("p", {}, muted("A sequence shows no values."));
  const length = state.shape.reduce((product, size) => product * size, 1);
  const head = state.head.map(element).join(", ") + (length > state.head.length ? ", …" : "");
  const statistic = (name) => [muted(`${name} `), element(state[name]), " "];
  return [
    chart ?? h("p", { class: "tensor-values", title: head }, length === 0 ? "no elements" : head),
    h(
      "p",
      { class: "tensor-statistics" },
      length > 1 && state.min !== null && ["min", "max", "mean"].map(statistic),
      state.nans > 0 && badge("bad", `${number(state.nans)} NaN`),
      state.infinities > 0 && badge("bad", `${number(state.infinities)} infinite`),
    ),
  ];
}

function downloadLink(run, { name }) {
  const href = apiUrl(`/runs/${run.id}/tensor.npy`, { name });
  return h("a", { href, download: "", "aria-label": `Download ${name} as .npy` }, ".npy");
}

function watchLink(store, { name, region }) {
  if (store.state.run.mode === "eager" || region === "host") return null;
  return linkButton("watch", () => store.set({ watchDraft: { name } }), `Stop when ${name} changes`);
}

const absence = ({ content }) =>
  h("p", {}, badge("neutral", content), " ", muted(NO_VALUE[content]));

/** A `chart` takes the place of the first values. */
export function tensorStateCard(store, moves, tensor, state, chart) {
  const { shape, address, size, last_write } = state;
  const isValid = state.content === "valid";
  const writer = last_write && [
    muted(isValid ? "Written by " : "Bytes from "),
    occurrenceLinks(store, moves, last_write),
  ];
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
      content: [isValid ? values(state, chart) : absence(state), h("p", {}, writer)],
    },
  );
}
