"""Where two runs of one task list stop running the same tasks."""

from dataclasses import dataclass

import numpy as np

from runtime.device.past import pass_numbers
from runtime.device.stream import LOST
from runtime.graph.types import Array
from runtime.run.execution import Execution
from runtime.run.run import Run


@dataclass(frozen=True, slots=True, kw_only=True)
class Parting:
    task: int
    """The index of the first task that goes another way, or that only one run completes."""
    name: str
    """Its name."""
    steps: list[int | None]
    """For each run: the position just after it; null if that run never completes it."""
    message: str
    """What it does in each run, in words."""


def parting(first: Execution, second: Execution) -> Parting | None:
    """Of runs at their ends. The k-th steps of each task are paired, whatever their order."""
    if not (isinstance(first, Run) and isinstance(second, Run)):
        return None
    if first.sink.tasks != second.sink.tasks:
        return None
    runs = first, second
    pasts = [run.past(with_failure=False) for run in runs]
    keys = [pass_numbers(past.tasks) * len(first.sink.tasks) + past.tasks for past in pasts]
    _, mine, theirs = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
    other_way = np.flatnonzero(pasts[0].outcomes[mine] != pasts[1].outcomes[theirs])
    if other_way.size:
        pair = other_way[np.argmin(mine[other_way])]
        return _described(runs, [int(mine[pair]) + 1, int(theirs[pair]) + 1])
    # A run that is paused may yet complete what the other has.
    if second.status != "paused" and (step := _first_unpaired(keys[0], mine)):
        return _described(runs, [step, None])
    if first.status != "paused" and (step := _first_unpaired(keys[1], theirs)):
        return _described(runs, [None, step])
    return None


def _first_unpaired(keys: Array, paired: Array) -> int | None:
    others = np.delete(np.arange(len(keys)), paired)
    return int(others[0]) + 1 if others.size else None


def _described(runs: tuple[Run, Run], steps: list[int | None]) -> Parting:
    task = next(run.history.tasks[step - 1] for run, step in zip(runs, steps, strict=True) if step)
    one, other = (_doing(run, task, step) for run, step in zip(runs, steps, strict=True))
    place = runs[0].sink.task_place(task)
    message = (
        f"The runs part at t{place[1:]}: in the first run it {one}, and in the second it {other}."
    )
    return Parting(task=task, name=runs[0].task_name(task), steps=steps, message=message)


def _doing(run: Run, task: int, step: int | None) -> str:
    if step is None:
        if run.failure:
            return "fails" if run.failure.task == task else "does not run before the failure"
        return "waits for ever" if task in run.blocked_tasks else "is never reached"
    outcome, sink = run.history.outcomes[step - 1], run.sink
    action = "has no effect" if outcome == LOST else "completes"
    if outcome >= 0:
        stream = sink.tasks[outcome].stream
        is_jump = stream == sink.tasks[task].stream
        action = f"goes to task {outcome}" if is_jump else f"starts stream {stream}"
    return f"{action} at step {step:,}"
