// Where a tensor's bytes came from, and what that task made them from.

import { h, icon } from "../../lib/dom.js";
import { number } from "../../lib/format.js";
import { can } from "../../shared/capabilities.js";
import { fetchTask, tail } from "../../shared/tasks.js";
import { badge, muted } from "../../shared/widgets.js";
import { faultBadges, fetchStates } from "../tensor-state.js";

const MOST_SOURCES = 8;

const isFaulty = ({ nans, infinities }) => nans + infinities > 0;

export async function origin({ store, moves }, state) {
  const { run, sink } = store.state;
  // What last wrote the bytes of an unwritten tensor has nothing to do with it.
  if (state.content === "unwritten") return null;
  if (!state.last_write)
    return state.content === "valid" && can(run, "history") && muted("No task has written it.");
  const { task: index, step } = state.last_write;
  const task = await fetchTask(sink, index);
  function goToWriter() {
    store.set({ selection: index });
    moves.seek(step);
  }
  // At any later step its inputs may have changed, and would mislead.
  const isThere = run.step === step && state.content === "valid";
  return [
    h("button", { type: "button", onclick: goToWriter }, icon("jump"), "Who wrote this?"),
    h(
      "span",
      {},
      state.content === "overwritten" && muted("Overwritten by "),
      h("strong", {}, `${task.op}, task ${index}`),
      muted(` at step ${number(step)}`),
    ),
    isThere && task.inputs.length > 0 && (await sources(store, task, state)),
  ];
}

async function sources(store, task, made) {
  const states = [
    ...(await fetchStates(store.state.run, task.inputs.slice(0, MOST_SOURCES))).values(),
  ];
  const chip = (state) =>
    h(
      "button",
      { type: "button", class: "source", onclick: () => store.set({ tensor: state.name }) },
      tail(state.name),
      state.content === "valid" ? faultBadges(state) : badge("neutral", state.content),
    );
  const more = task.inputs.length - MOST_SOURCES;
  const isSource =
    isFaulty(made) &&
    more <= 0 &&
    states.every((state) => state.content === "valid" && !isFaulty(state));
  return [
    h(
      "span",
      { class: "sources", role: "group", "aria-label": "Made from" },
      muted("from"),
      states.map(chip),
      more > 0 && muted(`and ${more} more`),
    ),
    isSource && badge("bad", icon("alert"), "It starts here: every input is finite"),
  ];
}
