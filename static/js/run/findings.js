// The checker's findings on the run's page: loaded in the background, and linked to their tasks.

import { fill, h, icon } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { inWords } from "../shared/diagnostics.js";
import { paneJob } from "../shared/pane-job.js";
import { linkButton } from "../shared/widgets.js";

// The check of a larger sink would keep the run's worker from stepping, so it waits for a click.
const QUICK_TASKS = 2000;
const QUICK_BYTES = 16 * 2 ** 20;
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
          `Finding ${finding.index}: ${inWords(finding.kind)}`,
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
    const { findings, verdict } = report;
    const tone = verdict === "proved" && findings.length === 0 ? "good" : toneOf(findings);
    fill(
      box,
      h(
        "a",
        { class: `badge ${tone}`, href: `/sinks/${sink.id}`, title: `The check: ${verdict}` },
        icon(tone === "good" ? "check" : "alert"),
        findings.length ? count(findings.length, "finding") : verdict,
      ),
    );
    store.set({ findings });
  }

  const planned = Object.values(sink.memory).reduce((sum, size) => sum + size, 0);
  if (sink.tasks * sink.sink_size <= QUICK_TASKS && planned <= QUICK_BYTES) check();
  else fill(box, linkButton("Check for faults", check));
}
