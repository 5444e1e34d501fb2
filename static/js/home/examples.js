import { get } from "../lib/api.js";
import { fill, h, pane } from "../lib/dom.js";
import { createAndOpen } from "../shared/progress.js";
import { muted } from "../shared/widgets.js";

function exampleButton({ name, title, description }) {
  const onclick = () => createAndOpen(`/examples/${name}/sinks`, undefined, "/sinks");
  return h(
    "button",
    { type: "button", class: "example", onclick },
    h("strong", {}, title),
    muted(description),
  );
}

export async function mountExamples() {
  const { items } = await get("/examples");
  fill(pane("examples").body, items.map(exampleButton));
}
