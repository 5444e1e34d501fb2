"""Which tasks write a given tensor's bytes."""

from collections.abc import Sequence

import numpy as np

from runtime.sink.info import TaskInfo
from runtime.sink.layout import Layout


class Writers:
    def __init__(self, tasks: Sequence[TaskInfo], layout: Layout) -> None:
        self._layout = layout
        self._pooled: dict[str, list[int]] = {}
        self._writes: list[tuple[int, str]] = []
        spans = []
        for index, task in enumerate(tasks):
            for name in task.writes + task.scratch:
                if placement := layout.written(task, name):
                    self._writes.append((index, layout.root[name]))
                    spans.append((placement.region.base, placement.offset, placement.end))
                else:
                    self._pooled.setdefault(name, []).append(index)
        self._regions, self._starts, self._ends = np.array(spans, np.uint64).reshape(-1, 3).T

    def of(self, name: str) -> tuple[list[int], list[int]]:
        """The tasks that write this tensor or its aliases, and those that write over it."""
        placement = self._layout.placements.get(name)
        if placement is None:
            return self._pooled.get(name, []), []
        root = self._layout.root[name]
        if not placement.size:
            return [index for index, owner in self._writes if owner == root], []
        spans = self.spans(name)
        own = [index for index, _, _, is_own in spans if is_own]
        return own, [index for index, _, _, is_own in spans if not is_own]

    def spans(self, name: str) -> list[tuple[int, int, int, bool]]:
        """Each write to a placed tensor's bytes: task, start, end, and whether it is its own.

        Start and end count from the tensor's first byte.
        """
        placement, root = self._layout.placements[name], self._layout.root[name]
        starts = np.maximum(self._starts, placement.offset)
        ends = np.minimum(self._ends, placement.end)
        spans = []
        for entry in np.flatnonzero((ends > starts) & (self._regions == placement.region.base)):
            index, owner = self._writes[entry]
            start, end = (int(edge[entry]) - placement.offset for edge in (starts, ends))
            spans.append((index, start, end, owner == root))
        return spans
