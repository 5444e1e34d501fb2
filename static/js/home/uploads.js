import { get, remove } from "../lib/api.js";
import { fill, h, icon, pane } from "../lib/dom.js";
import { count, date, number } from "../lib/format.js";
import { changedOnly } from "../lib/pacing.js";
import { lookBadge } from "../shared/diagnostics.js";
import { announce, keepFresh } from "../shared/freshness.js";
import { empty, iconButton, linkButton, muted } from "../shared/widgets.js";

const PAGE_SIZE = 20;

export function mountUploads() {
  const { body, note } = pane("uploads");
  let pages = 1;

  async function discard(sink) {
    if (!confirm(`Delete ${sink.title} and all its runs?`)) return;
    await remove(`/sinks/${sink.id}`);
    announce(sink.id);
    await refresh();
  }

  function row(sink) {
    const source = sink.origin?.change ?? sink.file_name;
    const about = [count(sink.tasks, "task"), count(sink.streams, "stream"), date(sink.created)];
    if (sink.ranks > 1) about.unshift(count(sink.ranks, "rank"));
    return h(
      "li",
      {},
      h(
        "a",
        { href: `/sinks/${sink.id}` },
        h("strong", {}, sink.title),
        muted(source),
        muted(about.join(" · ")),
      ),
      sink.verdict && lookBadge(sink.verdict),
      iconButton("delete", `Delete ${sink.title}`, () => discard(sink)),
    );
  }

  function showMore() {
    pages += 1;
    refresh();
  }

  const draw = changedOnly((sinks, total) => {
    note.textContent = total ? number(total) : "";
    fill(
      body,
      total
        ? h("ul", { class: "records" }, sinks.map(row))
        : empty(
            icon("logo"),
            h("strong", {}, "Nothing here yet"),
            "Models and examples that you open are kept here, with their runs.",
          ),
      sinks.length < total && empty(linkButton("Show more", showMore)),
    );
  });

  async function refresh() {
    const fetchPage = (_, page) => get("/sinks", { offset: page * PAGE_SIZE, limit: PAGE_SIZE });
    const answers = await Promise.all(Array.from({ length: pages }, fetchPage));
    const sinks = answers.flatMap(({ items }) => items);
    draw(sinks, answers[0].total);
  }

  refresh();
  keepFresh([], refresh);
}
