"""Picks the stream that moves next, and carries out its task."""

from collections.abc import Mapping, Sequence
from functools import cache
from heapq import heapify, heappop, heappush, heappushpop
from itertools import pairwise

import numpy as np

from runtime.device.control import FINISHED, ControlState
from runtime.device.history import History
from runtime.device.lottery import Lottery
from runtime.device.stream import NEVER, NO_OUTCOME, Command, NoPickError, Stream
from runtime.sink.channels import START
from runtime.sink.sink import Sink

_CROWD = 16


class TaskFailedError(Exception):
    """The task raised `__cause__`. It counts as a step, and its stream stays on it."""

    def __init__(self, task: int) -> None:
        super().__init__(task)
        self.task = task


class Scheduler:
    """Keeps no state of its own: the next step follows from the device, the seed and the step."""

    def __init__(
        self,
        sink: Sink,
        streams: list[Stream],
        control: ControlState,
        woken: Mapping[str, list[int]],
    ) -> None:
        self._control = control
        costs = self._costs = list(map(sink.cost_us, range(len(sink.tasks))))
        commands = [Command()] * len(costs)
        self._following = [FINISHED] * len(costs)
        for stream in streams:
            for task, command in zip(stream.tasks, stream.commands, strict=True):
                commands[task] = command
                if command.cost_us is not None:
                    costs[task] = command.cost_us
            for task, following in pairwise(stream.tasks):
                self._following[task] = following
        self._launches = [command.launch for command in commands]
        self._effects = [command.effect or _no_effect for command in commands]
        self._gates = [command.gate for command in commands]
        self._affected = _affected_lanes(sink, self._gates, woken)

    def release(self) -> None:
        """Let go of the commands, which keep device memory alive. No step can follow."""
        self._launches.clear()
        self._effects.clear()
        # Those of the next tasks still tell which streams are blocked.
        gates, self._gates = self._gates, [None] * len(self._gates)
        for task in self._control.cursors:
            if task >= 0:
                self._gates[task] = gates[task]

    def ready_lanes(self) -> list[int]:
        return [lane for lane, end in enumerate(self._forecast()[1]) if end != NEVER]

    def next_lane(self, seed: int, step: int) -> int | None:
        due = self._forecast()[1]
        if min(due, default=NEVER) == NEVER:
            return None
        return Lottery(seed, due).draw(step) if seed else due.index(min(due))

    def advance(
        self, count: int, log: History, *, seed: int = 0, step: int = 0, lane: int | None = None
    ) -> None:
        """Take up to `count` steps, the first being number `step`, and append them to `log`.

        `lane` forces the stream that moves. Seed 0 completes tasks in order of simulated time.
        """
        entries: list[float] = []
        try:
            if self._control.cursors:
                with np.errstate(all="ignore"):
                    self._take_steps(range(step, step + count), entries, seed, lane)
        finally:
            log.append_entries(entries)

    def _take_steps(
        self, numbers: range, entries: list[float], seed: int, forced: int | None
    ) -> None:
        """The hot loop, in which a call costs as much as a small kernel."""
        cursors, clocks = self._control.cursors, self._control.clocks
        costs, gates, following = self._costs, self._gates, self._following
        launches, effects, affected = self._launches, self._effects, self._affected
        begins, due = self._forecast()
        lottery = Lottery(seed, due) if seed and forced is None else None
        refresh, is_by_time = self._refresh, forced is None and not seed
        # A heap of the other lanes. An entry that no longer matches `due` is stale.
        waiting = [(NEVER, 0), *((end, lane) for lane, end in enumerate(due) if end != NEVER)]
        heapify(waiting)
        end, lane = NEVER, 0
        for number in numbers:
            if is_by_time:
                end, lane = heappushpop(waiting, (end, lane)) if end != NEVER else heappop(waiting)
                while end != due[lane] and end != NEVER:
                    end, lane = heappop(waiting)
            else:
                lane = lottery.draw(number) if lottery else forced or 0
                end = due[lane]
            if end == NEVER:
                return
            task, begin = cursors[lane], begins[lane]
            # The stream moves on first, so that its last task finds it finished.
            cursors[lane] = following[task]
            clocks[lane] = end
            try:
                if (launch := launches[task]) is not None:
                    launch()
                    entries += task, NO_OUTCOME, begin, end
                else:
                    outcome = effects[task](end)
                    end = clocks[lane]
                    entries += task, outcome, begin, end
                    for other in affected[task]:
                        was_due, now_due = due[other], refresh(other, begins, due)
                        if now_due != was_due and now_due != NEVER:
                            heappush(waiting, (now_due, other))
            except Exception as error:
                cursors[lane] = task
                if isinstance(error, NoPickError):
                    clocks[lane] = begin
                entries += task, NO_OUTCOME, begin, end
                raise TaskFailedError(task) from error
            # The commonest case of `refresh`, inline.
            done, task = task, cursors[lane]
            if task >= 0 and gates[task] is None:
                begins[lane] = end
                due[lane] = end = end + costs[task]
            else:
                end = refresh(lane, begins, due)
            if lottery:
                lottery.update((lane, *affected[done]))

    def _forecast(self) -> tuple[list[float], list[float]]:
        """When each lane's next task would begin and end."""
        lanes = len(self._control.cursors)
        begins, due = [NEVER] * lanes, [NEVER] * lanes
        for lane in range(lanes):
            self._refresh(lane, begins, due)
        return begins, due

    def _refresh(self, lane: int, begins: list[float], due: list[float]) -> float:
        task = self._control.cursors[lane]
        if task < 0:
            due[lane] = NEVER
            return NEVER
        begin = self._control.clocks[lane]
        if (gate := self._gates[task]) is not None and (released := gate()) > begin:
            begin = released
        begins[lane] = begin
        due[lane] = end = begin + self._costs[task]
        return end


def _no_effect(_: float) -> int:
    return NO_OUTCOME


def _affected_lanes(
    sink: Sink, gates: Sequence[object], known: Mapping[str, list[int]]
) -> list[Sequence[int]]:
    """For each task, the lanes whose next task it may start, release or block."""
    lanes = sink.lanes
    affected: list[Sequence[int]] = [()] * len(sink.tasks)
    lane_of = {stream: lane for lane, stream in enumerate(sink.stream_tasks)}
    without = cache(lambda woken, own: tuple(lane for lane in woken if lane != own))
    for kind, channels in sink.channel_users.items():
        for key, users in channels.items():
            waiting = {lanes[user] for user in users if gates[user]}
            woken = (lane_of[key],) if kind == START else tuple(waiting)
            for user in users:
                # Leaving out its own lane only saves time. For a crowd it takes quadratic memory.
                others = woken if len(woken) > _CROWD else without(woken, lanes[user])
                affected[user] = known.get(
                    kind, (*affected[user], *others) if affected[user] else others
                )
    return affected
