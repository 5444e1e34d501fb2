// What logs show, when they are dropped with no model.

import { fill, h, pane } from "../lib/dom.js";
import { explainFiles, logFindings } from "../shared/logs.js";

/** Waits for the `upload` of `files`, which the server refuses if they are only logs. */
export async function explainIfLogs(files, upload) {
  const { root, body } = pane("log");
  root.hidden = true;
  try {
    await upload;
  } catch (error) {
    if (!error.details?.problem?.startsWith("it is a log")) throw error;
    const matches = await explainFiles(null, files);
    root.hidden = !matches;
    fill(body, matches && h("div", { class: "results" }, logFindings(matches)));
  }
}
