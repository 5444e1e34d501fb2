// What a browser's own form controls lack.

import { linkButton } from "./widgets.js";

/** A browser cannot point at an invalid field that is folded away, and then says nothing. */
export function unfoldInvalidFields(form) {
  const unfold = ({ target }) => target.closest("details")?.setAttribute("open", "");
  form.addEventListener("invalid", unfold, { capture: true });
}

/** Give a file field a button that empties it. Returns the function that does so. */
export function makeClearable(field) {
  const button = linkButton("Clear", () => {
    clear();
    field.focus();
  });
  const update = () => (button.hidden = field.files.length === 0);
  function clear() {
    field.value = "";
    update();
  }
  field.after(button);
  field.addEventListener("change", update);
  addEventListener("pageshow", update);
  update();
  return clear;
}
