import { get } from "../lib/api.js";
import { Store } from "../lib/store.js";
import { mirrorInUrl, urlParameter } from "../lib/url.js";
import { reportProblems } from "../shared/problem.js";
import { mountPicker } from "./picker.js";
import { mountResult } from "./result.js";

const SIDES = ["first", "second"];

async function start() {
  // Each side is null, or `{sink, run}`.
  const store = new Store({ first: null, second: null });
  const chosen = SIDES.map(urlParameter);
  const { items: sinks } = await get("/sinks");
  mountResult(store);
  try {
    await Promise.all(SIDES.map((side, at) => mountPicker(store, side, sinks, chosen[at])));
  } finally {
    mirrorInUrl(store, SIDES, ({ first, second }) => ({
      first: first?.run.id ?? null,
      second: second?.run.id ?? null,
    }));
  }
}

reportProblems();
start();
