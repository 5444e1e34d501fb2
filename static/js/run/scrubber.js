// A slider over the whole run. The server finds the run's length by looking ahead.

import { get } from "../lib/api.js";
import { fill } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { newestOnly } from "../lib/store.js";
import { isWorking, runJob } from "../shared/progress.js";
import { linkButton } from "../shared/widgets.js";
import { hasEnded } from "./moves.js";

export function mountScrubber(store, moves) {
  const slider = document.getElementById("scrubber");
  const extent = document.getElementById("extent");
  const path = `/runs/${store.state.run.id}/length`;
  let length = { steps: 0, complete: false };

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
    fill(
      extent,
      length.complete ? `of ${steps}` : linkButton(`of ${steps}+`, measure, "Find the run's length"),
    );
  }

  function learn(found) {
    length = found ?? length;
    show();
  }

  async function measure() {
    if (!isWorking()) learn(await runJob(path));
  }

  slider.addEventListener("input", () => moves.scrub(slider.valueAsNumber));
  slider.disabled = false;
  store.subscribe(["order"], () => {
    length = { steps: 0, complete: false };
  });
  store.subscribe(["run", "moving"], show);
  store.subscribe(
    ["order"],
    newestOnly(async () => learn(await get(path))),
  );
}
