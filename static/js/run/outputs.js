import { fill, pane } from "../lib/dom.js";
import { newestOnly } from "../lib/store.js";
import { empty } from "../shared/widgets.js";
import { fetchStates, tensorStateCard } from "./tensor-state.js";

export function mountOutputs(store, moves) {
  const { root, body, note } = pane("outputs");
  const archive = root.querySelector("header a");

  async function show({ sink, run }) {
    const states = await fetchStates(run, sink.outputs);
    const cards = sink.outputs.map((tensor) =>
      tensorStateCard(store, moves, tensor, states.get(tensor.name)),
    );
    note.textContent = run.status === "finished" ? "final" : "so far";
    archive.hidden =
      cards.length === 0 || [...states.values()].some(({ content }) => content !== "valid");
    fill(body, cards.length ? cards : empty("This sink has no outputs."));
  }

  store.subscribe(["run"], newestOnly(show));
}
