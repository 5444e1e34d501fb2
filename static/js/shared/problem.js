import { Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { callout, facts, iconButton } from "./widgets.js";

const box = document.getElementById("problem");

export const clearProblem = () => fill(box);

function showProblem({ title, detail, place, problem, cure }) {
  const parts = facts([
    ["Place", place],
    ["Problem", problem ?? detail],
    ["Cure", cure],
  ]);
  const message = callout("bad", "alert", h("strong", {}, title), parts);
  message.append(iconButton("cross", "Dismiss", clearProblem));
  fill(box, message);
  box.scrollIntoView({ block: "nearest" });
}

/** Show every failed call that no module handles itself. Other errors stay in the console. */
export function reportProblems() {
  addEventListener("unhandledrejection", (event) => {
    if (!(event.reason instanceof Problem)) return;
    event.preventDefault();
    showProblem(event.reason.details);
  });
}
