import { urlParameter } from "../lib/url.js";

/** The form begins with the address's values, where those are valid. */
export function mountTolerances(store) {
  const form = document.getElementById("tolerances");
  const { rtol, atol } = form.elements;
  for (const field of [rtol, atol]) {
    field.value = urlParameter(field.name) ?? field.defaultValue;
    if (!field.checkValidity()) field.value = field.defaultValue;
  }
  const read = () =>
    store.set({ tolerances: { rtol: rtol.valueAsNumber, atol: atol.valueAsNumber } });
  form.addEventListener("change", () => form.reportValidity() && read());
  read();
}
