// The passes of one label, event or queue, which take the place of its pane's list.

import { get } from "../lib/api.js";
import { fill, h, icon, pane } from "../lib/dom.js";
import { duration, number } from "../lib/format.js";
import { tail } from "../shared/tasks.js";
import { badge, empty, linkButton, muted, table } from "../shared/widgets.js";
import { occurrenceLinks } from "./links.js";
import { whenAtRest } from "./moves.js";

const AT_A_TIME = 50;

/** The store's `history` is "label:0", "event:3" or "queue:losses". */
export const historyLink = (store, kind, id) =>
  h(
    "button",
    {
      type: "button",
      class: "link history-link",
      "aria-label": `History of ${kind} ${id}`,
      title: "Show its history by pass",
      onclick: () => store.set({ history: `${kind}:${id}` }),
    },
    kind === "queue" ? tail(id) : id,
  );

/** What led to a pass. A get that no put released has an entry of the host's. */
export function causeOf(store, moves, { type, released, cause }) {
  if (type === "queue_get" && !released) return muted("fed by the host");
  const words = released ? "released by " : "reached from ";
  return cause && [muted(words), occurrenceLinks(store, moves, cause)];
}

function cells(store, moves, kind, entry) {
  return [
    h("strong", {}, number(entry.number)),
    [
      kind !== "label" && muted(`${entry.type.split("_").at(-1)}, `),
      occurrenceLinks(store, moves, entry),
    ],
    [entry.lost && badge("bad", "lost"), causeOf(store, moves, entry)],
    duration(entry.end_us),
  ];
}

/** Draws the pane of `kind`: by `drawList(state)`, unless one of its entries is chosen. */
export function withHistory(store, moves, kind, drawList) {
  const { root, body, note } = pane(`${kind}s`);
  const close = () => store.set({ history: null });
  const back = h("button", { type: "button", onclick: close }, icon("back"), `All ${kind}s`);
  const chosen = ({ history }) =>
    history?.startsWith(`${kind}:`) ? history.slice(kind.length + 1) : null;
  let offset = 0;
  note.after(back);

  const drawHistory = whenAtRest(async (state) => {
    const id = chosen(state);
    const query = { [kind]: id, offset, limit: AT_A_TIME };
    const { total, items } = await get(`/runs/${state.run.id}/passes`, query);
    if (chosen(store.state) !== id) return;
    const turn = (text, by) =>
      linkButton(text, () => {
        offset += by;
        body.scrollTop = 0;
        drawHistory(store.state);
      });
    const rows = items.map((entry) => cells(store, moves, kind, entry));
    note.textContent = `${kind} ${id}: ${number(total)} so far`;
    fill(
      body,
      total ? table(["Pass", "Task", "Cause", "Simulated"], rows) : empty("No pass yet"),
      h(
        "p",
        { class: "pages" },
        offset > 0 && turn("Later", -AT_A_TIME),
        offset + AT_A_TIME < total && turn("Earlier", AT_A_TIME),
      ),
    );
  });

  store.subscribe(["run", "history", "findings"], (state) => {
    const id = chosen(state);
    back.hidden = id === null;
    offset = 0;
    root.classList.toggle("in-history", id !== null);
    if (id === null) drawList(state);
    else drawHistory(state);
  });
}
