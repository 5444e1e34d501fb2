// One click from a run to its diff against another on the same inputs.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { date } from "../lib/format.js";
import { queryString } from "../lib/url.js";
import { can } from "./capabilities.js";
import { isWorking, runJob } from "./progress.js";

export function openDiff(first, second) {
  location.assign(`/diff${queryString({ first: first.id, second: second.id })}`);
}

/** `other` holds what differs: a `seed`, a `mode` or a `sink_id`. */
export async function diffAgainst(run, other) {
  if (isWorking()) return;
  const second = await runJob(`/runs/${run.id}/counterparts`, { body: other });
  if (second) openDiff(run, second);
}

export const sinkTitle = ({ name, origin, created }) =>
  `${name} · ${origin ? origin.change : date(created)}`;

export function runTitle({ mode, seed, witness }) {
  if (witness) return `Witness of finding ${witness.finding}${witness.order ? ", reversed" : ""}`;
  return mode === "eager" ? "Eager" : `Seed ${seed}`;
}

export async function counterpartOffers(sink, run) {
  const offer = (text, other) =>
    h("button", { type: "button", onclick: () => diffAgainst(run, other) }, text);
  const others = (await get("/sinks")).items.filter(({ id }) => id !== sink.id);
  const uploads = h(
    "select",
    { "aria-label": "The other upload" },
    others.map((other) => h("option", { value: other.id }, sinkTitle(other))),
  );
  const againstUpload = () => diffAgainst(run, { sink_id: uploads.value });
  return h(
    "div",
    { class: "offers" },
    can(run, "choices") && offer("Against another seed", { seed: run.seed + 1 }),
    can(run, "tasks")
      ? sink.kind === "graph" && sink.ranks === 1 && offer("Against eager", { mode: "eager" })
      : offer("Against the sink", {}),
    others.length > 0 && [
      h("button", { type: "button", onclick: againstUpload }, "Against another upload"),
      uploads,
    ],
  );
}
