"""Tasks that start streams, and the mark at the end of the graph."""

import operator
from functools import partial
from typing import TypeVar

from runtime.device.context import ModelContext
from runtime.device.control import STOPPED, first_task
from runtime.device.factory import TASK_FACTORY, Task
from runtime.device.stream import NO_OUTCOME, Command, do_nothing
from runtime.tasks.info import (
    EndGraphTaskInfo,
    StartTaskInfo,
    StreamActiveTaskInfo,
    StreamSwitchTaskInfo,
)

StartInfo = TypeVar("StartInfo", bound=StartTaskInfo)

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}


class StartTask(Task[StartInfo]):
    def __init__(self, context: ModelContext, info: StartInfo, index: int) -> None:
        super().__init__(context, info, index)
        self.target = context.stream(info.target)
        self.start = partial(context.control.start, self.target.lane, first_task(self.target))


@TASK_FACTORY.register(StreamActiveTaskInfo)
class StreamActiveTask(StartTask[StreamActiveTaskInfo]):
    def distribute(self) -> None:
        self.stream.append(Command(effect=self.start, starts=(self.target.lane,)))


@TASK_FACTORY.register(StreamSwitchTaskInfo)
class StreamSwitchTask(StartTask[StreamSwitchTaskInfo]):
    def distribute(self) -> None:
        left, right = map(self.context.memory.scalar_reader, self.info.reads)
        holds = _COMPARISONS[self.info.cond]
        cursors, lane = self.context.control.cursors, self.stream.lane

        def switch(time: float) -> int:
            if not holds(left(), right()):
                return NO_OUTCOME
            # A last task has already finished its stream, and may be restarting it.
            has_more = cursors[lane] >= 0
            outcome = self.start(time)
            if has_more:
                cursors[lane] = STOPPED
            return outcome

        self.stream.append(Command(effect=switch, starts=(self.target.lane,)))


@TASK_FACTORY.register(EndGraphTaskInfo)
class EndGraphTask(Task[EndGraphTaskInfo]):
    def distribute(self) -> None:
        self.stream.append(Command(launch=do_nothing))
