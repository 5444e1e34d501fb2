import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { meter } from "../shared/widgets.js";
import { mountStateTable } from "./state-table.js";

export function mountQueues(store) {
  mountStateTable(store, "queues", {
    headings: ["Queue", "Holds", "Puts", "Pops", "Unfed"],
    cells: (queue) => [
      h("strong", {}, queue.name),
      h(
        "span",
        { title: `Front at slot ${queue.front}, rear at slot ${queue.rear}` },
        meter(queue.stored / queue.size),
        ` ${number(queue.stored)} of ${number(queue.size)}`,
      ),
      number(queue.puts),
      number(queue.pops),
      number(queue.unfed),
    ],
  });
}
