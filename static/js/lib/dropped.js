// The files of a drop or a picker, each named by its path below the chosen folder.

const renamed = (file, path) => new File([file], path);

// A file manager leaves such files in a folder, as in .DS_Store.
const isHidden = (path) => path.split("/").some((part) => part.startsWith("."));

async function filesOf(entry) {
  if (entry.isFile)
    return [renamed(await new Promise(entry.file.bind(entry)), entry.fullPath.slice(1))];
  const reader = entry.createReader();
  const entries = [];
  // A reader gives a hundred entries at a time.
  for (let some; (some = await new Promise(reader.readEntries.bind(reader))).length > 0;)
    entries.push(...some.filter(({ name }) => !isHidden(name)));
  return (await Promise.all(entries.map(filesOf))).flat();
}

export async function droppedFiles({ items }) {
  const found = [...items]
    .filter(({ kind }) => kind === "file")
    .map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesOf(entry) : item.getAsFile();
    });
  return (await Promise.all(found)).flat();
}

export const folderFiles = ({ files }) =>
  [...files]
    .filter(({ webkitRelativePath: path }) => !isHidden(path.slice(path.indexOf("/"))))
    .map((file) => renamed(file, file.webkitRelativePath));

/** Dragged text is left to the browser. */
export function onDroppedFiles(target, take) {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  target.addEventListener("dragover", (event) => hasFiles(event) && event.preventDefault());
  target.addEventListener("drop", async (event) => {
    if (!hasFiles(event) || event.target.matches("[type=file]")) return;
    event.preventDefault();
    await take(await droppedFiles(event.dataTransfer));
  });
}
