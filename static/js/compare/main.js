import { filledFields } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { errorPanes } from "../shared/error-table.js";
import { paneJob } from "../shared/pane-job.js";
import { reportProblems } from "../shared/problem.js";
import { callout } from "../shared/widgets.js";

const runId = document.body.dataset.run;
const [form, result, errors] = ["reference", "result", "errors"].map((id) =>
  document.getElementById(id),
);
let current = null;

function headline({ agrees, first }) {
  if (first) return ["bad", "cross", "The run differs from the reference"];
  if (!agrees) return ["warn", "alert", "The run does not finish"];
  return ["good", "check", "All that pair agree"];
}

const nameList = (title, names) =>
  names.length > 0 &&
  h("details", {}, h("summary", {}, `${title}: ${number(names.length)}`), names.join(", "));

function verdict(found) {
  const [tone, symbol, title] = headline(found);
  return callout(
    tone,
    symbol,
    h("p", { class: "headline" }, h("strong", {}, title)),
    [found.summary, ...found.notices].map((text) => h("p", {}, text)),
    nameList("Unpaired arrays", found.unpaired),
    nameList("Results that were not compared", found.uncompared),
  );
}

async function compare() {
  if (form.elements.file.files.length === 0 || !form.reportValidity()) return;
  current?.abort();
  current = new AbortController();
  fill(errors);
  const found = await paneJob(result, {
    title: "Comparing",
    method: "POST",
    path: `/runs/${runId}/comparison`,
    body: filledFields(form),
    signal: current.signal,
    retry: compare,
  });
  if (!found) return;
  fill(result, verdict(found));
  fill(errors, errorPanes(found.tensors, found.first, runId, ["This run", "Reference"]));
}

reportProblems();
form.addEventListener("change", compare);
form.addEventListener("submit", (event) => event.preventDefault());
compare();
