"""Moves a run to the nearest position at which a breakpoint holds, in either direction.

The history says where the tasks concerned ran, so the device goes at full speed and is stopped
only where a value has to be tested.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from runtime.device.past import pass_numbers
from runtime.graph.types import Array
from runtime.run.breakpoints import Trigger
from runtime.run.execution import Progress
from runtime.run.replay import Replay
from runtime.run.state import Breakpoint

# A search looks at windows that double, so that a near stop is cheap and a far one is not slow.
_FIRST_WINDOW = 16
_LONGEST_WINDOW = 1 << 16
_MOST_SLICES = 8
_TESTS_PER_REPORT = 64


class Stops:
    def __init__(self, run: Replay, points: Sequence[Breakpoint]) -> None:
        triggers = [Trigger(run.sink, point) for point in points]
        self.points = list(points)
        self._run = run
        self._triggers = {n: trigger for n, trigger in enumerate(triggers) if trigger.point.enabled}

    def hits(self) -> list[int]:
        """The indices of the breakpoints that hold at the run's position."""
        run = self._run
        if not self._triggers or run.failure:
            return []
        following = run.next_task

        def holds(trigger: Trigger) -> bool:
            task = run.last_task if trigger.is_watch else following
            if task is None or not trigger.concerns[task]:
                return False
            if trigger.counts_steps:
                done = np.count_nonzero(run.history.task_column(run.position) == task)
                if not trigger.is_due(np.array(task), np.array(done)):
                    return False
            return trigger.holds(run.device, task)

        return [index for index, trigger in self._triggers.items() if holds(trigger)]

    def forwards(self, limit: int, progress: Progress | None) -> None:
        """Go to the first stop after the position, or else as far as `limit`."""
        run, search = self._run, _Search(self._run, list(self._triggers.values()), progress)
        if not self._triggers:
            run.resume(max_steps=limit - run.position, progress=progress)
            return
        lowest, length = run.position + 1, _FIRST_WINDOW
        begin, known = run.position, min(limit, run.furthest)
        while begin < known:
            end = min(known, begin + length)
            if (stop := next(search.stops(begin, end, lowest, limit), None)) is not None:
                run.seek(stop, progress=progress)
                return
            begin, length = end, min(2 * length, _LONGEST_WINDOW)
        run.seek(begin, progress=progress)
        # Beyond the history, the run goes a little ahead and comes back if it passed a stop.
        slices, count = run.slices(limit), 1
        while True:
            deque(islice(slices, count), maxlen=0)
            end = run.position
            stop = next(search.stops(begin, end, lowest, limit), None)
            run.seek(end if stop is None else stop)
            if stop is not None or end == begin:
                return
            if progress and end < limit:
                progress(end)
            begin, count = end, min(2 * count, _MOST_SLICES if search.tests_values else 1)

    def backwards(self, limit: int, progress: Progress | None) -> None:
        """Go to the last stop before the position, or else back to `limit`."""
        run, search = self._run, _Search(self._run, list(self._triggers.values()), progress)
        start = end = run.position
        length, stop = _FIRST_WINDOW, None
        while stop is None and end > limit:
            # A watchpoint at `begin` belongs to the entry before it, and so to the next window.
            begin = max(limit, end - length)
            stop = max(search.stops(begin, end, limit, start - 1), default=None)
            end, length = begin, min(2 * length, _LONGEST_WINDOW)
        run.seek(limit if stop is None else stop, progress=progress)


class _Search:
    def __init__(self, run: Replay, triggers: list[Trigger], progress: Progress | None) -> None:
        self._run = run
        self._triggers = triggers
        self._progress = progress
        self.tests_values = any(trigger.tests_values for trigger in triggers)
        # The steps of each task in the first `_counted` entries.
        self._counted = 0
        self._steps = np.zeros(len(run.sink.tasks), np.int64)

    def stops(self, begin: int, end: int, lowest: int, highest: int) -> Iterator[int]:
        """In order, the stops from `lowest` to `highest` that entries `begin` to `end` cause."""
        run = self._run
        for tested, (position, trigger) in enumerate(self._candidates(begin, end)):
            if not lowest <= position <= highest:
                continue
            if trigger.tests_values:
                if self._progress and tested % _TESTS_PER_REPORT == _TESTS_PER_REPORT - 1:
                    self._progress(run.position)
                run.seek(position, progress=self._progress)
                if run.failure or not trigger.holds(run.device, run.history.tasks[position - 1]):
                    continue
            yield position

    def _candidates(self, begin: int, end: int) -> list[tuple[int, Trigger]]:
        tasks = self._tasks(begin, end)
        found: list[tuple[int, Trigger]] = []
        for trigger in self._triggers:
            entries = np.flatnonzero(trigger.concerns[tasks])
            if trigger.counts_steps and entries.size:
                own = tasks[entries]
                steps = self._steps_before(begin)[own] + pass_numbers(own) - (not trigger.is_watch)
                entries = entries[trigger.is_due(own, steps)]
            found += ((entry + begin + trigger.is_watch, trigger) for entry in entries.tolist())
        return sorted(found, key=lambda candidate: candidate[0])

    def _steps_before(self, entry: int) -> Array:
        between = self._tasks(*sorted((entry, self._counted)))
        sign = 1 if entry > self._counted else -1
        self._steps += sign * np.bincount(between, minlength=len(self._steps))
        self._counted = entry
        return self._steps

    def _tasks(self, begin: int, end: int) -> Array:
        return np.frombuffer(self._run.history.tasks[begin:end], np.intc)
