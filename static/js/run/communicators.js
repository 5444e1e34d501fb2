import { fill, h, icon, pane } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { tail } from "../shared/tasks.js";
import { badge, muted, table } from "../shared/widgets.js";
import { taskLink } from "./links.js";

const MOST_ROWS = 100;
const MOST_NAMED = 4;
const HEADINGS = ["Group", "In flight", "Done", "Members"];

const ranksInWords = (ranks) =>
  ranks.length > MOST_NAMED
    ? h("span", { title: ranks.join(", ") }, count(ranks.length, "rank"))
    : `rank${ranks.length > 1 ? "s" : ""} ${ranks.join(", ")}`;

function state({ awaited, mismatched }, run) {
  if (mismatched) return badge("bad", icon("cross"), "members disagree");
  if (awaited.length === 0) return badge("active", icon("call"), "all have posted");
  const tone = run.status === "deadlocked" ? "bad" : "warn";
  return badge(tone, icon("wait"), "waits for ", ranksInWords(awaited));
}

export function mountCommunicators(store) {
  const { root, body, note } = pane("communicators");
  store.subscribe(["run"], ({ run }) => {
    const inFlight = (call) =>
      h("p", {}, state(call, run), call.operation, taskLink(store, call.tasks[0]));
    const row = ({ group, library, members, completed, pending }) => [
      h("span", { class: "group-name" }, tail(group), muted(library)),
      pending.length === 0
        ? muted("none")
        : [
            pending.slice(0, MOST_NAMED).map(inFlight),
            pending.length > MOST_NAMED && muted(count(pending.length - MOST_NAMED, "more call")),
          ],
      number(completed),
      ranksInWords(members),
    ];
    const all = run.communicators.toSorted((a, b) => b.pending.length - a.pending.length);
    root.classList.toggle("unused", all.length === 0);
    note.textContent =
      all.length > MOST_ROWS ? `${MOST_ROWS} most relevant of ${number(all.length)}` : all.length;
    fill(body, table(HEADINGS, all.slice(0, MOST_ROWS).map(row)));
  });
}
