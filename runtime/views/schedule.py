"""When each step of a run waited, began and ended in simulated time, and which ones held it up."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from runtime.device.channel import Link
from runtime.device.stream import POSTED
from runtime.graph.types import Array
from runtime.run.run import Run

NO_STEP = -1


class Schedule:
    """Arrays are indexed by history entry."""

    def __init__(self, run: Run, steps: int) -> None:
        self.tasks = run.history.task_column(steps)
        self.starts = np.frombuffer(run.history.starts[:steps])
        self.ends = np.frombuffer(run.history.ends[:steps])
        lanes = np.array(run.sink.lanes, np.intc)[self.tasks]
        counts = np.bincount(lanes, minlength=len(run.sink.stream_tasks))
        # Each stream's entries, in order.
        self.lanes = np.split(np.argsort(lanes, kind="stable"), counts.cumsum())[:-1]

        previous = np.full(steps, NO_STEP, np.intc)
        for entries in self.lanes:
            previous[entries[1:]] = entries[:-1]
        past = run.past_until(steps)
        starter = _by_effect(run.device.starts(past), steps)
        releaser = _by_effect(run.device.releases(past), steps)
        self.is_post = past.outcomes == POSTED
        # For a call's completion: its post, and the post of its first member, which names the call.
        self.posts = np.where((previous != NO_STEP) & self.is_post[previous], previous, NO_STEP)
        matched = run.device.communicators.matched_steps(past)
        ends = ((posts[0], end) for posts, ends in matched for end in ends if end is not None)
        self.calls = _by_effect(ends, steps)
        # The step in another stream that it followed, if any.
        self.causes = np.where(releaser != NO_STEP, releaser, starter)
        reached_after = self._later(previous, starter)
        # When its stream reached it. From then to its start, it waited.
        self.reached = self._end_of(reached_after)
        self.critical = self._chain(self._later(reached_after, releaser))

    def _end_of(self, entries: Array) -> Array:
        return np.where(entries == NO_STEP, 0.0, self.ends[entries])

    def _later(self, first: Array, second: Array) -> Array:
        is_second = (first == NO_STEP) | (self._end_of(second) > self._end_of(first))
        return np.where(is_second, second, first)

    def _chain(self, held_up_by: Array) -> Array:
        """The critical chain: back from the step that ends last, through what delayed each one."""
        on_path = bytearray(len(held_up_by))
        entry = len(on_path) - 1 - int(self.ends[::-1].argmax()) if on_path else NO_STEP
        before = held_up_by.data
        while entry != NO_STEP:
            on_path[entry] = True
            entry = before[entry]
        return np.frombuffer(on_path, np.bool_)


def _by_effect(links: Iterable[Link], steps: int) -> Array:
    causes, effects = np.fromiter(chain.from_iterable(links), np.intc).reshape(-1, 2).T
    found = np.full(steps, NO_STEP, np.intc)
    found[effects] = causes
    return found
