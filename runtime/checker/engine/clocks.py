"""Vector clocks that share what they have in common, so that many streams cost little."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from runtime.graph.types import Array

_MOST_CHANGES = 24


class Clock(NamedTuple):
    """By lane, the last step that is surely done: a shared array, and the entries above it."""

    base: Array
    changes: dict[int, int]

    def at(self, lane: int) -> int:
        return self.changes.get(lane) or self.base.item(lane)

    def dense(self) -> Array:
        entries = self.base.copy()
        entries[list(self.changes)] = list(self.changes.values())
        return entries


class Clocks:
    """Makes the clocks of one trace. None is changed once it is made."""

    def __init__(self, lanes: int) -> None:
        self.zero = Clock(np.zeros(lanes, np.int32), {})
        # By the ids of two arrays, which the clocks keep alive: their maximum.
        self._maxima: dict[tuple[int, int], Array] = {}

    def join(self, first: Clock, others: Iterable[Clock], steps: dict[int, int]) -> Clock:
        """The maximum of the clocks and of `steps`, which are by lane."""
        base, changes = first.base, first.changes.copy()
        for clock in *others, Clock(base, steps):
            if clock.base is not base and clock.base is not first.base:
                base = self._maximum(base, clock.base)
            for lane, step in clock.changes.items():
                if step > changes.get(lane, 0):
                    changes[lane] = step
        if base is not self.zero.base:
            changes = {lane: step for lane, step in changes.items() if step > base.item(lane)}
        joined = Clock(base, changes)
        return Clock(joined.dense(), {}) if len(changes) > _MOST_CHANGES else joined

    def _maximum(self, one: Array, other: Array) -> Array:
        if (key := (id(one), id(other))) not in self._maxima:
            is_ahead, is_behind = (one > other).any(), (one < other).any()
            both = is_ahead and is_behind
            self._maxima[key] = np.maximum(one, other) if both else other if is_behind else one
        return self._maxima[key]
