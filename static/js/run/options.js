// Another run with other inputs or another seed, from this sink or from a new compile.

import { filledFields, put } from "../lib/api.js";
import { can } from "../shared/capabilities.js";
import { mountProfile } from "../shared/profile.js";
import { isWorking, runJob } from "../shared/progress.js";
import { lengthOf } from "../shared/tensor.js";

const MOST_TYPED_ELEMENTS = 64;
const RUN_FIELDS = ["seed", "mode", "host_interval_us"];
const COMPILE_FIELDS = ["streams", "dims", "dynamic", "sink_size", "dump", "profile"];

const zeros = ([size, ...rest], zero) =>
  size === undefined ? zero : Array.from({ length: size }, () => zeros(rest, zero));

/** JSON to start from: zeros for each input that is small enough to type. */
function template({ inputs }) {
  const lines = inputs.flatMap(({ name, shape, dtype }) => {
    const sizes = (shape ?? []).map((size) => (Number.isInteger(size) ? size : 1));
    // An empty axis still takes a pair of brackets for each row above it.
    if (lengthOf(sizes.map((size) => size || 1)) > MOST_TYPED_ELEMENTS) return [];
    const value = zeros(sizes, dtype === "bool" ? false : 0);
    return `  ${JSON.stringify(name)}: ${JSON.stringify(value)}`;
  });
  return `{\n${lines.join(",\n")}\n}`;
}

/** The file of inputs that the form asks for, or null to keep the run's. */
function inputsIn({ source, file, typed }) {
  const json = (text) => new File([text], "Typed inputs");
  if (!source) return null;
  return { file: file.files[0], typed: json(typed.value), generated: json("{}") }[source.value];
}

function fieldsOf(form, names, run) {
  const inputs = inputsIn(form.elements);
  const fields = new FormData();
  for (const [name, value] of filledFields(form))
    if (names.includes(name)) fields.append(name, value);
  if (inputs) fields.append("inputs", inputs);
  else fields.append("inputs_of", run.id);
  return fields;
}

async function startRun(form, run, recompiles) {
  let sinkId = run.sink_id;
  if (recompiles) {
    const body = fieldsOf(form, COMPILE_FIELDS, run);
    sinkId = (await runJob(`/sinks/${sinkId}/recompile`, { body }))?.id;
    if (!sinkId) return null;
  }
  return runJob(`/sinks/${sinkId}/runs`, { body: fieldsOf(form, RUN_FIELDS, run) });
}

function mountInputs(form, sink) {
  const { source, file, typed, mode, seed } = form.elements;

  function adapt() {
    file.disabled = source.value !== "file";
    typed.disabled = source.value !== "typed";
    seed.disabled = mode?.selectedOptions[0].hasAttribute("data-one-order");
  }

  typed.value = template(sink);
  adapt();
  form.addEventListener("change", adapt);
  form.addEventListener("toggle", () => mountProfile(form.dataset.profile), { once: true });
}

export function mountOptions(store) {
  const form = document.getElementById("options");
  if (!store.state.sink.is_capture) mountInputs(form, store.state.sink);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isWorking()) return;
    const { run } = store.state;
    const recompiles = event.submitter?.value === "recompile";
    form.hidePopover();
    const created = await startRun(form, run, recompiles);
    if (!created) return;
    // A new compile may number its tasks differently.
    if (!recompiles && can(created, "breakpoints") && run.breakpoints.length > 0)
      await put(`/runs/${created.id}/breakpoints`, { body: { items: run.breakpoints } });
    location.assign(`/runs/${created.id}`);
  });
}
