"""An event is one bit: a record sets it, and a wait consumes it."""

from functools import partial
from typing import TypeVar

from runtime.device.context import ModelContext
from runtime.device.factory import TASK_FACTORY, Task
from runtime.device.stream import LOST, NEVER, NO_OUTCOME, Command
from runtime.sink.info import EventRecordTaskInfo, EventTaskInfo, EventWaitTaskInfo

EventInfo = TypeVar("EventInfo", bound=EventTaskInfo)


class EventTask(Task[EventInfo]):
    def __init__(self, context: ModelContext, info: EventInfo, index: int) -> None:
        super().__init__(context, info, index)
        self.event = context.event(info.event)


@TASK_FACTORY.register(EventRecordTaskInfo)
class EventRecordTask(EventTask[EventRecordTaskInfo]):
    def distribute(self) -> None:
        set_at, event = self.context.control.set_at, self.event

        def record(time: float) -> int:
            if set_at[event] != NEVER:
                return LOST
            set_at[event] = time
            return NO_OUTCOME

        self.stream.append(Command(effect=record, resource=event))


@TASK_FACTORY.register(EventWaitTaskInfo)
class EventWaitTask(EventTask[EventWaitTaskInfo]):
    def distribute(self) -> None:
        set_at, event = self.context.control.set_at, self.event

        def reset(_: float) -> int:
            # The wait consumes the event, so a second waiter needs a record of its own.
            set_at[event] = NEVER
            return NO_OUTCOME

        gate = partial(set_at.__getitem__, event)
        self.stream.append(Command(effect=reset, gate=gate, resource=event))
