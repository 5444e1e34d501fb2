// The small picture of a finding.

import { awaitJob, download, ignoreProblem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { linkButton } from "../shared/widgets.js";
import { darkness, drawing, theme } from "./drawing.js";

/** An element that fills itself. `onTask` follows a click on a task. */
export function findingPicture(path, finding, onTask) {
  const figure = h("figure", { class: "finding-picture" });
  async function draw() {
    const picture = await awaitJob("GET", `${path}/graph`, {
      query: { theme: theme() },
      signal: new AbortController().signal,
      endsWithPage: true,
      onProgress() {},
    });
    // One box says no more than the words do.
    if (!picture || picture.boxes.length < 2) return;
    const { root, boxes } = drawing(picture);
    for (const { element, task } of boxes.values())
      element.addEventListener("click", () => onTask(task));
    const save = (kind) => () => download(`${path}/graph/${kind}`, { theme: theme() });
    const links = ["svg", "dot"].map((kind) =>
      linkButton(kind.toUpperCase(), save(kind), "Download this picture"),
    );
    fill(figure, root, h("figcaption", {}, h("span", {}, picture.notes.join(" ")), links));
  }
  // The finding's words stand without it.
  const tryToDraw = () => draw().catch(ignoreProblem);
  if (finding.tasks.length > 0) tryToDraw();
  darkness.addEventListener("change", () => figure.hasChildNodes() && tryToDraw());
  return figure;
}
