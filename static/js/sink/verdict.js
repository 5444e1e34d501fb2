// Checks the sink, and says what came of it.

import { fill, h } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { LOOKS } from "../shared/diagnostics.js";
import { paneJob } from "../shared/pane-job.js";
import { callout, linkButton, muted } from "../shared/widgets.js";

const UNREACHED_NAMED = 40;
const WORDS = { proved: "Proved", faulty: "Faulty", inconclusive: "Inconclusive" };

/** A line for each reason why something was not checked. */
function limits({ not_checked }) {
  return [...Map.groupBy(not_checked, ({ reason }) => reason)].map(([reason, entries]) =>
    h(
      "p",
      { class: "not-checked" },
      h("b", {}, `Not checked: ${entries.map(({ check }) => check).join(", ")}.`),
      ` ${reason}`,
    ),
  );
}

function unreachedTasks({ unreached }, store) {
  const link = (task) => [linkButton(String(task), () => store.set({ sought: { task } })), " "];
  const others = unreached.length - UNREACHED_NAMED;
  return h(
    "details",
    {},
    h("summary", {}, `${count(unreached.length, "task")} never reached with these inputs`),
    unreached.slice(0, UNREACHED_NAMED).map(link),
    others > 0 && `and ${number(others)} more`,
  );
}

function verdict(report, store) {
  const tally = [...Map.groupBy(report.findings, ({ severity }) => severity)]
    .map(([severity, findings]) => count(findings.length, severity))
    .join(", ");
  const blame = report.findings.find(
    ({ culprit_ranks, rank_states }) => culprit_ranks.length + rank_states.length > 0,
  );
  return callout(
    ...LOOKS[report.verdict],
    h(
      "p",
      { class: "headline" },
      h("strong", {}, WORDS[report.verdict]),
      h("span", {}, tally && `${tally}. `, report.headline),
      muted(report.coverage),
    ),
    blame && h("p", { class: "blame" }, blame.message),
    limits(report),
    report.notices
      .filter((notice) => !store.state.sink.notices.includes(notice))
      .map((notice) => h("p", {}, muted(notice))),
    report.unreached.length > 0 && unreachedTasks(report, store),
  );
}

export function mountVerdict(store) {
  const { sink } = store.state;
  const box = document.getElementById("verdict");

  async function check() {
    const path = `/sinks/${sink.id}/findings`;
    const report = await paneJob(box, { title: "Checking every schedule", path, retry: check });
    if (!report) return;
    fill(box, verdict(report, store));
    store.set({ report });
  }
  check();
}
