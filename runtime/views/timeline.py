"""Simulated time by stream, at the detail that a window can show, and by op type."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from runtime.graph.types import Array
from runtime.run.execution import Progress
from runtime.run.look_ahead import Extent
from runtime.run.run import Run
from runtime.run.state import StreamState
from runtime.views.describe import task_kind
from runtime.views.schedule import NO_STEP, Schedule
from runtime.views.sink_views import TaskKind


@dataclass(frozen=True, slots=True, kw_only=True)
class Cause:
    step: int
    """The position just after the step that was waited for."""
    stream: int
    """The id of that step's stream."""
    end_us: float
    """That step's simulated end, in microseconds."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Slice:
    """One step, or `count` steps of a stream that are too short to tell apart.

    `step`, `task`, `type`, `kind`, `op` and `name` are those of the first.
    """

    step: int
    """The position just after the step."""
    count: int
    """How many steps it stands for."""
    task: int
    """The task's index."""
    type: str
    """Its task type."""
    kind: TaskKind
    """The group of task types that it is drawn with."""
    op: str
    """Its op type."""
    name: str
    """Its name."""
    reached_us: float
    """The simulated microsecond at which the stream got here. It waited until `start_us`."""
    start_us: float
    """The simulated start, in microseconds."""
    end_us: float
    """The simulated end of the last step, in microseconds."""
    busy_us: float
    """The simulated microseconds that its steps took, without waits."""
    critical: bool
    """One of its steps is on the critical chain."""
    cause: Cause | None
    """The record, put, pop, activation or peer's post that a single step followed."""
    call: int | None
    """For a single completed call: a number that all its members' slices share."""
    posted: int | None
    """For a single completed call: the position just after its post, which has no slice."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Track:
    stream: StreamState
    """The stream, as it is after the last step covered."""
    busy_us: float
    """The simulated microseconds that it worked, over all the steps covered."""
    slices: list[Slice]
    """Its steps in the window."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Timeline:
    extent: Extent
    """The part of the run that is covered."""
    tracks: list[Track]
    """One track for each stream on this page."""


@dataclass(frozen=True, slots=True, kw_only=True)
class OpTime:
    op: str
    """The op type."""
    steps: int
    """How many steps ran it. A call counts once, when it completes."""
    busy_us: float
    """The simulated microseconds that they took."""
    waited_us: float
    """The simulated microseconds that they waited before they began."""
    critical_us: float
    """The part of `busy_us` that is on the critical chain."""


@dataclass(frozen=True, slots=True, kw_only=True)
class OpTimes:
    extent: Extent
    """The part of the run that is covered."""
    items: list[OpTime]
    """The op types, the busiest first."""


@dataclass(frozen=True, slots=True)
class Position:
    step: int
    """The position just after the last step that has begun by then."""


class _Lane:
    """One stream's steps, with each call as one. Times never decrease, so windows are bisected."""

    def __init__(self, schedule: Schedule, entries: Array) -> None:
        self.entries = entries = entries[~np.isin(entries, schedule.posts[entries])]
        posts = schedule.posts[entries]
        self.reached = schedule.reached[np.where(posts == NO_STEP, entries, posts)]
        self.starts, self.ends = schedule.starts[entries], schedule.ends[entries]
        self.busy_before = np.append(0, (self.ends - self.starts).cumsum())
        self.critical_before = np.append(0, schedule.critical[entries].cumsum())

    def groups(self, edges: Array) -> list[tuple[int, int]]:
        """Ranges of the steps in view: those that start in one column, and long ones alone."""
        first = self.ends.searchsorted(edges[0])
        last = self.reached.searchsorted(edges[-1], "right")
        if first >= last:
            return []
        cuts = np.clip(self.starts.searchsorted(edges), first, last)
        cuts = np.unique(np.append(cuts, (first, last)))
        # Only the last step to start in a column can outlast it.
        tails = cuts[1:] - 1
        is_long = self.ends[tails] - self.starts[tails] >= edges[1] - edges[0]
        bounds = np.union1d(cuts, tails[is_long]).tolist()
        return list(pairwise(bounds))


