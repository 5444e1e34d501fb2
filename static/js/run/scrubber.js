// A slider over the whole run. The server finds the run's length by looking ahead.

import { get } from "../lib/api.js";
import { fill } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { changedOnly, newestOnly, pause } from "../lib/pacing.js";
import { can } from "../shared/capabilities.js";
import { isWorking, runJob } from "../shared/progress.js";
import { isSmall } from "../shared/size.js";
import { linkButton } from "../shared/widgets.js";
import { hasEnded } from "./moves.js";

// Each takes the server a moment. An endless loop gets only so many.
const MOST_REQUESTS = 30;
const PAUSE_MS = 100;

export function mountScrubber(store, moves) {
  const slider = document.getElementById("scrubber");
  const extent = document.getElementById("extent");
  const path = `/runs/${store.state.run.id}/length`;
  let length = { steps: 0, complete: false };

  const drawExtent = changedOnly((text, isOffer) =>
    fill(extent, isOffer ? linkButton(text, measure, "Look ahead to the end") : text),
  );

  function show() {
    const { run, sink, moving } = store.state;
    if (hasEnded(run) || run.step > length.steps)
      length = { steps: run.step, complete: hasEnded(run) };
    // Without loops, each task runs once.
    slider.max = length.complete ? length.steps : Math.max(length.steps, sink.tasks);
    // While moves are under way the handle shows where they lead.
    if (!moving || !slider.matches(":active")) slider.value = run.step;
    slider.style.setProperty("--passed", slider.value / Math.max(1, slider.max));
    const steps = number(length.steps);
    const text = `of ${steps}${length.complete ? "" : "+"}`;
    const canMeasure = !length.complete && can(run, "history");
    const offer = length.steps > run.step ? text : "Find the end";
    drawExtent(canMeasure ? offer : text, canMeasure);
  }

  function learn(found) {
    length = found ?? length;
    show();
  }

  async function lookAhead({ sink, run, order }) {
    const requests = can(run, "history") && isSmall(sink) ? MOST_REQUESTS : 0;
    for (let left = requests; left > 0 && !length.complete; left -= 1) {
      while (store.state.moving || store.state.run.status === "running") await pause(PAUSE_MS);
      const found = await get(path);
      if (store.state.order !== order) return;
      if (!length.complete) learn(found);
      await pause(PAUSE_MS);
    }
  }

  async function measure() {
    if (!isWorking()) learn(await runJob(path, { endsWithPage: true }));
  }

  slider.addEventListener("input", () => moves.scrub(slider.valueAsNumber));
  slider.disabled = false;
  store.subscribe(["order"], () => {
    length = { steps: 0, complete: false };
  });
  store.subscribe(["run", "moving"], show);
  store.subscribe(["order"], newestOnly(lookAhead));
}
