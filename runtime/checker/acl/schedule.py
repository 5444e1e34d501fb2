"""One schedule of a replay, with its happens-before order and its unordered pairs."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby

from runtime.checker.engine.clocks import Clock, Clocks
from runtime.checker.findings import Witness
from runtime.run.state import Choice
from runtime.sink.info import EventResetTaskInfo, EventTaskInfo, EventWaitTaskInfo
from runtime.sink.sink import Sink


@dataclass
class Epoch:
    """The uses of an event from a record that sets it up to the next that does."""

    records: list[int] = field(default_factory=list)
    waits: list[int] = field(default_factory=list)
    # Resets, and waits that consume it.
    clears: list[int] = field(default_factory=list)


class Schedule:
    """Of the tasks that can run, the one with the least delay does. By default resets go last.

    `follows` maps a task to another that goes first of all once it has run. `carried` has the
    events that the replay before left set, each with its record.
    """

    def __init__(
        self,
        sink: Sink,
        delays: Mapping[int, int] = {},
        follows: Mapping[int, int] = {},
        carried: Mapping[int, int] = {},
    ) -> None:
        self.sink = sink
        self.order: list[int] = []
        # By event that is set: the record that set it.
        self.set_by = dict(carried)
        self.epochs: defaultdict[int, list[Epoch]] = defaultdict(lambda: [Epoch()])
        # Uses of one event that ran in this order, and that another schedule may swap.
        self.unordered: list[tuple[int, int]] = []
        # By stream that has started and not ended: its next task.
        self.heads: dict[int, int] = {}
        self._clocks = Clocks(len(sink.stream_tasks))
        # By task: its clock on reaching it, and after it. A task's entry is its index plus 1.
        self._before: dict[int, Clock] = {}
        self._after: dict[int, Clock] = {}
        self._delays = dict(delays)
        self._rest = {stream: iter(tasks) for stream, tasks in sink.stream_tasks.items()}
        self._ready: list[tuple[int, int]] = []
        for stream in sink.stream_tasks.keys() - sink.wait_active:
            self._advance(stream, self._clocks.zero)
        self._run(follows)

    @property
    def blocked(self) -> list[int]:
        return sorted(self.heads.values())

    def has_run(self, task: int) -> bool:
        return task in self._after

    def precedes(self, earlier: int, task: int) -> bool:
        """Whether `earlier` is surely done when the stream of `task` reaches it."""
        lane = self.sink.lanes[earlier]
        if lane == self.sink.lanes[task]:
            return earlier < task
        return self._before[task].at(lane) > earlier

    def witness(self) -> Witness:
        choices, step = [], 0
        for stream, tasks in groupby(self.order, lambda task: self.sink.tasks[task].stream):
            choices.append(Choice(step, stream, len(list(tasks))))
            step += choices[-1].count
        return Witness(step=step, choices=choices)

    def _run(self, follows: Mapping[int, int]) -> None:
        waiting: defaultdict[int, list[int]] = defaultdict(list)
        while self._ready:
            _, index = heapq.heappop(self._ready)
            task = self.sink.tasks[index]
            if self.heads.get(task.stream) != index:
                continue
            if isinstance(task, EventWaitTaskInfo) and task.event not in self.set_by:
                waiting[task.event].append(index)
                continue
            self.order.append(index)
            self._after[index] = self._before[index]
            if isinstance(task, EventTaskInfo):
                self._use(index, task)
                for wait in waiting.pop(task.event, ()):
                    self._offer(wait)
            if index in follows:
                self._delays[follows[index]] = -1
                self._offer(follows[index])
            for target in task.targets:
                self._advance(target, self._joined(self._clocks.zero, index))
            self._advance(task.stream, self._after[index])

    def _advance(self, stream: int, clock: Clock) -> None:
        self.heads.pop(stream, None)
        if (task := next(self._rest[stream], None)) is not None:
            self.heads[stream], self._before[task] = task, clock
            self._offer(task)

    def _offer(self, task: int) -> None:
        is_reset = isinstance(self.sink.tasks[task], EventResetTaskInfo)
        heapq.heappush(self._ready, (self._delays.get(task, is_reset), task))

    def _joined(self, clock: Clock, source: int) -> Clock:
        own = {self.sink.lanes[source]: source + 1}
        return self._clocks.join(clock, [self._after.get(source, self._clocks.zero)], own)

    def _use(self, index: int, task: EventTaskInfo) -> None:
        epochs = self.epochs[task.event]
        epoch = epochs[-1]
        if task.signals:
            if task.event in self.set_by:
                self._require(epoch.records[:1], index)
            else:
                self._require(epoch.clears, index)
                epochs.append(epoch := Epoch())
                self.set_by[task.event] = index
            epoch.records.append(index)
            return
        if isinstance(task, EventWaitTaskInfo):
            self._after[index] = self._joined(self._before[index], self.set_by[task.event])
            # Or else it could pass on the record before.
            if len(epochs) > 2:
                self._require(epochs[-2].clears[:1], index)
            if task.keep:
                epoch.waits.append(index)
                return
        # The first record precedes each wait, this one too.
        is_awaited = bool(epoch.waits or task.waits_on)
        self._require([*epoch.waits, *epoch.records[is_awaited:]], index)
        epoch.waits += [index] * bool(task.waits_on)
        epoch.clears.append(index)
        self.set_by.pop(task.event, None)

    def _require(self, earlier: Iterable[int], task: int) -> None:
        self.unordered += ((other, task) for other in earlier if not self.precedes(other, task))
