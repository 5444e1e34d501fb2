import { fill, h, icon } from "../lib/dom.js";
import { count, dims, number } from "../lib/format.js";
import { queryString } from "../lib/url.js";
import { taskNoun } from "../shared/capabilities.js";
import { counterpartOffers, runTitle } from "../shared/counterparts.js";
import { errorPanes } from "../shared/error-table.js";
import { paneJob } from "../shared/pane-job.js";
import { callout, empty, facts, figure, muted, statusBadge } from "../shared/widgets.js";

const runLink = (run, query, text) =>
  h("a", { href: `/runs/${run.id}${queryString(query)}` }, icon("play"), ` ${text}`);

/** How many seeds were tried in vain, while the page shows the runs that were searched for. */
export function seedsTried({ first, second, tolerances, search }) {
  const isSearched = [first, second].every((side, at) => side?.run.id === search.runs[at]);
  return isSearched && tolerances === search.tolerances ? search.tried : null;
}

function writeFacts({ tensor, index }, { task, name, step, shape, value }, run) {
  const place = index === null ? `Shape of ${tensor}` : tensor + (index.length ? dims(index) : "");
  return [
    h("code", {}, place),
    h("p", { class: "value" }, index === null ? dims(shape) : String(value)),
    facts([
      ["Written by", task === null ? null : `${taskNoun(run)} ${task} (${name})`],
      ["Shape", dims(shape)],
    ]),
    runLink(run, { step, task }, `Open this run at step ${number(step)}`),
  ];
}

function placeLinks({ statuses, ends, parting, nan_outputs: [spoilt] }, at, run) {
  const [status, step, parted] = [statuses[at], ends[at], parting?.steps[at]];
  const fault = { deadlocked: "hang", failed: "failure" }[status];
  const trace = { step, tab: "tensor", tensor: spoilt, trace: spoilt };
  return [
    fault && runLink(run, { step }, `Open this run at its ${fault}, step ${number(step)}`),
    parted &&
      runLink(run, { step: parted, task: parting.task }, `Where they part: step ${number(parted)}`),
    spoilt && runLink(run, trace, `Trace the NaN in ${spoilt}`),
  ].filter(Boolean);
}

function sideCard(diff, side, { sink, run }, at) {
  const { difference } = diff;
  const links = placeLinks(diff, at, run);
  return h(
    "section",
    { class: "pane", "aria-label": `Result of the ${side} run` },
    h(
      "header",
      {},
      h("h2", {}, runTitle(run)),
      h("a", { class: "pane-note", href: `/sinks/${sink.id}` }, sink.title),
      statusBadge(diff.statuses[at]),
    ),
    h(
      "div",
      { class: "side" },
      difference
        ? writeFacts(difference, difference[side], run)
        : links.length === 0 && runLink(run, {}, "Open this run"),
      links,
    ),
  );
}

function headline(diff, isFaulty) {
  const { same, difference, statuses, ignored_arrays, complete, nan_outputs } = diff;
  const endOtherwise = statuses[0] !== statuses[1] && !statuses.includes("paused");
  if (difference || endOtherwise) return ["bad", "cross", "The runs differ"];
  const haveFinished = statuses.every((status) => status === "finished");
  if (!haveFinished) return ["warn", "alert", "Not both finished"];
  if (nan_outputs.length > 0) return ["warn", "alert", "Both runs give NaN"];
  if (!same) return ["warn", "alert", "Not everything could be compared"];
  if (ignored_arrays.includes(true)) return ["warn", "alert", "The zip's arrays were not compared"];
  if (isFaulty) return ["warn", "alert", "These runs agree, but the sink is faulty"];
  return ["good", "check", complete ? "The runs agree" : "The runs agree as far as compared"];
}

function searchNote(state, verdict) {
  const tried = seedsTried(state);
  const link = h("a", { href: `/sinks/${state.first.sink.id}` }, verdict ?? "not run yet");
  const search = tried && `No seed differs, of ${count(tried, "seed")} tried. `;
  return (tried || verdict === "faulty") && h("p", {}, search, "The check of every order: ", link, ".");
}

function results(diff, state, verdict) {
  const [tone, symbol, title] = headline(diff, verdict === "faulty");
  const gap = diff.difference?.largest_gap;
  const details = [
    `${count(diff.compared, "result")} compared.`,
    gap > 0 && [" The largest gap in this tensor is ", figure(gap), "."],
    diff.ignored_arrays.includes(true) &&
      h("a", { href: `/runs/${state.first.run.id}/compare` }, " Compare with the zip's arrays."),
    diff.differing_outputs.length > 0 &&
      ` Outputs that differ: ${diff.differing_outputs.join(", ")}.`,
  ];
  const lead = h("p", { class: "headline" }, h("strong", {}, title));
  const paragraphs = [diff.summary, ...diff.notices].map((text) => h("p", {}, text));
  const cards = ["first", "second"].map((side, at) =>
    sideCard(diff, side, state[side], at),
  );
  return [
    callout(tone, symbol, lead, paragraphs, searchNote(state, verdict), h("p", {}, muted(details))),
    h("div", { class: "sides" }, cards),
  ];
}

export function mountResult(store) {
  const result = document.getElementById("result");
  const offers = document.getElementById("offers");
  const errors = document.getElementById("errors");
  let current = null;

  async function compare() {
    const { state } = store;
    current?.abort();
    current = new AbortController();
    fill(errors);
    if (!state.first || !state.second) {
      fill(result, empty(icon("diff"), h("strong", {}, "Choose two runs")));
      return;
    }
    const { signal } = current;
    const diff = await paneJob(result, {
      title: "Running both",
      method: "POST",
      path: `/runs/${state.first.run.id}/diff`,
      body: { against: state.second.run.id, ...state.tolerances },
      signal,
      retry: compare,
    });
    if (!diff) return;
    const { sink } = state.first;
    let verdict = sink.id === state.second.sink.id ? sink.verdict : null;
    // Seeds only sample the orders.
    if (seedsTried(state) && !verdict) {
      const path = `/sinks/${sink.id}/findings`;
      verdict = (await paneJob(result, { title: "Checking", path, signal, retry: compare }))?.verdict;
    }
    if (signal.aborted) return;
    fill(result, results(diff, state, verdict));
    const first = diff.tensors.find((row) => !row.agrees);
    fill(errors, errorPanes(diff.tensors, first, state.first.run.id, ["First run", "Second run"]));
  }

  store.subscribe(["first", "second", "tolerances"], compare);
  store.subscribe(["first"], async ({ first }) => {
    const tolerances = () => store.state.tolerances;
    const buttons = first && (await counterpartOffers(first.sink, first.run, tolerances));
    if (first === store.state.first)
      fill(offers, first && [muted("Or start a second run on the first one's inputs:"), buttons]);
  });
}
