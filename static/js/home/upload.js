import { filledFields, limits, Problem } from "../lib/api.js";
import { droppedFiles, folderFiles } from "../lib/dropped.js";
import { number } from "../lib/format.js";
import { makeClearable, unfoldInvalidFields } from "../shared/forms.js";
import { createAndOpen, isWorking } from "../shared/progress.js";
import { explainIfLogs } from "./logs.js";

/**
 * The one file that holds inputs, if any. An .npz does, but beside JSON it may hold large
 * constants, and in a folder anything, so there its name decides.
 */
function inputsAmong(files) {
  const needsName = files.some(({ name }) => /\.json$|\//.test(name));
  const pattern = needsName ? /inputs(_\d+)?\.(npz|npy|json)$/i : /\.np[yz]$/i;
  const found = files.filter(({ name }) => pattern.test(name));
  return files.length > 1 && found.length === 1 ? found[0] : null;
}

/** The server would refuse too, but only after they have all been sent. */
function requireFew(files) {
  if (files.length <= limits.files) return;
  throw new Problem({
    title: "This input cannot be used",
    place: "The upload",
    problem: `it has more than ${number(limits.files)} files`,
    cure: "Put the files in one zip, and send that.",
  });
}

function acceptDrops(onFiles) {
  const highlight = (on) => document.body.classList.toggle("dragging", on);
  addEventListener("dragover", (event) => {
    event.preventDefault();
    highlight(true);
  });
  addEventListener("dragleave", () => highlight(false));
  addEventListener("drop", async (event) => {
    highlight(false);
    if (event.target.matches("[name=inputs]")) return;
    event.preventDefault();
    onFiles(await droppedFiles(event.dataTransfer));
  });
}

export function mountUpload() {
  const form = document.getElementById("upload");
  const retry = document.getElementById("retry");
  const picker = form.elements.file;
  const folder = document.getElementById("folder");
  const clearInputs = makeClearable(form.elements.inputs);
  let files = [];
  // The inputs that came with the files. Of these and the field's, the later choice wins.
  let inputs = null;

  function choose(chosen) {
    if (chosen.length === 0 || isWorking()) return;
    inputs = inputsAmong(chosen);
    files = chosen.filter((file) => file !== inputs);
    if (inputs) clearInputs();
    // Otherwise choosing the same file again, once it is mended, would fire no event.
    picker.value = folder.value = "";
    retry.textContent = `Compile ${files[0].name.split("/")[0]} again`;
    retry.hidden = false;
    form.requestSubmit();
  }

  picker.addEventListener("change", () => choose([...picker.files]));
  folder.addEventListener("change", () => choose(folderFiles(folder)));
  acceptDrops(choose);
  unfoldInvalidFields(form);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (files.length === 0) return picker.click();
    requireFew(files);
    const fields = filledFields(form);
    if (inputs && !fields.has("inputs")) fields.append("inputs", inputs);
    for (const file of files) fields.append("file", file);
    return explainIfLogs(files, createAndOpen("/sinks", fields, "/sinks"));
  });
}
