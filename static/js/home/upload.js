import { filledFields } from "../lib/api.js";
import { createAndOpen, isWorking } from "../shared/progress.js";
import { droppedFiles, folderFiles } from "./dropped.js";

/** An .npz holds inputs, but beside JSON it may hold large constants, so there its name decides. */
function fieldFor(file, files) {
  const hasJson = files.some(({ name }) => name.endsWith(".json"));
  const inputs = hasJson ? /inputs(_\d+)?\.(npz|npy|json)$/i : /\.np[yz]$/i;
  return files.length > 1 && inputs.test(file.name) ? "inputs" : "file";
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
  let files = [];

  function choose(chosen) {
    if (chosen.length === 0 || isWorking()) return;
    files = chosen;
    // Otherwise choosing the same file again, once it is mended, would fire no event.
    picker.value = folder.value = "";
    retry.textContent = `Compile ${files[0].name.split("/")[0]} again`;
    retry.hidden = false;
    form.requestSubmit();
  }

  picker.addEventListener("change", () => choose([...picker.files]));
  folder.addEventListener("change", () => choose(folderFiles(folder)));
  acceptDrops(choose);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (files.length === 0) return picker.click();
    const fields = filledFields(form);
    for (const file of files) fields.append(fieldFor(file, files), file);
    return createAndOpen("/sinks", fields, "/sinks");
  });
}
