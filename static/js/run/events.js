import { icon } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { badge, muted } from "../shared/widgets.js";
import { occurrenceLinks } from "./links.js";
import { mountStateTable } from "./state-table.js";

function state({ set, waiting }) {
  if (set) return badge("active", icon("record"), "set");
  if (waiting.length === 0) return muted("clear");
  return badge(
    "warn",
    icon("wait"),
    `blocks stream${waiting.length > 1 ? "s" : ""} ${waiting.join(", ")}`,
  );
}

const lastRecordStep = (event) => event.last_record?.step ?? 0;

const byRelevance = (a, b) =>
  b.waiting.length - a.waiting.length || b.set - a.set || lastRecordStep(b) - lastRecordStep(a);

export function mountEvents(store, moves) {
  mountStateTable(store, moves, "event", {
    headings: ["Event", "State", "Records", "Waits", "Last record"],
    cells: (event) => [
      state(event),
      [number(event.records), event.lost > 0 && [" ", badge("bad", `${number(event.lost)} lost`)]],
      number(event.waits),
      occurrenceLinks(store, moves, event.last_record),
    ],
    tasks: (event) => [...event.wait_tasks, ...event.record_tasks],
    order: byRelevance,
  });
}
