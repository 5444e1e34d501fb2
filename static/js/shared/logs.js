// Error logs: sending them to the server, and showing what it makes of them.

import { post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { runJob } from "./progress.js";

// A longer text goes as a file, which may have any size.
const LONGEST_TEXT = 2 ** 17;

/** Without a sink's id there is no model. Without files, it is for the logs of its upload. */
export function explainFiles(sinkId, files) {
  const body = new FormData();
  for (const file of files) body.append("file", file);
  return runJob(`${sinkId ? `/sinks/${sinkId}` : ""}/explanation`, { body });
}

export const searchText = (sinkId, text) =>
  text.length > LONGEST_TEXT
    ? explainFiles(sinkId, [new File([text], "the pasted text")])
    : post(`/sinks/${sinkId}/search`, { body: { text } });

/** The task to go to unasked: the only one that the log names, or the one at its ids. */
export const firmTask = ({ basis, tasks, total, guess }) =>
  basis === "log" && total === 1 ? tasks[0].index : guess;

export function logFindings({ evidence, next_steps, culprit_ranks, suspect_ranks }) {
  const blame = (role, ranks) =>
    ranks.length > 0 && h("p", {}, h("strong", {}, `${role}: rank ${ranks.join(", ")}`));
  return [
    blame("Culprit", culprit_ranks),
    blame("Suspect", suspect_ranks),
    evidence.map((line) => h("p", {}, line)),
    next_steps.map((step) => h("p", {}, h("strong", {}, "Next: "), step)),
  ];
}
