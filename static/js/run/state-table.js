import { fill, pane } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { table } from "../shared/widgets.js";
import { findingFlag } from "./findings.js";
import { historyLink, withHistory } from "./history.js";
import { stopButton, stopOn } from "./stops.js";

/** A pane with a row for each label or event of the run, sorted by `order`. */
export function mountStateTable(store, moves, kind, { headings, cells, tasks, order }) {
  const name = `${kind}s`;
  const { root, body, note } = pane(name);
  withHistory(store, moves, kind, ({ run, sink }) => {
    const entries = run[name].toSorted(order);
    const total = sink[name];
    const row = (entry) => [
      [
        stopButton(run, moves, stopOn(kind, entry.id)),
        historyLink(store, kind, entry.id),
        findingFlag(store, tasks(entry)),
      ],
      ...cells(entry),
    ];
    // A capture's events stand for its order, and are none of the program's.
    root.classList.toggle("unused", total === 0 || sink.is_capture);
    if (entries.length < total)
      note.textContent = `${entries.length} most relevant of ${number(total)}`;
    else note.textContent = total || "";
    fill(body, table(headings, entries.map(row)));
  });
}
