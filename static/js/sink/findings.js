// The list of findings: common causes first, then other errors, then warnings folded away.

import { fill, h, pane } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { inWords, lookBadge } from "../shared/diagnostics.js";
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

/** A group's cause, then its first error, which has the fix. The others are folded away. */
function groupEntry(group, [first, ...others], opened, store) {
  const { message, findings } = group;
  return h(
    "section",
    { class: "cause", "aria-label": "A cause of several errors" },
    h("p", { class: "cause-line" }, lookBadge("error", `cause of ${findings.length} errors`), message),
    entries([first], opened, store),
    folded(others, count(others.length, "more error"), opened, store),
  );
}

function folded(indices, title, opened, store) {
  return (
    indices.length > 0 &&
    h(
      "details",
      { class: "folded", open: indices.includes(opened) },
      h("summary", {}, title),
      entries(indices, opened, store),
    )
  );
}

function listing(kind, store) {
  const { report, finding } = store.state;
  const isShown = (index) => !kind || report.findings[index].kind === kind;
  const grouped = new Set(report.groups.flatMap(({ findings }) => findings));
  const { errors = [], warnings = [] } = Object.groupBy(
    [...report.findings.keys()].filter((index) => isShown(index) && !grouped.has(index)),
    (index) => (report.findings[index].severity === "error" ? "errors" : "warnings"),
  );
  const groups = report.groups.filter(({ findings }) => findings.some(isShown));
  const first = groups[0]?.findings.find(isShown) ?? errors[0] ?? warnings[0];
  const opened = report.findings[finding] && isShown(finding) ? finding : first;
  if (groups.length + errors.length === 0) return entries(warnings, opened, store);
  return [
    groups.map((group) => groupEntry(group, group.findings.filter(isShown), opened, store)),
    entries(errors, opened, store),
    folded(warnings, count(warnings.length, "warning"), opened, store),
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
