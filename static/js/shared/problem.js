import { Problem, UNREACHABLE } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { callout, dismissible, facts } from "./widgets.js";

const UNPROCESSABLE = 422;

const box = document.getElementById("problem");
let shown = null;

export const clearProblem = () => fill(box);

/** The server has answered, so a message that it cannot be reached is no longer true. */
export function clearOutage() {
  if (shown === UNREACHABLE) clearProblem();
}

export function problemCallout({ status, title, detail, place, problem, cure }, ...more) {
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
    more,
  );
}

function showProblem({ details, isNotFound }) {
  const isGone = isNotFound && location.pathname !== "/";
  const wayOut = isGone && h("a", { href: "/", class: "link" }, "Go to your uploads");
  shown = details;
  fill(box, dismissible(problemCallout(details, wayOut)));
  box.scrollIntoView({ block: "nearest" });
}

/** Show every failed call that no module handles itself. Other errors stay in the console. */
export function reportProblems() {
  addEventListener("unhandledrejection", (event) => {
    if (!(event.reason instanceof Problem)) return;
    event.preventDefault();
    showProblem(event.reason);
  });
}
