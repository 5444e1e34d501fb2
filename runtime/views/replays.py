"""The graph replays of a capture, which a list of tasks folds into a row each."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from runtime.sink.capture import GraphLaunchTaskInfo
from runtime.sink.sink import Sink


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplayGroup:
    """Two or more tasks of one replay that are next to each other in a list."""

    replay: int
    """Which of its rank's replays it is, from 1."""
    launch: int | None
    """The index of the task that launches it, unless an edit has dropped that."""
    first: int
    """The index of its first task."""
    last: int
    """The index of its last task."""
    position: int
    """The place of its first task in the list, from 0."""
    tasks: int
    """How many tasks it has."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplayGroups:
    items: list[ReplayGroup]
    """The groups, in list order."""


def listed_tasks(sink: Sink, stream: int | None) -> Sequence[int]:
    return range(len(sink.tasks)) if stream is None else sink.stream_tasks.get(stream, [])


def replay_groups(sink: Sink, stream: int | None = None) -> ReplayGroups:
    """In the list of one stream's tasks, or of all."""

    def replay_of(index: int) -> tuple[int, int] | None:
        replay = sink.tasks[index].replay
        return (sink.rank_of(index), replay) if replay else None

    launches = {
        replay_of(index): index
        for index, task in enumerate(sink.tasks)
        if isinstance(task, GraphLaunchTaskInfo)
    }
    groups, position = [], 0
    for key, members in groupby(listed_tasks(sink, stream), replay_of):
        tasks = list(members)
        if key and len(tasks) > 1:
            group = ReplayGroup(
                replay=key[1],
                launch=launches.get(key),
                first=tasks[0],
                last=tasks[-1],
                position=position,
                tasks=len(tasks),
            )
            groups.append(group)
        position += len(tasks)
    return ReplayGroups(items=groups)


def folded_tasks(sink: Sink, stream: int | None, unfold: int | None) -> list[int]:
    """The list without its groups, except for the one whose first task is `unfold`."""
    listed, kept, start = listed_tasks(sink, stream), list[int](), 0
    for group in replay_groups(sink, stream).items:
        if group.first != unfold:
            kept += listed[start : group.position]
            start = group.position + group.tasks
    return [*kept, *listed[start:]]
