import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { date } from "../lib/format.js";
import { runTitle, sinkTitle } from "../shared/counterparts.js";

const option = (value, text) => h("option", { value }, text);
const runOption = (run) =>
  option(run.id, run.created ? `${runTitle(run)} · ${date(run.created)}` : runTitle(run));

/** `list`, with `item` if that is too old to be in it. */
const including = (list, item) =>
  !item || list.some(({ id }) => id === item.id) ? list : [...list, item];

/** Chooses an upload and one of its runs, beginning with the run `runId` if that is given. */
export async function mountPicker(store, side, sinks, runId) {
  const [uploads, runs] = document.getElementById(side).querySelectorAll("select");

  function listUploads(chosen) {
    const known = including(sinks, chosen);
    const options = known.map((sink) => option(sink.id, sinkTitle(sink)));
    fill(uploads, option("", "Choose an upload"), options).value = chosen?.id ?? "";
    uploads.onchange = () => listRuns(known.find(({ id }) => id === uploads.value));
  }

  async function listRuns(sink, chosen) {
    const known = sink ? including((await get(`/sinks/${sink.id}/runs`)).items, chosen) : [];
    if (uploads.value !== (sink?.id ?? "")) return;
    const prompt = sink && known.length === 0 ? "It has no runs yet" : "Choose a run";
    fill(runs, option("", prompt), known.map(runOption)).value = chosen?.id ?? "";
    runs.disabled = known.length === 0;
    runs.onchange = () => {
      const run = known.find(({ id }) => id === runs.value);
      store.set({ [side]: run ? { sink, run } : null });
    };
    runs.onchange();
  }

  listUploads();
  if (!runId) return;
  const run = await get(`/runs/${encodeURIComponent(runId)}`, { most: 0 });
  const sink = await get(`/sinks/${run.sink_id}`);
  listUploads(sink);
  await listRuns(sink, run);
}
