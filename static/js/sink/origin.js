// Says which sink this one was made from, for as long as that exists.

import { get, Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { changedOnly } from "../lib/pacing.js";
import { diffAgainst } from "../shared/counterparts.js";
import { keepFresh } from "../shared/freshness.js";
import { isWorking, runJob } from "../shared/progress.js";
import { callout, linkButton } from "../shared/widgets.js";

function nullIfGone(error) {
  if (error instanceof Problem && error.isNotFound) return null;
  throw error;
}

export function mountOrigin({ state: { sink } }) {
  if (!sink.origin) return;
  const { parent_id, change } = sink.origin;
  const path = `/sinks/${parent_id}`;

  const draw = changedOnly((title) => {
    const exists = title !== null;
    const parent = exists ? h("a", { href: path, class: "link" }, title) : "a deleted sink";
    const diff =
      exists && !sink.is_capture && linkButton("Diff against the parent", diffWithParent);
    const words = ["Made from ", parent, ` by this change: ${change} `];
    fill(document.getElementById("origin"), callout("neutral", "edit", words, diff));
  });

  async function refresh() {
    const parent = await get(path).catch(nullIfGone);
    draw(parent?.title ?? null);
    return parent;
  }

  async function diffWithParent() {
    const run = (await refresh()) && !isWorking() && (await runJob(`/sinks/${sink.id}/runs`));
    if (run) await diffAgainst(run, { sink_id: parent_id });
  }

  refresh();
  keepFresh([parent_id], refresh);
}
