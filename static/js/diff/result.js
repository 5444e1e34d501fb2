import { fill, h, icon } from "../lib/dom.js";
import { count, dims, number } from "../lib/format.js";
import { queryString } from "../lib/url.js";
import { taskNoun } from "../shared/capabilities.js";
import { counterpartOffers, runTitle } from "../shared/counterparts.js";
import { paneJob } from "../shared/pane-job.js";
import { callout, empty, facts, figure, muted, statusBadge } from "../shared/widgets.js";

function writeFacts({ tensor, index }, { task, name, step, shape, value }, run) {
  const href = `/runs/${run.id}${queryString({ step, task })}`;
  const place = index === null ? `Shape of ${tensor}` : tensor + (index.length ? dims(index) : "");
  return [
    h("code", {}, place),
    h("p", { class: "value" }, index === null ? dims(shape) : String(value)),
    facts([
      ["Written by", task === null ? null : `${taskNoun(run)} ${task} (${name})`],
      ["Shape", dims(shape)],
    ]),
    h("a", { href }, icon("play"), ` Open this run at step ${number(step)}`),
  ];
}

function sideCard(diff, side, { sink, run }, status) {
  const { difference } = diff;
  return h(
    "section",
    { class: "pane", "aria-label": `Result of the ${side} run` },
    h(
      "header",
      {},
      h("h2", {}, runTitle(run)),
      h("a", { class: "pane-note", href: `/sinks/${sink.id}` }, sink.name),
      statusBadge(status),
    ),
    h(
      "div",
      { class: "side" },
      difference
        ? writeFacts(difference, difference[side], run)
        : h("a", { href: `/runs/${run.id}` }, icon("play"), " Open this run"),
    ),
  );
}

function headline({ same, difference, statuses, ignored_arrays, complete }) {
  if (difference) return ["bad", "cross", "The runs differ"];
  const haveFinished = statuses.every((status) => status === "finished");
  if (!haveFinished) return ["warn", "alert", "Not both finished"];
  if (!same) return ["warn", "alert", "Not everything could be compared"];
  if (ignored_arrays.includes(true)) return ["warn", "alert", "The zip's arrays were not compared"];
  return ["good", "check", complete ? "The runs agree" : "The runs agree as far as compared"];
}

function results(diff, state) {
  const [tone, symbol, title] = headline(diff);
  const gap = diff.difference?.largest_gap;
  const details = [
    `${count(diff.compared, "result")} compared.`,
    gap > 0 && [" The largest gap in this tensor is ", figure(gap), "."],
    diff.differing_outputs.length > 0 &&
      ` Outputs that differ: ${diff.differing_outputs.join(", ")}.`,
  ];
  const lead = h("p", { class: "headline" }, h("strong", {}, title));
  const paragraphs = [diff.summary, ...diff.notices].map((text) => h("p", {}, text));
  const cards = ["first", "second"].map((side, at) =>
    sideCard(diff, side, state[side], diff.statuses[at]),
  );
  return [
    callout(tone, symbol, lead, paragraphs, h("p", {}, muted(details))),
    h("div", { class: "sides" }, cards),
  ];
}

export function mountResult(store) {
  const result = document.getElementById("result");
  const offers = document.getElementById("offers");
  const form = document.getElementById("tolerances");
  let current = null;

  async function compare() {
    const { state } = store;
    current?.abort();
    current = new AbortController();
    if (!state.first || !state.second) {
      fill(result, empty(icon("diff"), h("strong", {}, "Choose two runs")));
      return;
    }
    const { rtol, atol } = form.elements;
    const diff = await paneJob(result, {
      title: "Running both",
      method: "POST",
      path: `/runs/${state.first.run.id}/diff`,
      body: { against: state.second.run.id, rtol: Number(rtol.value), atol: Number(atol.value) },
      signal: current.signal,
      retry: compare,
    });
    if (diff) fill(result, results(diff, state));
  }

  form.addEventListener("change", () => form.reportValidity() && compare());
  store.subscribe(["first", "second"], compare);
  store.subscribe(["first"], async ({ first }) => {
    const buttons = first && (await counterpartOffers(first.sink, first.run));
    if (first === store.state.first)
      fill(offers, first && [muted("Or start a second run on the first one's inputs:"), buttons]);
  });
}
