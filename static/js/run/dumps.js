// Tensor dumps. The server may refuse one, so they are not plain links.

import { download } from "../lib/api.js";
import { fill } from "../lib/dom.js";
import { clearProblem } from "../shared/problem.js";
import { callout, dismissible, linkButton } from "../shared/widgets.js";

/** Save a dump, with `button` disabled while the server makes it. */
async function save(button, run, kind, query = {}) {
  if (button.ariaDisabled) return;
  const box = fill(document.getElementById("dump-notice"));
  clearProblem();
  // Not `disabled`, which would take the focus away.
  button.ariaDisabled = true;
  try {
    const notice = await download(`/runs/${run.id}/dumps/${kind}`, query);
    fill(box, notice && dismissible(callout("warn", "alert", notice)));
  } finally {
    button.ariaDisabled = null;
  }
}

export const failureDumpButton = (run) =>
  linkButton("Download its tensors", ({ target }) => save(target, run, "failure"));

export function mountDumps(store) {
  const form = document.getElementById("dump");
  if (!form) return;
  const [chosen, all] = form.querySelectorAll("button");
  const dump = (button, patterns) =>
    save(button, store.state.run, "tensors", {
      dump: patterns,
      weights: form.elements.weights.checked,
    }).finally(() =>
      form.closest("[popover]").togglePopover(false),
    );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    dump(chosen, form.elements.dump.value);
  });
  all.addEventListener("click", () => dump(all, "all"));
}
