import { fill, h } from "../lib/dom.js";
import { counterpartOffers } from "../shared/counterparts.js";

export function mountCompare({ state: { sink, run } }) {
  const menu = document.getElementById("compare");
  async function offer() {
    if (!menu.matches(":popover-open")) return;
    const choose = h("a", { href: `/diff?first=${run.id}` }, "Against a stored run…");
    fill(menu, await counterpartOffers(sink, run), choose);
  }
  menu.addEventListener("toggle", offer);
  // It may have been opened while the page was loading.
  offer();
}
