// The chain from a NaN to its origin. It stays while its links move the run.

import { fill, h } from "../../lib/dom.js";
import { count, dims, number } from "../../lib/format.js";
import { queryString } from "../../lib/url.js";
import { taskNoun } from "../../shared/capabilities.js";
import { paneJob } from "../../shared/pane-job.js";
import { badge, callout, iconButton, linkButton, muted } from "../../shared/widgets.js";

const elementName = ({ tensor, index }) => tensor + (index.length ? dims(index) : "");
const isAt = (origin, { step, execution }) =>
  origin?.cause === "computed" && origin.link.step === step && origin.link.execution === execution;

function row({ store, moves }, trace, link) {
  const { step, task, op, name, rank, tensor, value, skipped } = link;
  function goThere() {
    // A put writes a queue, and no tensor.
    store.set({ selection: task, ...(op !== "TensorsQueuePut" && { tensor }) });
    moves.seek(step);
  }
  return [
    skipped > 0 && h("li", {}, muted(`${count(skipped, "more write")} in between`)),
    h(
      "li",
      {},
      linkButton(`step ${number(step)}`, goThere, "Go to this write"),
      h("strong", {}, op),
      muted(`${taskNoun(store.state.run)} ${task}${rank === null ? "" : ` of rank ${rank}`}, ${name}`),
      h("code", {}, `${elementName(link)} = ${value}`),
      isAt(trace.origin, link) && badge("bad", "the NaN starts here"),
      isAt(trace.infinity, link) && badge("warn", "the infinity starts here"),
    ),
  ];
}

function elementField(store, request) {
  const onchange = ({ target }) =>
    target.reportValidity() && store.set({ trace: { ...request, element: target.value } });
  const field = { type: "number", min: 0, placeholder: "Any", value: request.element ?? "" };
  const title = "One element, counted from 0 in row-major order. For a loss, its entry.";
  return h("label", { title }, "Element ", h("input", { ...field, onchange }));
}

function results(context, request, step, trace) {
  const { store } = context;
  const origins = [trace.origin, trace.infinity].filter(Boolean);
  const start = trace.index ? elementName(trace) : request.name;
  const messages = origins.length ? origins.map(({ message }) => message) : [trace.summary];
  return [
    h(
      "header",
      {},
      h("h3", {}, `Trace of ${start} from step ${number(step)}`),
      elementField(store, request),
      iconButton("cross", "Close the trace", () => store.set({ trace: null })),
    ),
    callout(
      ...(origins.length ? ["bad", "alert"] : ["neutral", "info"]),
      [...messages, ...trace.notices].map((text) => h("p", {}, text)),
    ),
    trace.chain.length > 0 &&
      h(
        "ol",
        { "aria-label": "The writes that carried it, the latest first", tabindex: 0 },
        trace.chain.map((link) => row(context, trace, link)),
      ),
  ];
}

export function nanTrace(context) {
  const { store, runPath } = context;
  const box = h("section", { class: "nan-trace", "aria-label": "Trace" });
  let current = null;

  async function trace() {
    const { trace: request, run } = store.state;
    current?.abort();
    current = new AbortController();
    box.hidden = !request;
    if (!request) return;
    const found = await paneJob(box, {
      title: "Tracing",
      path: `${runPath}/nan-trace${queryString(request)}`,
      signal: current.signal,
      retry: trace,
    });
    if (found) fill(box, results(context, request, run.step, found));
  }

  store.subscribe(["trace"], trace);
  return box;
}
