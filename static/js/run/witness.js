// What a witness was made to show, and where the run stands against its fault.

import { fill, h } from "../lib/dom.js";
import { inWords } from "../shared/diagnostics.js";
import { callout, linkButton } from "../shared/widgets.js";
import { findingPath, openWitness } from "../shared/witnesses.js";
import { stepLink, taskLink } from "./links.js";

const TASKS_NAMED = 6;

function whereabouts({ witness, step }, store, moves) {
  const isRace = witness.kind === "race";
  const tasks = isRace && witness.order === 1 ? witness.tasks.toReversed() : witness.tasks;
  const links = tasks
    .slice(0, TASKS_NAMED)
    .map((task, place) => [place > 0 && (isRace ? ", then " : ", "), taskLink(store, task)]);
  const tasksNamed = links.length > 0 && [": ", links];
  return step === witness.step
    ? ["Stopped just before the fault", tasksNamed, ". Step to see it."]
    : ["The fault comes just after ", stepLink(moves, witness.step), tasksNamed, "."];
}

function otherOrder({ sink_id, witness: { kind, finding, order } }) {
  const open = () => openWitness(findingPath(sink_id, finding), 1 - order);
  return kind === "race" && [" ", linkButton("Open the other order", open)];
}

export function mountWitness(store, moves) {
  const box = document.getElementById("witness");
  store.subscribe(["run"], ({ run }) => {
    if (!run.witness) return;
    const { finding, kind, message } = run.witness;
    const href = `/sinks/${run.sink_id}?finding=${finding}`;
    const title = h("a", { href, class: "link" }, `Finding ${finding}: ${inWords(kind)}`);
    // A deadlocked run's banner has the message already.
    const isRepeated = kind === "deadlock" && run.status === "deadlocked";
    const place = h(isRepeated ? "span" : "p", {}, whereabouts(run, store, moves), otherOrder(run));
    const lead = h("span", { class: !isRepeated && "lead" }, title, ". ", !isRepeated && message);
    fill(box, callout("warn", "alert", lead, place));
  });
}
