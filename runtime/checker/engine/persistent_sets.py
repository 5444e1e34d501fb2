"""Partial-order reduction: the streams whose next steps stand for all that are ready.

A persistent set has every stream that could, before any of the set moves, touch what their next
tasks touch. Whatever the others do can then be put off until after one step of the set.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from runtime.checker.engine.accesses import AccessTable
from runtime.sink.channels import START, Channel
from runtime.sink.sink import Sink

_MOST_SEEDS = 8
# Calls on different communicators may hold each other up.
_CALLS = "calls"


class PersistentSets:
    """A resource is a channel, or a segment with whether it is written."""

    def __init__(self, table: AccessTable) -> None:
        self._table, self._sink = table, table.sink
        self._streams = list(self._sink.stream_tasks)
        self._earliest = _earliest_reachable(self._sink)
        # By resource and lane: the last task that uses it.
        self._users: defaultdict[Hashable, dict[int, int]] = defaultdict(dict)
        self._channels = [[*self._channels_of(index)] for index in range(len(self._sink.tasks))]
        for index, lane in enumerate(table.lanes):
            for resource in (*self._channels[index], *table.contested[index]):
                self._users[resource][lane] = index

    def smallest(self, cursors: Sequence[int], ready: list[int]) -> list[int]:
        """Of the sets that grow from one of the first few ready lanes."""
        best, is_ready = ready, set(ready)
        for seed in ready[:_MOST_SEEDS]:
            if len(best) > 1 and (found := self._closure(seed, cursors, is_ready, len(best) - 1)):
                best = sorted(found)
        return best

    def _closure(self, seed: int, cursors: Sequence[int], ready: set[int], most: int) -> set[int]:
        """Its ready lanes, or none if they are more than `most`."""
        lanes, found, seen = {seed}, {seed}, set[Hashable]()
        pending = [*self._rivals(cursors[seed])]
        while pending:
            if (resource := pending.pop()) in seen:
                continue
            seen.add(resource)
            for lane, last in self._users.get(resource, {}).items():
                task = cursors[lane]
                if lane in lanes:
                    continue
                if task < 0 or last < self._earliest[task]:
                    # It gets there only if it is started again.
                    pending.append(Channel(START, self._streams[lane]))
                    continue
                lanes.add(lane)
                if lane not in ready:
                    # It stays blocked while nothing uses its channels.
                    pending += self._channels[task]
                    continue
                found.add(lane)
                if len(found) > most:
                    return set()
                pending += self._rivals(task)
        return found

    def _rivals(self, index: int) -> Iterator[Hashable]:
        """The resources whose users do not commute with this task."""
        yield from self._channels[index]
        for segment, writes in self._table.contested[index]:
            yield segment, True
            if writes:
                yield segment, False

    def _channels_of(self, index: int) -> Iterator[Hashable]:
        sink, task = self._sink, self._sink.tasks[index]
        yield from [_CALLS] if task.is_call else sink.channels_of(index)
        # Whether a start is lost depends on whether its stream has stopped.
        may_stop = index == sink.stream_tasks[task.stream][-1] or sink.started_streams(index)
        if may_stop and task.stream in sink.channel_tasks(START):
            yield Channel(START, task.stream)


def _earliest_reachable(sink: Sink) -> list[int]:
    """By task: no task of its stream before this one can follow it, short of a new start."""
    earliest = list(range(len(sink.tasks)))
    for stream, tasks in sink.stream_tasks.items():
        lowest = len(sink.tasks)
        for index in reversed(tasks):
            landings = (sink.label_tasks[label] for label in sink.tasks[index].labels)
            lowest = min([lowest, index, *(t for t in landings if sink.tasks[t].stream == stream)])
            earliest[index] = lowest
        # From where a jump lands, another may lead further back.
        for index in tasks:
            earliest[index] = earliest[earliest[index]]
    return earliest
