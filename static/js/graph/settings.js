// What the Graph view shows, as the store's `graph`, and as parameters of the page's address.

import { urlParameter } from "../lib/url.js";

const CHOICES = { chart: ["tasks", "flow"], colour: ["stream", "time", "memory"] };
const EDGE_KINDS = ["data", "stream", "event", "jump", "queue", "collective", "reuse"];
const HIDDEN_AT_FIRST = "reuse";

const choice = (name) =>
  CHOICES[name].find((value) => value === urlParameter(name)) ?? CHOICES[name][0];

export const listed = (words) => words && (words.join(",") || "none");

export function graphInUrl() {
  const hidden = (urlParameter("hidden") ?? HIDDEN_AT_FIRST).split(",");
  const at = urlParameter("at")?.split(",").map(Number);
  return {
    chart: choice("chart"),
    colour: choice("colour"),
    hidden: EDGE_KINDS.filter((kind) => hidden.includes(kind)),
    // The ids of groups; null for those that the view opens with.
    unfolded:
      urlParameter("unfolded")
        ?.match(/\d+(\.\d+)*|none/g)
        ?.filter((id) => id !== "none") ?? null,
    // The point in the middle, and the zoom; null while the picture fits itself to the pane.
    at: at?.length === 3 && at.every(Number.isFinite) && at[2] > 0 ? at : null,
  };
}

export function graphParameters({ tab, graph: { chart, colour, hidden, unfolded, at } }) {
  const unless = (value, usual) => (value === usual ? null : value);
  if (tab !== "graph") return {};
  return {
    chart: unless(chart, "tasks"),
    colour: unless(colour, "stream"),
    hidden: unless(listed(hidden), HIDDEN_AT_FIRST),
    unfolded: listed(unfolded),
    at: at && at.map((value) => Number(value.toFixed(2))).join(","),
  };
}

export const change = (store, changes) =>
  store.set({ graph: { ...store.state.graph, ...changes } });
