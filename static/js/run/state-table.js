import { fill, pane } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { empty, table } from "../shared/widgets.js";

/** A pane with a row for each entry of the run's list called `name`, sorted by `order`. */
export function mountStateTable(store, name, { headings, cells, order }) {
  const { root, body, note } = pane(name);
  store.subscribe(["run"], ({ run, sink }) => {
    const entries = run[name].toSorted(order);
    const total = sink[name];
    root.classList.toggle("unused", total === 0);
    if (entries.length < total)
      note.textContent = `${entries.length} most relevant of ${number(total)}`;
    else note.textContent = total || "";
    fill(body, total ? table(headings, entries.map(cells)) : empty(`No ${name}`));
  });
}
