import { get } from "../lib/api.js";
import { fill, pane } from "../lib/dom.js";
import { can } from "../shared/capabilities.js";
import { empty } from "../shared/widgets.js";
import { fetchChart } from "./chart.js";
import { whenAtRest } from "./moves.js";
import { tensorStateCard } from "./tensor-state.js";

export function mountOutputs(store, moves) {
  const { root, body, note } = pane("outputs");
  const archive = root.querySelector("header a");

  async function show({ sink, run }) {
    // The graph's outputs in order, then what the host has drained from queues.
    const items = run.details?.outputs ?? (await get(`/runs/${run.id}/tensors`)).items;
    const outputs = sink.outputs.map((planned, place) => {
      const tensor = can(run, "tasks") ? planned : { ...planned, region: "pool", alias_of: null };
      return tensorStateCard(store, moves, tensor, items[place]);
    });
    const drained = items.slice(outputs.length).map(async (state) => {
      const chart = await fetchChart(run, state);
      return tensorStateCard(store, moves, { ...state, region: "host" }, state, chart);
    });
    const cards = [...(await Promise.all(drained)), ...outputs];
    note.textContent = run.status === "finished" ? "final" : "so far";
    archive.hidden = cards.length === 0 || items.some(({ content }) => content !== "valid");
    fill(body, cards.length ? cards : empty("This sink has no outputs."));
  }

  store.subscribe(["run"], whenAtRest(show));
}
