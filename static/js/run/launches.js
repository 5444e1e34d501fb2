// The launch queue of an eager run, which stands where a sink has its lanes.

import { get } from "../lib/api.js";
import { fill, h, icon, pane } from "../lib/dom.js";
import { duration, number } from "../lib/format.js";
import { tail } from "../shared/tasks.js";
import { empty, muted } from "../shared/widgets.js";
import { whenAtRest } from "./moves.js";

const HEADINGS = ["#", "", "Kind", "Op", "Name", "On the device", "Simulated cost", ""];
// The bars share one scale, over the time of this many of the latest launches.
const LAUNCHES_TO_SCALE = 24;

function markOf({ status, index }, run) {
  if (status === "done") return index === run.last_task ? "ran" : "";
  return status === "next" && run.status === "deadlocked" ? "stuck" : status;
}

function bar({ start_us, end_us }, [from, to]) {
  const filled = h("span");
  filled.style.left = `${(100 * (start_us - from)) / (to - from || 1)}%`;
  filled.style.width = `${(100 * (end_us - start_us)) / (to - from || 1)}%`;
  return h("span", { class: "span" }, start_us >= from && filled);
}

function row(launch, store, period) {
  const mark = markOf(launch, store.state.run);
  return [
    launch.after_sync && h("p", { class: "sync" }, icon("wait"), "The host waits for the device"),
    h(
      "button",
      {
        type: "button",
        class: "task-row",
        "data-kind": launch.kind,
        "data-mark": mark,
        "data-index": launch.index,
        onclick: () => store.set({ selection: launch.index }),
      },
      h("span", { class: "task-index" }, launch.index),
      icon(launch.kind),
      h("span", { class: "launch-kind" }, launch.kind),
      h("strong", {}, launch.op),
      tail(launch.name),
      bar(launch, period),
      muted(duration(launch.end_us - launch.start_us)),
      h("span", { class: "mark" }, mark),
    ),
  ];
}

export function mountLaunches(store) {
  const { body } = pane("launches");
  const note = document.getElementById("launches-note");
  const headings = HEADINGS.map((text) => h("span", {}, text));
  body.before(h("div", { class: "launch-headings" }, headings));

  function markSelection({ selection }) {
    for (const element of body.querySelectorAll(".task-row"))
      element.setAttribute("aria-pressed", Number(element.dataset.index) === selection);
  }

  function draw({ launches }) {
    if (launches === null) return;
    if (launches.length === 0) {
      fill(body, empty("Nothing is launched."));
      return;
    }
    const period = [launches.slice(-LAUNCHES_TO_SCALE)[0].start_us, launches.at(-1).end_us];
    note.textContent = launches[0].index > 0 ? `from launch ${number(launches[0].index)}` : "";
    fill(
      body,
      launches.map((launch) => row(launch, store, period)),
    );
    markSelection(store.state);
    body.scrollTop = body.scrollHeight;
    body.querySelector("[data-mark=failed]")?.scrollIntoView({ block: "nearest" });
  }

  const load = async ({ run }) =>
    store.set({ launches: (await get(`/runs/${run.id}/launches`)).items });
  store.subscribe(["run"], whenAtRest(load));
  store.subscribe(["launches"], draw);
  store.subscribe(["selection"], markSelection);
}
