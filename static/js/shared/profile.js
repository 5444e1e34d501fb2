import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";

const OWN = "{}";

/**
 * A choice of device profile. The form's `profile` field holds its name, or the user's JSON.
 * `current` is the JSON of the profile to start with.
 */
export async function mountProfile(current = "") {
  const choice = document.getElementById("profile");
  const field = document.querySelector("[name=profile]");
  const { items } = await get("/profiles");
  let own = JSON.stringify({ ...items[0], name: "mine" }, null, 2);
  choice.append(
    ...items.map(({ name }) => h("option", { value: name }, name)),
    h("option", { value: OWN }, "Your own JSON"),
  );
  if (current) {
    const profile = { ...items[0], ...JSON.parse(current) };
    own = JSON.stringify(profile, null, 2);
    choice.value = items.find((item) => JSON.stringify(item, null, 2) === own)?.name ?? OWN;
  }

  function adapt() {
    if (!field.hidden) own = field.value;
    field.hidden = choice.value !== OWN;
    field.value = field.hidden ? choice.value : own;
  }
  adapt();
  choice.addEventListener("change", adapt);
}
