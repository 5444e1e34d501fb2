// What the panes that show the whole run share: how far they cover, and whether that has loaded.

import { limits, Problem } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { count, number } from "../../lib/format.js";
import { newestOnly } from "../../lib/pacing.js";
import { paneJob } from "../../shared/pane-job.js";
import { problemCallout } from "../../shared/problem.js";
import { linkButton } from "../../shared/widgets.js";

/** Keeps a look ahead over the run up to date while its pane is in view. */
export class LookAhead {
  /** `{steps, status, time_us}`, or null until the first look ahead ends. */
  extent = null;
  note = h("span", { class: "plot-note" });
  #status = h("div", { class: "plot-status" });
  #context;
  #plot;
  #onExtent;
  #order = null;

  /** `onExtent()` is called whenever the steps that are covered have changed. */
  constructor(context, plot, onExtent) {
    this.#context = context;
    this.#plot = plot;
    this.#onExtent = onExtent;
    plot.element.append(this.#status);
    new ResizeObserver(() => this.#keepUp()).observe(plot.element);
    context.store.subscribe(["run", "order"], () => this.#keepUp());
  }

  /** An async function whose calls never overlap, and whose failure the pane shows. */
  loader(load) {
    return newestOnly(async () => {
      if (!this.extent || !this.#plot.isShown) return;
      try {
        await load(this.extent.steps);
      } catch (error) {
        if (!(error instanceof Problem)) throw error;
        const retry = linkButton("Try again", () => this.#look(this.extent.steps));
        fill(this.#status, problemCallout(error.details), retry);
      }
    });
  }

  #keepUp = newestOnly(async () => {
    const { run, order } = this.#context.store.state;
    if (!this.#plot.isShown || run.status === "running") return;
    const isBeyond = this.extent && Math.min(run.step, limits.look_ahead_steps) > this.extent.steps;
    if (order === this.#order && !isBeyond) return;
    const steps = order === this.#order ? 2 * run.step : null;
    this.#order = order;
    await this.#look(steps);
  });

  async #look(steps) {
    const extent = await paneJob(this.#status, {
      title: "Looking ahead",
      path: `${this.#context.runPath}/extent${steps === null ? "" : `?steps=${steps}`}`,
      retry: () => this.#look(steps),
    });
    if (!extent) return;
    this.extent = extent;
    const goesOn = extent.status === "paused";
    const further = linkButton("Look further", () => this.#look(2 * extent.steps));
    fill(
      this.note,
      goesOn ? `First ${number(extent.steps)} steps ` : count(extent.steps, "step"),
      goesOn && extent.steps < limits.look_ahead_steps && further,
      !goesOn && extent.status !== "finished" && `, then ${extent.status}`,
    );
    this.#onExtent();
    this.#plot.viewChanged();
  }
}
