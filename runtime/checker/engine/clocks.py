"""Vector clocks that share what they have in common, so that many streams cost little."""

from collections.abc import Iterable, Mapping

import numpy as np

from runtime.graph.types import Array

_MOST_CHANGES = 24


class Clock(dict[int, int]):
    """By lane, the last step that is surely done. It holds the entries above a shared array."""

    __slots__ = ("base",)
    base: Array
    at = dict.__getitem__

    @classmethod
    def above(cls, base: Array, entries: Mapping[int, int]) -> "Clock":
        clock = cls(entries)
        clock.base = base
        return clock

    def __missing__(self, lane: int) -> int:
        return int(self.base.item(lane))

    def dense(self) -> Array:
        entries = self.base.copy()
        entries[list(self)] = list(self.values())
        return entries


class Clocks:
    """Makes the clocks of one trace. None is changed once it is made."""

    def __init__(self, lanes: int) -> None:
        self.zero = Clock.above(np.zeros(lanes, np.int32), {})
        # By the ids of two arrays, which the clocks keep alive: their maximum.
        self._maxima: dict[tuple[int, int], Array] = {}

    def join(self, first: Clock, others: Iterable[Clock], steps: dict[int, int]) -> Clock:
        """The maximum of the clocks and of `steps`, which are by lane."""
        joined = Clock.above(first.base, first)
        for clock in others:
            if clock.base is not joined.base and clock.base is not first.base:
                joined.base = self._maximum(joined.base, clock.base)
            _raise_to(joined, clock)
        _raise_to(joined, steps)
        if (base := joined.base) is not self.zero.base:
            above = {lane: step for lane, step in joined.items() if step > base.item(lane)}
            joined = Clock.above(base, above)
        return Clock.above(joined.dense(), {}) if len(joined) > _MOST_CHANGES else joined

    def _maximum(self, one: Array, other: Array) -> Array:
        if (key := (id(one), id(other))) not in self._maxima:
            is_ahead, is_behind = (one > other).any(), (one < other).any()
            both = is_ahead and is_behind
            self._maxima[key] = np.maximum(one, other) if both else other if is_behind else one
        return self._maxima[key]


def _raise_to(entries: dict[int, int], steps: Mapping[int, int]) -> None:
    for lane, step in steps.items():
        if step > entries.get(lane, 0):
            entries[lane] = step
