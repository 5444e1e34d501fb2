import { get } from "../lib/api.js";
import { fill, h, pane } from "../lib/dom.js";
import { createAndOpen } from "../shared/progress.js";
import { muted } from "../shared/widgets.js";

function exampleButton({ name, title, description, mode }) {
  const query = { mode: mode === "sink" ? null : mode };
  const onclick = () => createAndOpen(`/examples/${name}/sinks`, undefined, "/sinks", query);
  return h(
    "button",
    { type: "button", class: "example", onclick },
    h("strong", {}, title),
    muted(description),
  );
}

export async function mountExamples() {
  const { items } = await get("/examples");
  const groups = [...Map.groupBy(items, ({ group }) => group)];
  fill(
    pane("examples").body,
    groups.map(([title, list]) => h("div", {}, h("h3", {}, title), list.map(exampleButton))),
  );
}
