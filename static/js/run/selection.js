import { isWatch } from "./stops.js";

/** The task to show and why. At either end of a run, the nearest thing to what was asked for. */
export function shownTask({ run, selection }) {
  const isWatched = run.hits.some((index) => isWatch(run.breakpoints[index]));
  const candidates = [
    [Number.isInteger(selection) ? selection : null, "selected"],
    [selection === "last" ? run.last_task : null, "just ran"],
    [isWatched ? run.last_task : null, "hit a watchpoint"],
    [run.failure?.task, "failed"],
    [run.next_task, "runs next"],
    [run.streams.find(({ status }) => status === "blocked")?.task, "blocked"],
    [run.last_task, "ran last"],
  ];
  return candidates.find(([index]) => Number.isInteger(index)) ?? [null, ""];
}
