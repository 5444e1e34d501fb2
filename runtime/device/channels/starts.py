"""The start of a stream: nothing waits for it, and it is lost if the stream is still running."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from runtime.device.channel import ChannelKind, Deadlock, Explanation, Link
from runtime.device.context import ModelContext
from runtime.device.control import STOPPED, first_task
from runtime.device.factory import TASK_FACTORY, Task
from runtime.device.past import Past
from runtime.device.snapshots import Part
from runtime.device.stream import NO_OUTCOME, Command
from runtime.graph.types import Array
from runtime.sink.channels import START
from runtime.sink.info import (
    COMPARISONS,
    StartTaskInfo,
    StreamActiveTaskInfo,
    StreamSwitchNTaskInfo,
    StreamSwitchTaskInfo,
)
from runtime.sink.wording import Note, numbered

StartInfo = TypeVar("StartInfo", bound=StartTaskInfo)


class Starts(ChannelKind, name=START):
    lost_kind = "lost_activation"

    def state(self) -> Iterable[Part]:
        cursors = self.control.cursors
        # It makes no difference why a stream is not running.
        yield Part(cursors, key=lambda: [max(cursor, -1) for cursor in cursors])
        yield Part(self.control.clocks, "time")

    def releases(self, past: Past) -> Iterator[Link]:
        for starts, entries in self._starts(past):
            firsts = entries.searchsorted(starts)
            has_moved = firsts < len(entries)
            yield from zip(
                starts[has_moved].tolist(), entries[firsts[has_moved]].tolist(), strict=True
            )

    def conflicts(self, past: Past) -> Iterator[Link]:
        """A start follows its target's last step."""
        for starts, entries in self._starts(past):
            lasts = entries.searchsorted(starts) - 1
            has_run = lasts >= 0
            yield from zip(entries[lasts[has_run]].tolist(), starts[has_run].tolist(), strict=True)

    def why_stuck(self, index: int, deadlock: Deadlock) -> Explanation:
        raise TypeError("no task waits on a start")

    def describe_loss(self, entry: int, past: Past) -> tuple[str, list[Note]]:
        index = int(past.tasks[entry])
        streams, notes = (
            self.sink.started_streams(index),
            [Note(index, "this start is lost", entry + 1)],
        )
        for stream in streams:
            later = (t for at, t, _ in past.entries(self.sink.stream_tasks[stream]) if at > entry)
            if (task := next(later, None)) is not None:
                notes.append(Note(task, f"stream {stream} was still here"))
        text = f"starts {numbered('stream', streams)} while it still runs, so that is lost"
        return text, notes

    def _starts(self, past: Past) -> Iterator[tuple[Array, Array]]:
        """For each stream that another has started: the entries of those starts, and its own."""
        if not self.users:
            return
        lane_of = np.array(self.sink.lanes, np.intc)
        lanes, starts = lane_of[past.tasks], np.flatnonzero(past.outcomes >= 0)
        starts = starts[lane_of[past.outcomes[starts]] != lanes[starts]]
        targets = lane_of[past.outcomes[starts]]
        for lane in np.unique(targets):
            yield starts[targets == lane], np.flatnonzero(lanes == lane)


class StartTask(Task[StartInfo]):
    def __init__(self, context: ModelContext, info: StartInfo, index: int) -> None:
        super().__init__(context, info, index)
        targets = [context.stream(target) for target in info.targets]
        self.starts = tuple(partial(context.control.start, t.lane, first_task(t)) for t in targets)


@TASK_FACTORY.register(StreamActiveTaskInfo)
class StreamActiveTask(StartTask[StreamActiveTaskInfo]):
    def distribute(self) -> None:
        self.stream.append(Command(effect=self.starts[0]))


@TASK_FACTORY.register(StreamSwitchTaskInfo)
class StreamSwitchTask(StartTask[StreamSwitchTaskInfo]):
    def distribute(self) -> None:
        left, right = map(self.context.memory.scalar_reader, self.info.reads)
        holds = COMPARISONS[self.info.cond]
        cursors, lane = self.context.control.cursors, self.stream.lane

        def switch(time: float) -> int:
            # A last task has already finished its stream, and may be restarting it.
            has_more = cursors[lane] >= 0
            outcome = self.starts[0](time)
            if has_more:
                cursors[lane] = STOPPED
            return outcome

        command = Command(
            effect=lambda time: switch(time) if holds(left(), right()) else NO_OUTCOME,
            branches=(lambda _: NO_OUTCOME, switch),
        )
        self.stream.append(command)


@TASK_FACTORY.register(StreamSwitchNTaskInfo)
class StreamSwitchNTask(StartTask[StreamSwitchNTaskInfo]):
    def distribute(self) -> None:
        read_index = self.context.memory.scalar_reader(self.info.index)

        def start_one(time: float) -> int:
            index = int(read_index())
            return self.starts[index if 0 <= index < len(self.starts) else -1](time)

        self.stream.append(Command(effect=start_one, branches=self.starts))
