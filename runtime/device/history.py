"""What each step of a run did, in flat arrays."""

from array import array
from struct import pack
from typing import Any

import numpy as np

from runtime.graph.types import Array


class History:
    """Entry k describes the step that leads from position k to position k + 1."""

    def __init__(self) -> None:
        self.tasks = array("i")
        self.outcomes = array("i")
        self.starts = array("d")
        self.ends = array("d")

    def __len__(self) -> int:
        return len(self.tasks)

    def append_entries(self, entries: list[float]) -> None:
        """`entries` is flat: a task, its outcome, its start and its end, for each step."""
        count = len(entries) // 4
        for first, column in enumerate(self._columns()):
            # Several times faster than `array.fromlist`.
            column.frombytes(pack(f"{count}{column.typecode}", *entries[first::4]))

    def extend(self, later: "History", skip: int) -> None:
        for column, more in zip(self._columns(), later._columns(), strict=True):
            column.extend(more[skip:])

    def truncate(self, length: int) -> None:
        for column in self._columns():
            del column[length:]

    def task_column(self, length: int) -> Array:
        # A copy: a view would stop the array from growing.
        return np.frombuffer(self.tasks[:length], np.intc)

    def outcome_column(self, length: int) -> Array:
        return np.frombuffer(self.outcomes[:length], np.intc)

    def _columns(self) -> "tuple[array[Any], ...]":
        return self.tasks, self.outcomes, self.starts, self.ends
