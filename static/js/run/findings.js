// The checker's findings on the run's page: loaded in the background, and linked to their tasks.

import { fill, h, icon } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { inWords } from "../shared/diagnostics.js";
import { paneJob } from "../shared/pane-job.js";
import { isSmall } from "../shared/size.js";
import { iconButton, linkButton } from "../shared/widgets.js";

const FINDINGS_NAMED = 3;

const indexes = new WeakMap();

/** The findings that name a task, each with its `index` in the report. */
export function findingsOf(findings, task) {
  if (!findings) return [];
  if (!indexes.has(findings)) {
    const entries = findings.flatMap((finding, index) =>
      finding.tasks.map((named) => ({ ...finding, index, named })),
    );
    indexes.set(
      findings,
      Map.groupBy(entries, ({ named }) => named),
    );
  }
  return indexes.get(findings).get(task) ?? [];
}

export const toneOf = (findings) =>
  findings.some(({ severity }) => severity === "error") ? "bad" : "warn";

/** An icon that selects the first of `tasks` that has a finding, if any does. */
export function findingFlag(store, tasks) {
  const { findings } = store.state;
  const task = tasks.find((index) => findingsOf(findings, index).length > 0);
  if (task === undefined) return null;
  const found = findingsOf(findings, task);
  const flag = iconButton("alert", `Task ${task}: ${inWords(found[0].kind)}`, () =>
    store.set({ selection: task }),
  );
  return h("span", { class: `flag ${toneOf(found)}` }, flag);
}

export function findingLinks({ sink, findings }, task) {
  return findingsOf(findings, task)
    .slice(0, FINDINGS_NAMED)
    .map((finding) =>
      h(
        "p",
        { class: `finding-link ${toneOf([finding])}`, title: finding.message },
        icon("alert"),
        h(
          "a",
          { href: `/sinks/${sink.id}?finding=${finding.index}` },
          `${inWords(finding.kind)} (finding ${finding.index})`,
        ),
      ),
    );
}

export function mountFindings(store) {
  const { sink } = store.state;
  const box = document.getElementById("check");

  async function check() {
    const path = `/sinks/${sink.id}/findings`;
    const report = await paneJob(box, { title: "Checking", path, retry: check });
    if (!report) return;
    const { findings, verdict, headline, not_checked } = report;
    const tone = verdict === "proved" && findings.length === 0 ? "good" : toneOf(findings);
    const word = verdict === "proved" && not_checked.length > 0 ? "proved in part" : verdict;
    fill(
      box,
      h(
        "a",
        { class: `badge ${tone}`, href: `/sinks/${sink.id}`, title: `The check: ${verdict}. ${headline}` },
        icon(tone === "good" ? "check" : "alert"),
        findings.length ? count(findings.length, "finding") : word,
      ),
    );
    store.set({ findings });
  }

  if (isSmall(sink, sink.sink_size)) check();
  else fill(box, linkButton("Check for faults", check));
}
