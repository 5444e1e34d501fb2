import { get } from "../lib/api.js";
import { fill, h, pane } from "../lib/dom.js";
import { createAndOpen } from "../shared/progress.js";
import { muted } from "../shared/widgets.js";

// A longer group starts folded.
const MOST_UNFOLDED = 6;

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

function group([title, examples]) {
  const buttons = examples.map(exampleButton);
  if (examples.length <= MOST_UNFOLDED) return h("div", {}, h("h3", {}, title), buttons);
  const summary = h("summary", {}, h("strong", {}, title), muted(` ${examples.length} examples`));
  return h("details", {}, summary, h("div", {}, buttons));
}

export async function mountExamples() {
  const { items } = await get("/examples");
  const groups = [...Map.groupBy(items, (example) => example.group)];
  fill(pane("examples").body, groups.map(group));
}
