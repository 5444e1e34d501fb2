import { saveFrom } from "../lib/api.js";
import { clearProblem } from "./problem.js";

/** Make every download link say why it failed, which a plain link does not. */
export function reportFailedDownloads() {
  addEventListener("click", async (event) => {
    const link = event.target.closest("a[download]");
    if (!link) return;
    event.preventDefault();
    if (link.ariaBusy) return;
    clearProblem();
    link.ariaBusy = "true";
    try {
      await saveFrom(link.href);
    } catch (error) {
      link.closest("[popover]")?.togglePopover(false);
      throw error;
    } finally {
      link.ariaBusy = null;
    }
  });
}
