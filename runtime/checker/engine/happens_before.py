"""The happens-before order of a trace, by vector clocks.

It also finds the unordered pairs: where another schedule could pair signals and waits differently.
If there is none, this trace stands for every schedule.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from runtime.checker.engine.clocks import Clock, Clocks
from runtime.checker.engine.trace import Trace
from runtime.device.channel import Link
from runtime.graph.types import Array
from runtime.sink.channels import START


class UnorderedPair(NamedTuple):
    """Two conflicting steps on one channel with no happens-before edge."""

    earlier: int
    step: int


class HappensBefore:
    """Steps count from 1. Blocked tasks count as further steps, after the trace's own."""

    def __init__(self, trace: Trace, *, blocking: bool = False) -> None:
        self._trace = trace
        table, device, past = trace.context.table, trace.run.device, trace.past
        self.tasks = [-1, *trace.tasks, *trace.blocked]
        self.lanes = [-1, *map(table.lanes.__getitem__, self.tasks[1:])]
        self._clocks = Clocks(table.lane_count)
        # By step. A step's entry for its own lane may lag.
        self.clocks = [self._clocks.zero]
        # By the pair of tasks.
        self.unordered: dict[tuple[int, int], UnorderedPair] = {}
        # By step: the step that started its stream, and the history entries that released its wait.
        self.starters = {step: start for step, (start,) in _by_step(device.starts(past)).items()}
        kinds = [kind for kind in device.channels.values() if kind.users]
        self.releasers = {
            step + 1: signals
            for kind in kinds
            if kind.name != START
            for signals, step in kind.dependencies(past, blocking=blocking)
        }
        # For a step that waits: its clock without that wait.
        self.clocks_before_wait: dict[int, Clock] = {}
        # The join of the posts of each call, which all its completions share.
        self._joins: dict[int, Clock] = {}
        conflicts = _by_step(chain.from_iterable(kind.conflicts(past) for kind in kinds))
        synchronising = {*self.starters, *self.releasers, *conflicts}
        current = self.clocks * table.lane_count
        for step in range(1, len(self.tasks)):
            lane = self.lanes[step]
            self.clocks.append(current[lane])
            if step in synchronising:
                self._synchronise(step, conflicts.get(step, ()))
                current[lane] = self.clocks[step]

    @cached_property
    def schedulable(self) -> "HappensBefore":
        """The order of the simulated device, on which every call waits for all its peers."""
        has_calls = self._trace.run.device.communicators.users
        return HappensBefore(self._trace, blocking=True) if has_calls else self

    def precedes(self, earlier: int, step: int) -> bool:
        lane = self.lanes[earlier]
        if lane == self.lanes[step]:
            return earlier <= step
        return not earlier or self.clocks[step].at(lane) >= earlier

    def lanes_up_to(self, steps: Iterable[int], clocks: Iterable[Clock]) -> Array:
        """The shortest schedule that brings each of `steps` to the front of its stream."""
        known = np.max([clock.dense() for clock in clocks], axis=0)
        for step in steps:
            known[self.lanes[step]] = step - 1
        lanes = self._trace.lanes
        return np.extract(np.arange(1, len(lanes) + 1) <= known[lanes], lanes)

    def _synchronise(self, step: int, conflicting: Iterable[int]) -> None:
        if step in self.starters:
            self._join(step, self.starters[step])
        self.clocks_before_wait[step] = self.clocks[step]
        for earlier in conflicting:
            if not self.precedes(earlier, step):
                tasks = self.tasks[earlier], self.tasks[step]
                self.unordered.setdefault(tasks, UnorderedPair(earlier, step))
        signals = self.releasers.get(step, ())
        if len(signals) == 1:
            self._join(step, signals[0] + 1)
        elif signals:
            if signals[0] not in self._joins:
                posts = {self.lanes[signal + 1]: signal + 1 for signal in signals}
                first, *others = map(self.clocks.__getitem__, posts.values())
                self._joins[signals[0]] = self._clocks.join(first, others, posts)
            self.clocks[step] = self._clocks.join(self._joins[signals[0]], [self.clocks[step]], {})

    def _join(self, step: int, source: int) -> None:
        if not self.precedes(source, step):
            own = {self.lanes[source]: source}
            self.clocks[step] = self._clocks.join(self.clocks[step], [self.clocks[source]], own)


def _by_step(links: Iterable[Link]) -> dict[int, list[int]]:
    """For the later step of each link, the earlier ones."""
    found: defaultdict[int, list[int]] = defaultdict(list)
    for earlier, later in links:
        found[later + 1].append(earlier + 1)
    return dict(found)
