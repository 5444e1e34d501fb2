import { fill, h } from "../lib/dom.js";
import { can } from "../shared/capabilities.js";
import { counterpartOffers } from "../shared/counterparts.js";

export function mountCompare({ state: { sink, run } }) {
  const menu = document.getElementById("compare");
  async function offer() {
    if (!menu.matches(":popover-open")) return;
    const choose = h("a", { href: `/diff?first=${run.id}` }, "Against a stored run…");
    const arrays = h("a", { href: `/runs/${run.id}/compare` }, "Against a reference…");
    fill(menu, await counterpartOffers(sink, run), choose, can(run, "tasks") && arrays);
  }
  menu.addEventListener("toggle", offer);
  // It may have been opened while the page was loading.
  offer();
}
