"""Counts and last occurrences, derived from a run's history so that the device keeps none."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from runtime.device.history import History
from runtime.device.stream import LOST
from runtime.graph.types import Array
from runtime.run.state import Occurrence


class Past:
    """The first `position` steps of a history. Arrays are indexed by task."""

    def __init__(self, history: History, position: int, task_count: int) -> None:
        self.tasks = history.task_column(position)
        self.outcomes = history.outcome_column(position)
        self._task_count = task_count

    @cached_property
    def passes(self) -> Array:
        return np.bincount(self.tasks, minlength=self._task_count)

    @cached_property
    def lost(self) -> Array:
        return np.bincount(self.tasks[self.outcomes == LOST], minlength=self._task_count)

    @cached_property
    def last_step(self) -> Array:
        """The position after each task last ran; 0 if it never did."""
        return self._last_steps(self.tasks, np.arange(len(self.tasks)))

    @cached_property
    def last_entered(self) -> Array:
        """The position after a jump or activation last led to each task; 0 if none did."""
        entries = np.flatnonzero(self.outcomes >= 0)
        return self._last_steps(self.outcomes[entries], entries)

    def at(self, step: int) -> Occurrence | None:
        return Occurrence(step=int(step), task=int(self.tasks[step - 1])) if step else None

    def latest(self, tasks: Iterable[int]) -> Occurrence | None:
        return self.at(self.last_step[list(tasks)].max(initial=0))

    def _last_steps(self, tasks: Array, entries: Array) -> Array:
        steps = np.zeros(self._task_count, np.int64)
        np.maximum.at(steps, tasks, entries + 1)
        return steps


def pass_numbers(tasks: Array) -> Array:
    """For each element, how often its value has occurred up to and including it."""
    order = np.argsort(tasks, kind="stable")
    grouped = tasks[order]
    numbers = np.empty(len(tasks), np.int64)
    numbers[order] = np.arange(1, len(tasks) + 1) - np.searchsorted(grouped, grouped)
    return numbers
