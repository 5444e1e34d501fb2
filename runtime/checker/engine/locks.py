"""Lockset analysis: when one pass stands for every order in which streams take an event as a lock.

It rests on the order that is left without the locks' hand-overs. docs/checker.md has the argument.
"""

from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import numpy as np

from runtime.checker.engine.accesses import Operand
from runtime.checker.engine.happens_before import HappensBefore
from runtime.checker.engine.shadow_memory import ShadowMemory
from runtime.checker.engine.trace import Trace
from runtime.device.stream import LOST
from runtime.graph.types import Array
from runtime.sink.info import EventRecordTaskInfo, EventWaitTaskInfo


class _Section(NamedTuple):
    """A stream's steps from one use of a lock to its next."""

    # The step that began it.
    start: int
    held: frozenset[int]


class Locking:
    """The events whose uses `order` leaves unordered, in a trace that finished with no error."""

    def __init__(self, trace: Trace, order: HappensBefore) -> None:
        self._trace, self._sink, self._table = trace, trace.sink, trace.context.table
        self.order = order
        # By event: the step that opens it.
        self.openers: dict[int, int] = {}
        # By step: the lock that it takes, or gives back.
        self._takes: dict[int, int] = {}
        self._gives: dict[int, int] = {}
        # Each lock's steps, if the last takes it for good.
        self._kept: list[list[int]] = []
        # Two steps whose tasks conflict, with no order and no lock in common.
        self.unprotected: tuple[int, int] | None = None

    def covers_every_order(self) -> bool:
        """Whether each schedule runs the same tasks to the end, with no race and no bad read."""
        if not self._find_locks():
            return False
        if (sections := self._sections()) is None:
            return False
        protected = self._protected_segments(sections)
        deciding = self._trace.context.fault_slice.tasks
        return (
            not self.unprotected
            and not any(s in protected for task in deciding for s, _ in self._table.contested[task])
            and self._are_reads_served(sections, protected)
        )

    def meetings(self) -> Iterator[Array]:
        """Schedules that bring the unprotected steps to the front, each stream first in turn."""
        if not self.unprotected:
            return
        lanes = self._trace.lanes
        pasts = [
            np.array([s != step and self.order.precedes(s, step) for s in range(1, len(lanes) + 1)])
            for step in self.unprotected
        ]
        for first, second in pasts, pasts[::-1]:
            yield np.concatenate([lanes[first], lanes[second & ~first]])

    def _find_locks(self) -> bool:
        """Whether only locks are unordered. One lock's hand-overs may have ordered another."""
        while channels := {
            channel
            for _, task in self.order.unordered
            for channel in self._sink.channels_of(task)
            if channel.kind != "event" or channel.key not in self.openers
        }:
            if not all(c.kind == "event" and self._note_uses(int(c.key)) for c in channels):
                return False
            self.order = self._without_handovers()
        return all(self.order.precedes(step, last) for *steps, last in self._kept for step in steps)

    def _note_uses(self, event: int) -> bool:
        """Whether one record opens it, and each later one is by the stream that took it."""
        tasks = self._sink.tasks
        uses = [*self._trace.past.entries(self._sink.event_tasks[event])]
        steps, users = [entry + 1 for entry, _, _ in uses], [tasks[index] for _, index, _ in uses]
        records, waits = users[::2], users[1::2]
        self.openers[event] = steps[0]
        if len(steps) % 2 == 0:
            self._kept.append(steps)
        for take, give in zip(steps[1::2], steps[2::2], strict=False):
            self._takes[take] = self._gives[give] = event
        return (
            all(isinstance(task, EventRecordTaskInfo) for task in records)
            and all(isinstance(task, EventWaitTaskInfo) and not task.keep for task in waits)
            and all(w.stream == r.stream for w, r in zip(waits, records[1:], strict=False))
        )

    def _without_handovers(self) -> HappensBefore:
        """With its later records taken as lost, the one that opens a lock releases every wait."""
        trace = copy(self._trace)
        trace.past = copy(trace.past)
        trace.past.outcomes = trace.past.outcomes.copy()
        trace.past.outcomes[[step - 1 for step in self._gives]] = LOST
        return HappensBefore(trace)

    def _sections(self) -> list[_Section] | None:
        """By step. None if a stream could wait for ever while it holds a lock."""
        free, nesting = _Section(0, frozenset()), TopologicalSorter[int]()
        sections, current = [free], [free] * self._table.lane_count
        for step, index in enumerate(self._trace.tasks, 1):
            lane = self.order.lanes[step]
            start, held = current[lane]
            may_wait = bool(self._sink.tasks[index].waits_on)
            if step in self._takes:
                # It waits only for that lock's holder, if the lock was opened beforehand.
                may_wait = not self.order.precedes(self.openers[self._takes[step]], start or step)
            if held and (may_wait or step in self.order.starters):
                return None
            if step in self._takes:
                nesting.add(self._takes[step], *held)
                current[lane] = _Section(step, held | {self._takes[step]})
            elif step in self._gives:
                current[lane] = _Section(step, held - {self._gives[step]})
            sections.append(current[lane])
        try:
            nesting.prepare()
        except CycleError:
            return None
        return sections

    def _protected_segments(self, sections: list[_Section]) -> set[int]:
        """Those with conflicting accesses that only a lock keeps apart."""
        protected = set()
        # By segment, then by lane, locks and whether it was a write: the latest access.
        latest = defaultdict[int, dict[tuple[int, frozenset[int], bool], int]](dict)
        for step, index in enumerate(self._trace.tasks, 1):
            held = sections[step].held
            for segment, writes in self._table.contested[index]:
                for (_, their_locks, they_write), earlier in latest[segment].items():
                    if (writes or they_write) and not self.order.precedes(earlier, step):
                        protected.add(segment)
                        if held.isdisjoint(their_locks):
                            self.unprotected = self.unprotected or (earlier, step)
                latest[segment][self.order.lanes[step], held, writes] = step
        return protected

    def _are_reads_served(self, sections: list[_Section], protected: set[int]) -> bool:
        """Whether each read of those segments finds its own tensor, whoever had the lock before."""
        holders = _Holders(self._trace, self.order, protected)
        # By segment: the section of its last write.
        written: dict[int, _Section] = {}
        for step, index in enumerate(self._trace.tasks, 1):
            accesses, section = self._table.of[index], sections[step]
            if not self._table.contested[index]:
                continue
            for operand in accesses.reads + accesses.accumulates:
                for segment in protected.intersection(operand.segments):
                    is_own = bool(section.held) and written.get(segment) == section
                    needs_zeros = operand in accesses.scratch
                    if not is_own and (needs_zeros or not holders.serve(operand, segment, step)):
                        return False
            for operand in accesses.changes:
                written |= dict.fromkeys(protected.intersection(operand.segments), section)
        return all(
            holders.roots[segment] == {operand.root}
            for operand in self._table.operands_of(self._sink.outputs)
            for segment in protected.intersection(operand.segments)
        )


