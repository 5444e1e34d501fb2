// A job's communication by rank: how much of it compute hides, and who waited for whom.

import { h } from "../../lib/dom.js";
import { duration, percent } from "../../lib/format.js";
import { meter, muted, table } from "../../shared/widgets.js";
import { unlessZero } from "./op-table.js";

const HEADINGS = [
  "Ranks",
  "Simulated communication",
  "Hidden behind compute",
  "Waited for peers",
  "Mostly for",
  "Kept others waiting",
];

const hiddenShare = ({ hidden_us, communication_us }) => hidden_us / communication_us;

export function communicationTable(times) {
  if (times.communication_us === 0) return null;
  const row = (item) => [
    item.label,
    unlessZero(item.communication_us),
    item.communication_us > 0 && [`${percent(hiddenShare(item))} `, meter(hiddenShare(item))],
    unlessZero(item.waited_us),
    item.waited_for === null ? muted("–") : `rank ${item.waited_for}`,
    unlessZero(item.delayed_us),
  ];
  return h(
    "section",
    { class: "communication", "aria-label": "Communication by rank" },
    h(
      "p",
      {},
      h("strong", {}, `${percent(hiddenShare(times))} of communication is hidden behind compute`),
      muted(
        ` · ${duration(times.hidden_us)} of ${duration(times.communication_us)} over all ranks, simulated`,
      ),
    ),
    table(HEADINGS, times.items.map(row)),
  );
}
