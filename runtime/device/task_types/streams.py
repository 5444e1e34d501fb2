"""Tasks that start streams, and the mark at the end of the graph."""

from functools import partial
from typing import TypeVar

from runtime.device.context import ModelContext
from runtime.device.control import STOPPED, first_task
from runtime.device.factory import TASK_FACTORY, Task
from runtime.device.stream import NO_OUTCOME, Command, do_nothing
from runtime.sink.info import (
    COMPARISONS,
    EndGraphTaskInfo,
    StartTaskInfo,
    StreamActiveTaskInfo,
    StreamSwitchNTaskInfo,
    StreamSwitchTaskInfo,
)

StartInfo = TypeVar("StartInfo", bound=StartTaskInfo)


class StartTask(Task[StartInfo]):
    def __init__(self, context: ModelContext, info: StartInfo, index: int) -> None:
        super().__init__(context, info, index)
        targets = [context.stream(target) for target in info.targets]
        self.lanes = tuple(target.lane for target in targets)
        self.starts = tuple(partial(context.control.start, t.lane, first_task(t)) for t in targets)


@TASK_FACTORY.register(StreamActiveTaskInfo)
class StreamActiveTask(StartTask[StreamActiveTaskInfo]):
    def distribute(self) -> None:
        self.stream.append(Command(effect=self.starts[0], starts=self.lanes))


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
            starts=self.lanes,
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

        self.stream.append(Command(effect=start_one, starts=self.lanes, branches=self.starts))


@TASK_FACTORY.register(EndGraphTaskInfo)
class EndGraphTask(Task[EndGraphTaskInfo]):
    def distribute(self) -> None:
        self.stream.append(Command(launch=do_nothing))
