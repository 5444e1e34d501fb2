import { number } from "../lib/format.js";
import { muted } from "../shared/widgets.js";
import { occurrenceLinks, taskLink } from "./links.js";
import { mountStateTable } from "./state-table.js";

const lastJumpStep = (label) => label.last_jump?.step ?? 0;

export function mountLabels(store, moves) {
  mountStateTable(store, moves, "label", {
    headings: ["Label", "Place", "Hits", "Last jump"],
    cells: (label) => [
      [taskLink(store, label.task), muted(` on stream ${label.stream}`)],
      number(label.hits),
      occurrenceLinks(store, moves, label.last_jump),
    ],
    tasks: (label) => [label.task],
    order: (a, b) => lastJumpStep(b) - lastJumpStep(a),
  });
}