class _Holders:
    """The tensors that some segments ever hold in a trace, and from when."""

    def __init__(self, trace: Trace, order: HappensBefore, segments: set[int]) -> None:
        table, self._order = trace.context.table, order
        # None stands for junk, or for a tensor that was freed.
        self.roots = defaultdict[int, set[str | None]](set)
        # By segment and lane: its first write. The host's is step 0.
        self._firsts = defaultdict[int, dict[int, int]](dict)
        at_load = ShadowMemory(table).writers
        for segment in segments:
            if writer := at_load[segment]:
                self.roots[segment].add(writer.root)
                self._firsts[segment][-1] = 0
        for step, index in enumerate(trace.tasks, 1):
            accesses = table.of[index]
            for operand in accesses.changes:
                is_junk = operand in accesses.scratch + accesses.frees
                for segment in segments.intersection(operand.segments):
                    self.roots[segment].add(None if is_junk else operand.root)
                    self._firsts[segment].setdefault(order.lanes[step], step)

    def serve(self, operand: Operand, segment: int, step: int) -> bool:
        """Whether it holds no other tensor, and has been written before `step` in any schedule."""
        return self.roots[segment] == {operand.root} and any(
            first < step and self._order.precedes(first, step)
            for first in self._firsts[segment].values()
        )
