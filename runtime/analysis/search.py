"""Walks the device's states under every schedule, as far as a budget allows.

It only notices faults and how to reach them. Explaining them is left to a trace of that schedule.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from itertools import combinations
from typing import TypeAlias

import numpy as np

from runtime.analysis.contents import Contents
from runtime.analysis.findings import Key
from runtime.analysis.flow import Flow, start_targets
from runtime.analysis.losses import loss_kind
from runtime.analysis.misreads import tasks_of
from runtime.analysis.subject import Subject
from runtime.debug.run import Run
from runtime.debug.views import Choice
from runtime.device.history import History
from runtime.device.model import Snapshot
from runtime.device.scheduler import TaskFailedError
from runtime.device.stream import LOST, NoPickError
from runtime.errors import InputError
from runtime.graph.types import Array
from runtime.tasks import info

# A schedule as a linked list, latest step first: (earlier steps, lane).
Path: TypeAlias = "tuple[Path, int] | None"

_STATE_EFFORT = 60
_STATE_BYTES_PER_UNIT = 100
_PROGRESS_STATES = 256


@dataclass(slots=True)
class SearchResult:
    states: int = 0
    is_complete: bool = True
    has_dead_ends: bool = False
    # Some schedule comes back to a state that it has been in.
    repeats: bool = False
    # A schedule for each fault, by the key that its finding has.
    leads: dict[Key, Path] = field(default_factory=dict)
    reached: set[int] = field(default_factory=set)
    outputs: set[bytes] = field(default_factory=set)


@dataclass(slots=True)
class _Position:
    contents: Contents
    path: Path = None
    steps: int = 0
    has_ended: bool = False


@dataclass(slots=True)
class _Branching:
    key: Hashable
    snapshot: Snapshot | None
    position: _Position
    lanes: list[int]


def lanes_of(path: Path) -> Array:
    lanes = []
    while path:
        path, lane = path
        lanes.append(lane)
    return np.array(lanes[::-1], np.int64)


class Search:
    def __init__(
        self, subject: Subject, picks: list[Choice], budget: int, *, with_all_data: bool
    ) -> None:
        """A proof needs all data to tell states apart. To find faults, what steers is enough."""
        self._subject, self._sink, self._table = subject, subject.sink, subject.table
        self._limit = subject.effort + budget
        self._with_all_data = with_all_data
        self._run = Run(subject.sink, subject.inputs, choices=picks)
        self._model = self._run.model
        self._efforts: list[int] = subject.task_efforts.tolist()
        self._is_visible = self._visible_tasks()
        self._has_end = any(isinstance(task, info.EndGraphTaskInfo) for task in self._sink.tasks)
        size = self._model.snapshot().nbytes + 32 * (
            self._table.segment_count + self._table.lane_count
        )
        self._state_effort = _STATE_EFFORT + size // _STATE_BYTES_PER_UNIT
        self._seen: set[Hashable] = set()
        self._open: dict[Hashable, _Branching] = {}
        self.result = SearchResult()

    def explore(self) -> SearchResult:
        self._arrive(_Position(Contents(self._table)))
        while self._open and self._has_budget():
            branching = next(reversed(self._open.values()))
            if not branching.lanes:
                del self._open[branching.key]
                continue
            position = branching.position
            if branching.snapshot:
                self._model.restore(branching.snapshot)
                position = replace(position, contents=position.contents.copy())
            if self._step(position, branching.lanes.pop()):
                self._arrive(position)
        self._run.close()
        return self.result

    def _has_budget(self) -> bool:
        self.result.is_complete &= self._subject.effort < self._limit
        return self.result.is_complete

    def _visible_tasks(self) -> list[bool]:
        """Tasks whose order against other streams can matter. The rest run as soon as they can."""
        sink, flow = self._sink, Flow(self._sink)
        started = {stream for task in sink.tasks for stream in start_targets(sink, task)}
        kinds = info.EventTaskInfo | info.QueueTaskInfo | info.StartTaskInfo
        return [
            isinstance(task, kinds)
            or bool(self._table.contested[index] or start_targets(sink, task))
            # Every loop has a state that is kept, or it could starve the other streams.
            or any(following <= index for following in flow.successors(index))
            or (task.stream in started and index == sink.stream_tasks[task.stream][-1])
            for index, task in enumerate(sink.tasks)
        ]

    def _arrive(self, position: _Position) -> None:
        cursors = self._model.control.cursors
        while True:
            ready = self._model.scheduler.ready_lanes()
            quiet = next((lane for lane in ready if not self._is_visible[cursors[lane]]), None)
            if quiet is None:
                break
            if not (self._has_budget() and self._step(position, quiet)):
                return
        if not ready:
            self._end(position)
            return
        self._subject.effort += self._state_effort
        fingerprint = self._subject.steering.fingerprint(
            self._model, with_all_data=self._with_all_data
        )
        key = fingerprint, hash(position.contents.owners()), position.has_ended
        if key in self._open:
            self.result.repeats = True
            self.result.leads.setdefault(("endless", ()), position.path)
        if key in self._seen:
            return
        self._seen.add(key)
        self.result.states += 1
        if self._subject.progress and not self.result.states % _PROGRESS_STATES:
            self._subject.progress(self.result.states)
        self._note_races(position, ready)
        snapshot = self._model.snapshot() if len(ready) > 1 else None
        self._open[key] = _Branching(key, snapshot, position, ready[::-1])

    def _note_races(self, position: _Position, ready: list[int]) -> None:
        cursors = self._model.control.cursors
        contesting = sorted(
            (cursors[lane], lane) for lane in ready if self._table.contested[cursors[lane]]
        )
        for (one, first), (other, second) in combinations(contesting, 2):
            key = "race", (one, other)
            if key not in self.result.leads and self._table.conflicts(one, other):
                self.result.leads[key] = (position.path, first), second

    def _step(self, position: _Position, lane: int) -> bool:
        """Whether the task succeeded."""
        index, log, leads = self._model.control.cursors[lane], History(), self.result.leads
        position.path, position.steps = (position.path, lane), position.steps + 1
        self._subject.effort += 2 * self._efforts[index]
        self.result.reached.add(index)
        for misread in position.contents.apply(index, position.steps):
            leads.setdefault((misread.kind, tuple(tasks_of(misread))), position.path)
        try:
            self._model.scheduler.advance(1, log, lane=lane)
        except TaskFailedError as error:
            # What the other streams would have done meanwhile is not known.
            self.result.has_dead_ends = True
            if not isinstance(error.__cause__, NoPickError):
                leads.setdefault(("task_failed", (index,)), position.path)
            return False
        task = self._sink.tasks[index]
        position.has_ended |= isinstance(task, info.EndGraphTaskInfo)
        if log.outcomes[0] == LOST:
            leads.setdefault((loss_kind(task), (index,)), position.path)
        return True

    def _end(self, position: _Position) -> None:
        leads = self.result.leads
        if blocked := tuple(self._run.blocked_tasks):
            leads.setdefault(("deadlock", blocked), position.path)
            return
        for misread in position.contents.read_outputs(position.steps + 1):
            leads.setdefault((misread.kind, tuple(tasks_of(misread))), position.path)
        if self._has_end and not position.has_ended:
            leads.setdefault(("unended", ()), position.path)
        if self._with_all_data:
            try:
                values = self._run.outputs().values()
            except InputError:
                return
            self.result.outputs.add(blake2b(b"".join(value.tobytes() for value in values)).digest())
