// What a witness was made to show, and where the run stands against its fault.

import { fill, h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { inWords } from "../shared/diagnostics.js";
import { callout, linkButton } from "../shared/widgets.js";
import { taskLink } from "./links.js";

const TASKS_NAMED = 6;

function whereabouts({ witness, step }, store, moves) {
  if (step !== witness.step) {
    const back = linkButton(`step ${number(witness.step)}`, () => moves.seek(witness.step));
    return ["The fault comes just after ", back, "."];
  }
  const isRace = witness.kind === "race";
  const tasks = isRace && witness.order === 1 ? witness.tasks.toReversed() : witness.tasks;
  const links = tasks
    .slice(0, TASKS_NAMED)
    .map((task, place) => [place > 0 && (isRace ? ", then " : ", "), taskLink(store, task)]);
  return ["Stopped just before the fault", links.length > 0 && [": ", links], ". Step to see it."];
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
    const place = h(isRepeated ? "span" : "p", {}, whereabouts(run, store, moves));
    fill(box, callout("warn", "alert", title, ". ", !isRepeated && message, place));
  });
}
