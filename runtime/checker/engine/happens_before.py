"""Which steps of a trace surely come before which, by vector clocks.

It also finds where another schedule could pair the synchronising tasks differently. If there is no
such place, this trace stands for every schedule.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from runtime.checker.engine.trace import Trace
from runtime.device.stream import LOST
from runtime.graph.types import Array
from runtime.sink import info

# By lane, the last step that is surely done. A step's entry for its own lane may lag.
Clock: TypeAlias = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class UnorderedPair:
    """Nothing keeps `step` after `earlier`, and it matters which of them is first."""

    earlier: int
    step: int


@dataclass(slots=True)
class _EventPast:
    record: int = 0
    wait: int = 0


@dataclass(slots=True)
class _QueuePast:
    # The step that put each entry, and that popped it; 0 where the host did.
    puts: list[int]
    pops: list[int] = field(default_factory=list)
    put: int = 0
    get: int = 0


class HappensBefore:
    """Blocked tasks count as further steps, after the trace's own."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        table, sink = trace.context.table, trace.sink
        self.tasks = [-1, *trace.tasks, *trace.blocked]
        self.lanes = [-1, *map(table.lanes.__getitem__, self.tasks[1:])]
        start = (0,) * table.lane_count
        self.clocks: list[Clock] = [start]
        self.unordered: dict[tuple[int, int], UnorderedPair] = {}
        # For each wait and each started stream's first step: the step that released it.
        self.releasers: dict[int, int] = {}
        # What each wait's stream knew without it.
        self.clocks_before_wait: dict[int, Clock] = {}
        self._current = [start] * table.lane_count
        self._last_steps = [0] * table.lane_count
        self._starters: dict[int, int] = {}
        self._events: defaultdict[int, _EventPast] = defaultdict(_EventPast)
        self._queues = {
            name: _QueuePast([0] * queue.fed) for name, queue in trace.run.queues.items()
        }
        kinds = info.EventTaskInfo | info.QueueTaskInfo | info.JumpTaskInfo | info.StartTaskInfo
        synchronises = [isinstance(task, kinds) for task in sink.tasks]
        for step in range(1, len(self.tasks)):
            lane = self.lanes[step]
            if lane in self._starters:
                self.releasers[step] = self._starters.pop(lane)
                self._learn(lane, self.releasers[step])
            self.clocks.append(self._current[lane])
            if synchronises[self.tasks[step]]:
                self._synchronise(step, sink.tasks[self.tasks[step]])
            self._last_steps[lane] = step

    def precedes(self, earlier: int, step: int) -> bool:
        lane = self.lanes[earlier]
        if lane == self.lanes[step]:
            return earlier <= step
        return not earlier or self.clocks[step][lane] >= earlier

    def lanes_up_to(self, steps: Iterable[int], clocks: Iterable[Clock]) -> Array:
        """The shortest schedule that brings each of `steps` to the front of its stream."""
        known = np.max(list(clocks), axis=0)
        for step in steps:
            known[self.lanes[step]] = step - 1
        lanes = self._trace.lanes
        return np.extract(np.arange(1, len(lanes) + 1) <= known[lanes], lanes)

    def _learn(self, lane: int, source: int) -> None:
        if source and self.lanes[source] != lane:
            clock = list(map(max, self._current[lane], self.clocks[source]))
            clock[self.lanes[source]] = max(clock[self.lanes[source]], source)
            self._current[lane] = tuple(clock)

    def _released_by(self, step: int, source: int) -> None:
        self._learn(self.lanes[step], source)
        self.clocks[step] = self._current[self.lanes[step]]

    def _expect_after(self, step: int, *earlier_steps: int) -> None:
        for earlier in earlier_steps:
            if not self.precedes(earlier, step):
                self.clocks_before_wait.setdefault(step, self.clocks[step])
                self.unordered.setdefault(
                    (self.tasks[earlier], self.tasks[step]), UnorderedPair(earlier, step)
                )

    def _synchronise(self, step: int, task: info.TaskInfo) -> None:
        happened = step <= len(self._trace.tasks)
        outcome = self._trace.outcomes[step - 1] if happened else LOST
        if isinstance(task, info.EventWaitTaskInfo):
            past = self._events[task.event]
            self._expect_after(step, past.wait)
            if happened:
                self.clocks_before_wait[step], self.releasers[step] = self.clocks[step], past.record
                self._released_by(step, past.record)
                past.wait = step
        elif isinstance(task, info.EventRecordTaskInfo):
            past = self._events[task.event]
            self._expect_after(step, past.record, past.wait)
            past.record = past.record if outcome == LOST else step
        elif isinstance(task, info.QueueTaskInfo):
            self._use_queue(step, task, happened)
        elif outcome >= 0:
            target = self._trace.context.table.lanes[outcome]
            if target != self.lanes[step]:
                self._expect_after(step, self._last_steps[target])
                self._starters[target] = step

    def _use_queue(self, step: int, task: info.QueueTaskInfo, happened: bool) -> None:
        past, spec = self._queues[task.queue], self._trace.sink.queues[task.queue]
        is_put, is_get = (
            isinstance(task, kind) for kind in (info.QueuePutTaskInfo, info.QueueGetTaskInfo)
        )
        self._expect_after(step, 0 if is_get else past.put, 0 if is_put else past.get)
        if not happened:
            return
        past.put, past.get = past.put if is_get else step, past.get if is_put else step
        if is_put:
            if 0 <= (freed := len(past.puts) - spec.size) < len(past.pops):
                self._released_by(step, past.pops[freed])
            past.puts.append(step)
        elif isinstance(task, info.QueueGetTaskInfo):
            if len(past.pops) < len(past.puts):
                self._released_by(step, past.puts[len(past.pops)])
            past.pops += [step] * task.pop
        elif isinstance(task, info.QueueClearTaskInfo):
            past.pops += [step] * (len(past.puts) - len(past.pops))