def timeline(
    run: Run,
    *,
    steps: int | None = None,
    start_us: float = 0.0,
    end_us: float | None = None,
    columns: int = 400,
    offset: int = 0,
    limit: int = 200,
    progress: Progress | None = None,
) -> Timeline:
    """`offset` and `limit` choose streams. Each gets at most two slices for a column."""
    prefix = run.look_ahead.prefix(steps, progress)
    schedule = prefix.index(Schedule)
    lanes = prefix.index(_lanes, schedule)
    end_us = prefix.extent.time_us if end_us is None else end_us
    edges = np.linspace(start_us, max(start_us, end_us), columns + 1)
    tracks = [
        Track(
            stream=stream,
            busy_us=float(lane.busy_before[-1]),
            slices=[_slice(run, schedule, lane, *group) for group in lane.groups(edges)],
        )
        for stream, lane in list(zip(prefix.streams, lanes, strict=True))[offset : offset + limit]
    ]
    return Timeline(extent=prefix.extent, tracks=tracks)


def extent_of(run: Run, steps: int | None = None, progress: Progress | None = None) -> Extent:
    return run.look_ahead.prefix(steps, progress).extent


def position_at(
    run: Run, time_us: float, steps: int | None = None, progress: Progress | None = None
) -> Position:
    begun = np.flatnonzero(run.look_ahead.prefix(steps, progress).index(Schedule).starts <= time_us)
    return Position(int(begun.max(initial=-1)) + 1)


def op_times(run: Run, steps: int | None = None, progress: Progress | None = None) -> OpTimes:
    """The op types that ran, the busiest first."""
    prefix = run.look_ahead.prefix(steps, progress)
    schedule = prefix.index(Schedule)
    ops, op_of_task = np.unique([task.op_type for task in run.sink.tasks], return_inverse=True)
    op_of_step, busy = op_of_task[schedule.tasks], schedule.ends - schedule.starts
    weights = ~schedule.is_post, busy, schedule.starts - schedule.reached, busy * schedule.critical
    sums = [np.bincount(op_of_step, weight, len(ops)).tolist() for weight in weights]
    items = [
        OpTime(op=op, steps=int(count), busy_us=busy_us, waited_us=waited, critical_us=critical)
        for op, count, busy_us, waited, critical in zip(ops.tolist(), *sums, strict=True)
        if count
    ]
    return OpTimes(extent=prefix.extent, items=sorted(items, key=lambda item: -item.busy_us))


def _lanes(_run: Run, _steps: int, schedule: Schedule) -> list[_Lane]:
    return [_Lane(schedule, entries) for entries in schedule.lanes]


def _slice(run: Run, schedule: Schedule, lane: _Lane, first: int, last: int) -> Slice:
    entry = int(lane.entries[first])
    index, source = int(schedule.tasks[entry]), int(schedule.causes[entry])
    task, cause = run.sink.tasks[index], None
    if source != NO_STEP and last - first == 1:
        stream = run.sink.tasks[schedule.tasks[source]].stream
        cause = Cause(step=source + 1, stream=stream, end_us=float(schedule.ends[source]))
    is_call = last - first == 1 and schedule.posts[entry] != NO_STEP
    return Slice(
        step=entry + 1,
        count=last - first,
        task=index,
        type=task.type,
        kind=task_kind(task),
        op=task.op_type,
        name=run.sink.task_name(index),
        reached_us=float(lane.reached[first]),
        start_us=float(lane.starts[first]),
        end_us=float(lane.ends[last - 1]),
        busy_us=float(lane.busy_before[last] - lane.busy_before[first]),
        critical=bool(lane.critical_before[last] > lane.critical_before[first]),
        cause=cause,
        call=int(schedule.calls[entry]) if is_call else None,
        posted=int(schedule.posts[entry]) + 1 if is_call else None,
    )
