import { Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { callout, dismissible, facts } from "./widgets.js";

const UNPROCESSABLE = 422;

const box = document.getElementById("problem");

export const clearProblem = () => fill(box);

export function problemCallout({ status, title, detail, place, problem, cure }) {
  const parts = facts([
    ["Place", place],
    ["Problem", problem ?? detail],
    ["Cure", cure],
  ]);
  return callout(
    "bad",
    "alert",
    h("strong", {}, status === UNPROCESSABLE ? "This input cannot be used" : title),
    parts,
  );
}

function showProblem(details) {
  fill(box, dismissible(problemCallout(details)));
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
