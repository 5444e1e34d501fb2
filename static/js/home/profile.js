import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";

const OWN = "{}";

/** A choice of device profile. The form's `profile` field holds its name, or the user's JSON. */
export async function mountProfile() {
  const choice = document.getElementById("profile");
  const field = document.querySelector("[name=profile]");
  const { items } = await get("/profiles");
  let own = JSON.stringify({ ...items[0], name: "mine" }, null, 2);
  choice.append(
    ...items.map(({ name }) => h("option", { value: name }, name)),
    h("option", { value: OWN }, "Your own JSON"),
  );
  field.value = "";
  choice.addEventListener("change", () => {
    if (!field.hidden) own = field.value;
    field.hidden = choice.value !== OWN;
    field.value = field.hidden ? choice.value : own;
  });
}
