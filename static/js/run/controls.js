import { fill } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { statusBadge } from "../shared/widgets.js";
import { hasEnded } from "./moves.js";

// A move that ends sooner than this leaves the status alone, or stepping would make it flicker.
const QUICK_MOVE_MS = 250;

function mountStatus(store) {
  const status = document.getElementById("status");
  const show = (word) => status.textContent !== word && fill(status, statusBadge(word));
  let timer;
  store.subscribe(["run", "moving"], ({ run, moving }) => {
    clearTimeout(timer);
    show(run.status);
    document.body.dataset.status = run.status;
    if (moving) timer = setTimeout(() => show("running"), QUICK_MOVE_MS);
  });
}

export function mountControls(store, moves) {
  const buttons = document.querySelectorAll("[data-move]");
  const seek = document.getElementById("seek");
  const stepField = seek.elements.step;

  for (const button of buttons) {
    button.addEventListener("click", () => moves[button.dataset.move]());
    button.disabled = false;
  }
  document.querySelector("#progress button").addEventListener("click", () => moves.cancel());
  seek.addEventListener("submit", (event) => {
    event.preventDefault();
    moves.seek(stepField.valueAsNumber);
    stepField.blur();
  });
  stepField.addEventListener("blur", () => {
    stepField.value = store.state.run.step;
  });

  mountStatus(store);
  store.subscribe(["run"], ({ run }) => {
    stepField.value = run.step;
    document.getElementById("time").textContent = duration(run.time_us);
    const isSpent = {
      reset: run.step === 0,
      reverse: run.step === 0,
      back: run.step === 0,
      step: hasEnded(run),
      resume: hasEnded(run),
    };
    // Not `disabled`, which would take the focus away in the middle of stepping.
    for (const button of buttons)
      button.setAttribute("aria-disabled", isSpent[button.dataset.move]);
  });
}
