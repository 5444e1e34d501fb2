"""Counts and last occurrences, derived from a run's history so that the device keeps none."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from runtime.device.history import History
from runtime.device.stream import BLOCKED, LOST, NO_OUTCOME, POSTED
from runtime.graph.types import Array


@dataclass(frozen=True, slots=True, kw_only=True)
class Occurrence:
    """One execution of a task. It is complete at `step`, and about to happen at `step` - 1."""

    step: int
    """The position just after it."""
    task: int
    """The task's index."""


class Past:
    """The first `position` steps of a history, then any `blocked` tasks. Counts are by task."""

    def __init__(
        self, history: History, position: int, task_count: int, blocked: Sequence[int] = ()
    ) -> None:
        self.tasks = history.task_column(position)
        self.outcomes = history.outcome_column(position)
        self.ends = history.ends
        if blocked:
            self.tasks = np.append(self.tasks, blocked)
            self.outcomes = np.append(self.outcomes, [BLOCKED] * len(blocked))
        self._task_count = task_count

    def entries(self, among: Sequence[int]) -> Iterator[tuple[int, int, int]]:
        """The entry, task and outcome of each step of these tasks."""
        found = np.flatnonzero(np.isin(self.tasks, among))
        columns = found, self.tasks[found], self.outcomes[found]
        return zip(*(column.tolist() for column in columns), strict=True)

    @cached_property
    def first_outcomes(self) -> list[tuple[int, int, int]]:
        """The step, task and outcome of the first time that each task had each outcome."""
        entries = np.flatnonzero(self.outcomes != NO_OUTCOME)
        pairs = self.tasks[entries].astype(np.int64) * 2**32 + self.outcomes[entries]
        firsts = np.sort(entries[np.unique(pairs, return_index=True)[1]]).tolist()
        return [(entry + 1, int(self.tasks[entry]), int(self.outcomes[entry])) for entry in firsts]

    @cached_property
    def passes(self) -> Array:
        """A call counts once it has completed."""
        return np.bincount(self.tasks[self.outcomes != POSTED], minlength=self._task_count)

    @cached_property
    def lost(self) -> Array:
        return np.bincount(self.tasks[self.outcomes == LOST], minlength=self._task_count)

    @cached_property
    def last_step(self) -> Array:
        """The position after each task last ran; 0 if it never did."""
        entries = np.flatnonzero(self.outcomes != POSTED)
        return self._last_steps(self.tasks[entries], entries)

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
