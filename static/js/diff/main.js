import { get } from "../lib/api.js";
import { Store } from "../lib/store.js";
import { mirrorInUrl, urlInteger, urlParameter } from "../lib/url.js";
import { reportProblems } from "../shared/problem.js";
import { mountPicker } from "./picker.js";
import { mountResult, seedsTried } from "./result.js";
import { mountTolerances } from "./tolerances.js";

const SIDES = ["first", "second"];

async function start() {
  const chosen = SIDES.map(urlParameter);
  const store = new Store({
    // Each side is null, or `{sink, run}`.
    first: null,
    second: null,
    tolerances: null,
    // If a search found no seed that differs: how many it tried, for which runs and tolerances.
    search: null,
  });
  mountTolerances(store);
  const { tolerances } = store.state;
  store.set({ search: { tried: urlInteger("tried"), runs: chosen, tolerances } });
  const { items: sinks } = await get("/sinks");
  mountResult(store);
  try {
    await Promise.all(SIDES.map((side, at) => mountPicker(store, side, sinks, chosen[at])));
  } finally {
    mirrorInUrl(store, [...SIDES, "tolerances"], (state) => ({
      first: state.first?.run.id ?? null,
      second: state.second?.run.id ?? null,
      ...state.tolerances,
      tried: seedsTried(state),
    }));
  }
}

reportProblems();
start();
