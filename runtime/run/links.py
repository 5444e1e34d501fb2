"""Which step let each step happen, where that was not simply the one before it in its stream."""

from collections import deque
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from runtime.device.stream import LOST
from runtime.graph.types import Array
from runtime.run.run import Run
from runtime.sink import info
from runtime.sink.sink import Sink

# Two entries of the history: a cause, and the step that it allowed.
Link: TypeAlias = tuple[int, int]


def task_lanes(sink: Sink) -> Array:
    """By task: the place of its stream among the sink's streams."""
    lanes = np.zeros(len(sink.tasks), np.intc)
    for lane, tasks in enumerate(sink.stream_tasks.values()):
        lanes[tasks] = lane
    return lanes


def activations(run: Run, steps: int) -> Iterator[Link]:
    """From each task that started another stream to the first step that the stream then took."""
    outcomes, lane_of = run.history.outcome_column(steps), task_lanes(run.sink)
    lanes = lane_of[run.history.task_column(steps)]
    starters = np.flatnonzero(outcomes >= 0)
    starters = starters[lane_of[outcomes[starters]] != lanes[starters]]
    targets = lane_of[outcomes[starters]]
    for lane in np.unique(targets):
        causes, entries = starters[targets == lane], np.flatnonzero(lanes == lane)
        firsts = entries.searchsorted(causes)
        has_moved = firsts < len(entries)
        yield from zip(causes[has_moved].tolist(), entries[firsts[has_moved]].tolist(), strict=True)


def releases(run: Run, steps: int) -> Iterator[Link]:
    """From a record to its wait, a put to the gets of its entry, and a pop to the next put."""
    yield from _event_releases(run, steps)
    for name, queue in run.queues.items():
        # The host takes no steps, so the entries of a queue that it serves cannot be followed.
        if not (queue.spec.drain or queue.fed or queue.unfed):
            yield from _hand_overs(run, steps, name)


def _event_releases(run: Run, steps: int) -> Iterator[Link]:
    records: dict[int, int] = {}
    users = [task for tasks in run.sink.event_tasks.values() for task in tasks]
    for entry, task in _executions(run, steps, users):
        if isinstance(task, info.EventWaitTaskInfo):
            yield records[task.event], entry
        elif isinstance(task, info.EventRecordTaskInfo) and run.history.outcomes[entry] != LOST:
            records[task.event] = entry


def _hand_overs(run: Run, steps: int, queue: str) -> Iterator[Link]:
    # In ring order: who filled each full slot, and who emptied each empty one.
    filled: deque[int] = deque()
    emptied: deque[int | None] = deque([None] * run.sink.queues[queue].size)
    for entry, task in _executions(run, steps, run.sink.queue_tasks[queue]):
        if isinstance(task, info.QueuePutTaskInfo):
            if (cause := emptied.popleft()) is not None:
                yield cause, entry
            filled.append(entry)
        elif isinstance(task, info.QueueGetTaskInfo):
            yield filled[0], entry
            if task.pop:
                filled.popleft()
                emptied.append(entry)
        elif isinstance(task, info.QueueClearTaskInfo):
            emptied.extend([entry] * len(filled))
            filled.clear()


def _executions(run: Run, steps: int, among: list[int]) -> Iterator[tuple[int, info.TaskInfo]]:
    tasks = run.history.task_column(steps)
    entries = np.flatnonzero(np.isin(tasks, among))
    described = map(run.sink.tasks.__getitem__, tasks[entries].tolist())
    return zip(entries.tolist(), described, strict=True)
