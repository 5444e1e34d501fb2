// One finding: a line that opens to its notes, its effect, its witnesses and its fix.

import { findingPicture } from "../graph/finding.js";
import { fill, h, icon } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { openDiff } from "../shared/counterparts.js";
import { inWords, lookBadge, noteList } from "../shared/diagnostics.js";
import { paneJob } from "../shared/pane-job.js";
import { createAndOpen, isWorking } from "../shared/progress.js";
import { withCode } from "../shared/sources.js";
import { lengthOf } from "../shared/tensor.js";
import { facts, figure, muted } from "../shared/widgets.js";
import { createWitness, findingPath, openWitness } from "../shared/witnesses.js";

const OUTPUTS_SHOWN = 3;

async function diffOrders(path) {
  const first = !isWorking() && (await createWitness(path, 0));
  const second = first && (await createWitness(path, 1));
  if (second) openDiff(first, second);
}

const action = (symbol, text, onclick, kind) =>
  h("button", { type: "button", class: kind, onclick }, icon(symbol), text);

/** An output's first elements. Those that `other` does not share stand out. */
function outputLine({ name, content, head, shape }, other) {
  if (content !== "valid") return h("code", {}, `${name} is ${content}`);
  const values = head.map((value, place) => [
    place > 0 && ", ",
    h(String(value) === String(other?.head[place]) ? "span" : "mark", {}, figure(value)),
  ]);
  return h("code", {}, `${name} = [`, values, lengthOf(shape ?? []) > head.length && ", …", "]");
}

function raceOrders({ orders }, path) {
  const card = ({ first, status, outputs }, order) =>
    h(
      "div",
      { class: "order", role: "group", "aria-label": `Task ${first} first` },
      h("strong", {}, `Task ${first} first`, status !== "finished" && muted(` · ${status}`)),
      action("play", "Open this order", () => openWitness(path, order)),
      outputs
        .slice(0, OUTPUTS_SHOWN)
        .map((output, place) => outputLine(output, orders[1 - order]?.outputs[place])),
    );
  return h("div", { class: "orders" }, orders.map(card));
}

const span = ({ size, address, region }) =>
  `${format.bytes(size)} at ${format.address(address)}, ${region}`;

function outcome({ verdict, errors_left }, { is_capture }) {
  const left = errors_left > 0 ? `, with ${format.count(errors_left, "error")} left` : "";
  return muted(` The ${is_capture ? "capture" : "sink"} is then ${verdict}${left}.`);
}

/** Where a race has no values to compare, each of its two orders can still be opened. */
function witnessButtons({ witnesses, tasks, sources }, path) {
  const lines = [...new Set(sources.map((source) => `line ${source.split(":").at(-1)}`))];
  const first = (order) => (lines.length === 2 ? lines[order] : `task ${tasks[order]}`);
  const title = (order) =>
    witnesses.length === 1 ? "Open the witness" : `Open with ${first(order)} first`;
  return witnesses.map((_, order) => action("play", title(order), () => openWitness(path, order)));
}

function explanation(finding, path, store, picture) {
  const { sink } = store.state;
  const { bytes, conflict, cause, effect, fix, witnesses } = finding;
  const links = {
    onTask: (task) => store.set({ sought: { task } }),
    onStep: witnesses.length > 0 && ((step) => openWitness(path, 0, { step })),
  };
  const applyFix = () => createAndOpen(`${path}/fix`, undefined, "/sinks");
  return [
    !sink.is_capture && picture,
    noteList(sink, finding, links),
    sink.is_capture &&
      fix &&
      h(
        "div",
        { class: "quote good" },
        h("p", {}, h("strong", {}, "Fix. "), withCode(fix.summary), outcome(fix, sink)),
      ),
    // A script's lines and its fix come first, so that they need no scrolling.
    sink.is_capture && picture,
    facts([
      ["Cause", cause && inWords(cause)],
      [
        "Bytes",
        bytes && !sink.is_capture ? [span(bytes), conflict && muted(` · ${conflict}`)] : null,
      ],
      ["Effect", effect && [effect.summary, raceOrders(effect, path)]],
      ["Fix", fix && !sink.is_capture ? [fix.summary, outcome(fix, sink)] : null],
    ]),
    h(
      "p",
      { class: "actions" },
      fix &&
        action("check", sink.is_capture ? "Try the fix" : "Apply the fix", applyFix, "primary"),
      !effect && witnessButtons(finding, path),
      effect?.differs && action("diff", "Diff the two orders", () => diffOrders(path)),
    ),
  ];
}

export function findingEntry(finding, index, store) {
  const path = findingPath(store.state.sink.id, index);
  const body = h("div", { class: "explanation" });
  const progress = h("div");
  let picture = null;

  async function complete() {
    const full = await paneJob(progress, { title: "Looking for a fix", path, retry: complete });
    if (full) fill(body, explanation(full, path, store, picture));
  }

  function ontoggle({ target }) {
    if (target.open) store.set({ finding: index });
    else if (store.state.finding === index) store.set({ finding: null });
    if (!target.open || body.hasChildNodes()) return;
    picture = findingPicture(path, finding, (task) => store.set({ sought: { task } }));
    fill(body, explanation(finding, path, store, picture), progress);
    // The first finding opens by itself, and must not push the verdict out of view.
    if (index > 0 || target.contains(document.activeElement))
      target.scrollIntoView({ block: "nearest" });
    // A report works out fixes and effects only for its first findings.
    if (!finding.fix && !finding.effect) complete();
  }

  return h(
    "details",
    { class: "finding", name: "finding", ontoggle },
    h(
      "summary",
      {},
      h("span", { class: "finding-index" }, index),
      h("span", { title: finding.severity }, lookBadge(finding.severity, finding.kind)),
      h("span", { class: "message" }, finding.message),
    ),
    body,
  );
}
