// Switches the Tasks pane between the list and the graph, whose code is fetched when it is shown.

import { pane } from "../lib/dom.js";

export function mountGraph(store) {
  const { root } = pane("tasks");
  const panel = document.getElementById("graph-panel");
  root.append(panel);
  for (const button of root.querySelectorAll("button[data-tab]")) {
    button.disabled = false;
    button.addEventListener("click", () => store.set({ tab: button.dataset.tab }));
    store.subscribe(["tab"], ({ tab }) => {
      button.setAttribute("aria-pressed", tab === button.dataset.tab);
    });
  }
  let mounting = null;
  store.subscribe(["tab"], ({ tab }) => {
    panel.hidden = tab !== "graph";
    if (panel.hidden) return;
    mounting ??= import("../graph/index.js").then(({ mount }) => mount(panel, { store }));
    // On a job's page it lies below the ranks.
    mounting.then(() => root.scrollIntoView({ block: "nearest" }));
  });
}
