"""Which tasks write a given tensor's bytes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from runtime.graph.types import Array
from runtime.sink.info import TaskInfo
from runtime.sink.layout import Layout


class Writes(NamedTuple):
    """Writes to a tensor's bytes, by column. Starts and ends count from its first byte."""

    tasks: Array
    starts: Array
    ends: Array
    # It is to the tensor or an alias of it.
    is_own: Array


class Writers:
    def __init__(self, tasks: Sequence[TaskInfo], layout: Layout) -> None:
        self._layout = layout
        self._pooled: dict[str, list[int]] = {}
        self._root_numbers: dict[str, int] = {}
        rows = []
        for index, task in enumerate(tasks):
            for name in task.writes + task.scratch:
                if place := layout.written(task, name):
                    root = self._root_numbers.setdefault(layout.root[name], len(self._root_numbers))
                    rows.append((index, root, place.region.base, place.offset, place.end))
                else:
                    self._pooled.setdefault(name, []).append(index)
        columns = np.array(rows, np.uint64).reshape(-1, 5).T.copy()
        self._tasks, self._roots = columns[:2].astype(np.intp)
        self._regions, self._starts, self._ends = columns[2:]

    def of(self, name: str) -> tuple[list[int], list[int]]:
        """The tasks that write this tensor or its aliases, and those that write over it."""
        placement = self._layout.placements.get(name)
        if placement is None:
            return self._pooled.get(name, []), []
        if not placement.size:
            return self._tasks[self._roots == self._root_number(name)].tolist(), []
        tasks, _, _, is_own = self.writes(name)
        return tasks[is_own].tolist(), tasks[~is_own].tolist()

    def writes(self, name: str) -> Writes:
        """Each write to a placed tensor's bytes."""
        placement = self._layout.placements[name]
        first, end = placement.offset, placement.end
        is_near = (self._starts < end) & (self._ends > first)
        near = np.flatnonzero(is_near & (self._regions == placement.region.base))
        starts = np.maximum(self._starts[near], first) - first
        ends = np.minimum(self._ends[near], end) - first
        columns = self._tasks[near], starts, ends, self._roots[near] == self._root_number(name)
        return Writes(*(column[ends > starts] for column in columns))

    def spans(self, name: str) -> list[tuple[int, int, int, bool]]:
        """The same by row."""
        return list(zip(*(column.tolist() for column in self.writes(name)), strict=True))

    def _root_number(self, name: str) -> int:
        return self._root_numbers.get(self._layout.root[name], -1)
