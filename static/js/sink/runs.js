import { filledFields, get, remove } from "../lib/api.js";
import { fill, h, pane } from "../lib/dom.js";
import { date, number } from "../lib/format.js";
import { changedOnly } from "../lib/pacing.js";
import { urlParameter } from "../lib/url.js";
import { runTitle } from "../shared/counterparts.js";
import { makeClearable } from "../shared/forms.js";
import { announce, keepFresh } from "../shared/freshness.js";
import { createAndOpen } from "../shared/progress.js";
import { empty, iconButton, muted, statusBadge } from "../shared/widgets.js";

function mountMode({ mode, seed }) {
  const update = () => {
    seed.disabled = mode.selectedOptions[0].hasAttribute("data-one-order");
  };
  if (urlParameter("mode") === "eager") mode.value = "eager";
  mode.addEventListener("change", update);
  addEventListener("pageshow", update);
  update();
}

export function mountStart(sinkId) {
  const form = document.getElementById("start");
  if (form.elements.mode) mountMode(form.elements);
  if (form.elements.inputs) makeClearable(form.elements.inputs);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    createAndOpen(`/sinks/${sinkId}/runs`, filledFields(form), "/runs");
  });
  form.querySelector("button").disabled = false;
}

export function mountRuns(sinkId) {
  const { body, note } = pane("runs");

  async function discard(run, title) {
    if (!confirm(`Delete this run, with its breakpoints?\n${title}`)) return;
    await remove(`/runs/${run.id}`);
    announce(run.id);
    await refresh();
  }

  function row(run) {
    const title = `${runTitle(run)}, step ${number(run.step)}`;
    return h(
      "li",
      {},
      h("a", { href: `/runs/${run.id}` }, h("strong", {}, title), muted(date(run.created))),
      statusBadge(run.status),
      iconButton("delete", `Delete run: ${title}`, () => discard(run, title)),
    );
  }

  const draw = changedOnly(({ total, items }) => {
    note.textContent = items.length < total ? `newest ${items.length} of ${number(total)}` : "";
    fill(
      body,
      total
        ? h("ul", { class: "records" }, items.map(row))
        : empty("No runs yet. Start one to step through the tasks."),
    );
  });

  async function refresh() {
    draw(await get(`/sinks/${sinkId}/runs`));
  }

  refresh();
  keepFresh([sinkId], refresh);
}
