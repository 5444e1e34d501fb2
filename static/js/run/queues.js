import { fill, h, pane } from "../lib/dom.js";
import { count, duration, number } from "../lib/format.js";
import { can } from "../shared/capabilities.js";
import { tail } from "../shared/tasks.js";
import { badge, linkButton, muted } from "../shared/widgets.js";
import { historyLink, withHistory } from "./history.js";
import { cursorKey, ring } from "./ring.js";

function hostSide({ fed, unfed, drain, host_interval_us }) {
  const roles = [
    fed + unfed > 0 && `Host fed ${number(fed)} of ${number(fed + unfed)}`,
    drain && "Host drains it",
  ].filter(Boolean);
  const pace = host_interval_us ? `every ${duration(host_interval_us)} simulated` : "with no delay";
  return roles.length > 0 && [roles.map((role) => h("p", {}, role)), h("p", {}, muted(pace))];
}

function queueCard(store, queue) {
  const cursor = (name, moves, noun) =>
    h("p", {}, cursorKey(name), `${name} ${queue[name]}`, muted(` · ${count(moves, noun)}`));
  const hasHistory = can(store.state.run, "history");
  const title = hasHistory ? historyLink(store, "queue", queue.name) : tail(queue.name);
  const trace = () => store.set({ tab: "tensor", trace: { name: queue.name } });
  const extreme = queue.stored === 0 ? "empty" : queue.stored === queue.size && "full";
  return h(
    "div",
    { class: "queue" },
    ring(queue),
    h(
      "div",
      {},
      h("h3", {}, title, extreme && badge("neutral", extreme)),
      cursor("front", queue.pops, "pop"),
      cursor("rear", queue.puts, "put"),
      hostSide(queue),
      queue.stored > 0 && h("p", {}, linkButton("Trace a NaN", trace, "Look in its entries")),
    ),
  );
}

export function mountQueues(store, moves) {
  const { root, body, note } = pane("queues");
  withHistory(store, moves, "queue", ({ run: { queues } }) => {
    const cards = queues.map((queue) => queueCard(store, queue));
    root.classList.toggle("unused", queues.length === 0);
    note.textContent = queues.length || "";
    fill(body, cards);
  });
}
