// The main area's tabs. A pane's code is fetched, and the pane mounted, when it is first shown.

import { fill } from "../lib/dom.js";
import { empty, linkButton } from "../shared/widgets.js";

const LOADERS = {
  graph: () => import("../graph/index.js"),
  timeline: () => import("./timeline/index.js"),
  memory: () => import("./memory/index.js"),
  tensor: () => import("./tensor/index.js"),
};

const tabs = [...document.querySelectorAll("#main [role=tab]")];

export const tabNames = tabs.map(({ dataset }) => dataset.tab);

/** What a pane that has a module of its own is mounted with. */
export function paneContext(store, moves) {
  const { run, sink } = store.state;
  return { store, moves, runPath: `/runs/${run.id}`, sinkPath: `/sinks/${sink.id}` };
}

export function mountTabs(store, moves) {
  const unmounted = new Map(Object.entries(LOADERS));
  const panelOf = (name) => document.getElementById(`${name}-panel`);
  for (const button of tabs)
    button.addEventListener("click", () => store.set({ tab: button.dataset.tab }));

  store.subscribe(["tab"], async ({ tab }) => {
    document.getElementById("main").dataset.tab = tab;
    for (const button of tabs) {
      button.setAttribute("aria-selected", button.dataset.tab === tab);
      panelOf(button.dataset.tab).hidden = button.dataset.tab !== tab;
    }
    const load = unmounted.get(tab);
    if (!load) return;
    unmounted.delete(tab);
    const code = await load().catch(reportError);
    // A browser does not ask again for a module that it has failed to fetch.
    const reload = linkButton("Reload the page", () => location.reload());
    if (code) code.mount(fill(panelOf(tab)), paneContext(store, moves));
    else fill(panelOf(tab), empty("This view could not be fetched from the server.", reload));
  });
}
