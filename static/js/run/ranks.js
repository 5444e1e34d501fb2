// A job's lanes, grouped by rank, below a strip that shows each rank and scrolls to it.

import { fill, h, icon } from "../lib/dom.js";

// The tone and icon of each state of a rank. It has the first that holds for one of its streams.
const LOOKS = {
  culprit: ["bad culprit", "alert"],
  stuck: ["bad", "wait"],
  ready: ["active", "play"],
  blocked: ["warn", "wait"],
  stopped: ["neutral", "pause"],
  finished: ["good", "check"],
  dormant: ["neutral", "idle"],
};

function stateOf(streams, run) {
  const state = Object.keys(LOOKS).find((name) => streams.some(({ status }) => status === name));
  return state === "blocked" && run.status === "deadlocked" ? "stuck" : state;
}

const byRank = (run) => Map.groupBy(run.streams, ({ device }) => device);

const awaitedRanks = (run) =>
  run.communicators.flatMap(({ group, pending }) =>
    pending.flatMap(({ awaited }) => awaited.map((rank) => ({ rank, group }))),
  );

/** `lanes` maps each stream's id to its Lane. */
export function groupByRank(lanes, store) {
  const parts = new Map();
  for (const [rank, streams] of byRank(store.state.run)) {
    const elements = streams.map(({ id }) => lanes.get(id).element);
    const note = h("span");
    const heading = h("header", {}, h("p", {}, h("strong", {}, `Rank ${rank}`), note));
    const group = h(
      "div",
      { class: "rank", role: "group", "aria-label": `Rank ${rank}` },
      heading,
      elements,
    );
    group.style.setProperty(
      "--lanes",
      streams.filter(({ tasks }) => tasks > 0 || !store.state.sink.is_capture).length || 1,
    );
    const onclick = () => group.scrollIntoView({ block: "nearest", inline: "start" });
    parts.set(rank, { group, note, button: h("button", { type: "button", onclick }) });
  }

  const all = [...parts.values()];
  const buttons = all.map(({ button }) => button);
  const strip = h("nav", { class: "rank-strip", "aria-label": "Go to a rank" }, "Ranks", buttons);

  store.subscribe(["run", "culprits"], ({ run, culprits }) => {
    const blamed = new Set(run.status === "deadlocked" ? culprits : []);
    const awaitedIn = Map.groupBy(awaitedRanks(run), ({ rank }) => rank);
    for (const [rank, streams] of byRank(run)) {
      const { button, note } = parts.get(rank);
      const groups = new Set(awaitedIn.get(rank)?.map(({ group }) => group));
      note.textContent = groups.size > 0 ? `awaited in ${[...groups].join(", ")}` : "";
      const state = blamed.has(rank) ? "culprit" : stateOf(streams, run);
      const isNext = streams.some(({ task }) => task !== null && task === run.next_task);
      const title = `Rank ${rank}: ${isNext ? "next" : state}`;
      if (button.title === title) continue;
      const [tone, symbol] = LOOKS[state];
      const className = `badge ${tone}`;
      Object.assign(button, { title, ariaLabel: title, ariaCurrent: isNext, className });
      fill(button, icon(symbol), String(rank));
    }
    const marked = strip.querySelector("[aria-current=true], .culprit");
    if (marked)
      strip.scrollTop = marked.offsetTop - strip.clientHeight / 2 + marked.offsetHeight / 2;
  });
  return { groups: all.map(({ group }) => group), strip };
}
