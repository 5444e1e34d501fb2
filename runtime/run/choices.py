"""The choices that override a run's seed: which stream moves, and where a switch goes."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from runtime.run.state import Choice


class Choices:
    def __init__(self, choices: Iterable[Choice] = ()) -> None:
        self.all = sorted(choices, key=lambda choice: choice.step)
        self._turns = [choice for choice in self.all if choice.branch is None]

    def branches(self) -> dict[int, list[int]]:
        """By stream: the branches that its switches on unknown values take, in order."""
        branches: dict[int, list[int]] = {}
        for choice in self.all:
            if choice.branch is not None:
                branches.setdefault(choice.stream, []).append(choice.branch)
        return branches

    def turn_at(self, position: int, most: int) -> tuple[int | None, int]:
        """The stream that is to move, if one is, and for how many of `most` steps that holds."""
        following = bisect_right(self._turns, position, key=lambda choice: choice.step)
        if following < len(self._turns):
            most = min(most, self._turns[following].step - position)
        if following:
            turn = self._turns[following - 1]
            if (steps_left := turn.step + turn.count - position) > 0:
                return turn.stream, min(most, steps_left)
        return None, most

    def before(self, position: int, used: Counter[int]) -> list[Choice]:
        """The choices that led to `position`. `used` counts the branches taken, by stream."""
        kept, left = [], used.copy()
        for choice in self.all:
            if choice.branch is None and choice.step < position:
                kept.append(replace(choice, count=min(choice.count, position - choice.step)))
            elif choice.branch is not None and left[choice.stream] > 0:
                left[choice.stream] -= 1
                kept.append(choice)
        return kept
