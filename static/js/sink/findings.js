// The list of findings: errors first, a few at a time, and warnings folded away behind them.

import { fill, h, pane } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { inWords } from "../shared/diagnostics.js";
import { linkButton } from "../shared/widgets.js";
import { findingEntry } from "./finding.js";

const AT_A_TIME = 25;

/** `indices` as entries, of which `opened` is open. */
function entries(indices, opened, store) {
  const { findings } = store.state.report;
  const list = h("div");
  const more = h("p", { class: "more" });

  function extend(end) {
    for (const index of indices.slice(list.children.length, end)) {
      const entry = findingEntry(findings[index], index, store);
      entry.open = index === opened;
      list.append(entry);
    }
    const left = indices.length - end;
    more.hidden = left <= 0;
    fill(
      more,
      linkButton(`Show more (${number(left)} left)`, () => extend(end + AT_A_TIME)),
    );
  }
  extend(Math.max(AT_A_TIME, indices.indexOf(opened) + 1));
  return [list, more];
}

function listing(kind, store) {
  const { report, finding } = store.state;
  const shown = [...report.findings.keys()].filter(
    (i) => !kind || report.findings[i].kind === kind,
  );
  const { errors = [], warnings = [] } = Object.groupBy(shown, (index) =>
    report.findings[index].severity === "error" ? "errors" : "warnings",
  );
  const opened = shown.includes(finding) ? finding : (errors[0] ?? warnings[0]);
  if (errors.length === 0) return entries(warnings, opened, store);
  return [
    entries(errors, opened, store),
    warnings.length > 0 &&
      h(
        "details",
        { class: "warnings", open: warnings.includes(opened) },
        h("summary", {}, count(warnings.length, "warning")),
        entries(warnings, opened, store),
      ),
  ];
}

export function mountFindings(store) {
  const { root, body, note } = pane("findings");
  const kinds = root.querySelector("select");
  kinds.addEventListener("change", () => fill(body, listing(kinds.value, store)));
  store.subscribe(["report"], ({ report }) => {
    if (!report?.findings.length) return;
    const byKind = Map.groupBy(report.findings, ({ kind }) => kind);
    for (const [kind, { length }] of byKind)
      kinds.append(h("option", { value: kind }, `${inWords(kind)} (${number(length)})`));
    kinds.hidden = byKind.size < 2;
    note.textContent = number(report.findings.length);
    root.hidden = false;
    fill(body, listing("", store));
  });
}
