"""The history of a task, label, event or queue: each pass so far, and what led to it."""

from dataclasses import dataclass

import numpy as np

from runtime.device.stream import LOST
from runtime.graph.types import Array
from runtime.run.links import releases
from runtime.run.past import Past, pass_numbers
from runtime.run.run import Run
from runtime.run.state import Occurrence
from runtime.sink import info
from runtime.sink.sink import Sink


@dataclass(frozen=True, slots=True, kw_only=True)
class Pass:
    """One execution of a task."""

    step: int
    """The position just after it."""
    task: int
    """The task's index."""
    type: str
    """Its task type."""
    stream: int
    """The id of its stream."""
    number: int
    """Which execution of this task it is, from 1."""
    end_us: float
    """Its simulated end, in microseconds."""
    lost: bool
    """It had no effect: a record on a set event, or a start of a running stream."""
    cause: Occurrence | None
    """The record, put or pop that released it, or else the jump or activation that led here."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PassPage:
    total: int
    """How many passes there are, on all pages."""
    items: list[Pass]
    """The passes on this page, newest first."""


def pass_page(run: Run, tasks: list[int], offset: int, limit: int) -> PassPage:
    """The passes of `tasks` up to the run's position, newest first."""
    sink = run.sink
    past = run.past(with_failure=False)
    entries = np.flatnonzero(np.isin(past.tasks, tasks))
    numbers = pass_numbers(past.tasks[entries])
    shown = np.arange(len(entries))[::-1][offset : offset + limit]
    causes = {task: _causes(sink, past, task) for task in set(past.tasks[entries[shown]].tolist())}
    hand_overs: dict[int, int] = {}
    if any(isinstance(sink.tasks[task], info.QueueTaskInfo) for task in causes):
        hand_overs = {entry: cause + 1 for cause, entry in releases(run, len(past.tasks))}
    items = []
    for entry, number in zip(entries[shown].tolist(), numbers[shown].tolist(), strict=True):
        task = run.history.tasks[entry]
        items.append(
            Pass(
                step=entry + 1,
                task=task,
                type=sink.tasks[task].type,
                stream=sink.tasks[task].stream,
                number=number,
                end_us=run.history.ends[entry],
                lost=run.history.outcomes[entry] == LOST,
                cause=past.at(hand_overs.get(entry) or causes[task][number - 1]),
            )
        )
    return PassPage(total=len(entries), items=items)


def _causes(sink: Sink, past: Past, index: int) -> Array:
    """For each pass of a task, the position after its cause, or 0."""
    task = sink.tasks[index]
    if isinstance(task, info.EventWaitTaskInfo):
        users = sink.event_tasks[task.event]
        records = [user for user in users if isinstance(sink.tasks[user], info.EventRecordTaskInfo)]
        is_cause = np.isin(past.tasks, records) & (past.outcomes != LOST)
    else:
        is_cause = past.outcomes == index
    entries = np.flatnonzero(past.tasks == index)
    steps = np.concatenate(([0], np.flatnonzero(is_cause) + 1))
    latest = steps[np.searchsorted(steps, entries, side="right") - 1]
    # A cause from before the task's previous pass belongs to that one.
    return np.where(latest > np.concatenate(([0], entries[:-1])), latest, 0)
