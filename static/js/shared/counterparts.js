// One click from a run to its diff against another on the same inputs.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { date } from "../lib/format.js";
import { queryString } from "../lib/url.js";
import { can } from "./capabilities.js";
import { isWorking, runJob } from "./progress.js";

export function openDiff(first, second, query = {}) {
  location.assign(`/diff${queryString({ first: first.id, second: second.id, ...query })}`);
}

/** `other` holds what differs: a `seed`, a `mode` or a `sink_id`. `query` is for the diff page. */
export async function diffAgainst(run, other, query) {
  if (isWorking()) return;
  const second = await runJob(`/runs/${run.id}/counterparts`, { body: other });
  if (second) openDiff(run, second, query);
}

async function diffAgainstAnotherSeed(run, tolerances) {
  if (isWorking()) return;
  const found = await runJob(`/runs/${run.id}/seed-search`, { body: tolerances, endsWithPage: true });
  if (!found) return;
  const tried = found.differs ? null : found.tried;
  await diffAgainst(run, { seed: found.seed }, { ...tolerances, tried });
}

export const sinkTitle = ({ title, origin, created }) =>
  `${title} · ${origin ? origin.change : date(created)}`;

export function runTitle({ mode, seed, witness }) {
  if (witness) return `Witness of finding ${witness.finding}${witness.order ? ", reversed" : ""}`;
  return mode === "eager" ? "Eager" : `Seed ${seed}`;
}

export async function counterpartOffers(sink, run, tolerances = () => ({})) {
  const button = (text, onclick) => h("button", { type: "button", onclick }, text);
  const offer = (text, other) => button(text, () => diffAgainst(run, other, tolerances()));
  const others = (await get("/sinks")).items.filter(({ id }) => id !== sink.id);
  const uploads = h(
    "select",
    { "aria-label": "The other upload" },
    others.map((other) => h("option", { value: other.id }, sinkTitle(other))),
  );
  const againstUpload = () => diffAgainst(run, { sink_id: uploads.value }, tolerances());
  return h(
    "div",
    { class: "offers" },
    can(run, "choices") &&
      button("Against another seed", () => diffAgainstAnotherSeed(run, tolerances())),
    can(run, "tasks")
      ? sink.kind === "graph" && sink.ranks === 1 && offer("Against eager", { mode: "eager" })
      : offer("Against the sink", {}),
    others.length > 0 && [
      button("Against another upload", againstUpload),
      uploads,
    ],
  );
}
