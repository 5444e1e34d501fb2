"""Tasks on a queue."""

from typing import TypeVar

from runtime.device.context import ModelContext
from runtime.device.factory import TASK_FACTORY, Task
from runtime.sink.info import (
    QueueClearTaskInfo,
    QueueGetTaskInfo,
    QueuePutTaskInfo,
    QueueSizeTaskInfo,
    QueueTaskInfo,
)

QueueInfo = TypeVar("QueueInfo", bound=QueueTaskInfo)


class QueueTask(Task[QueueInfo]):
    def __init__(self, context: ModelContext, info: QueueInfo, index: int) -> None:
        super().__init__(context, info, index)
        self.queue = context.queue(info.queue)
        self.entry = [context.memory.view(name) for name in info.reads + info.writes]


@TASK_FACTORY.register(QueuePutTaskInfo)
class QueuePutTask(QueueTask[QueuePutTaskInfo]):
    def distribute(self) -> None:
        self.queue.put(self.entry, self.stream)


@TASK_FACTORY.register(QueueGetTaskInfo)
class QueueGetTask(QueueTask[QueueGetTaskInfo]):
    def distribute(self) -> None:
        self.queue.get(self.entry, self.info.pop, self.stream)


@TASK_FACTORY.register(QueueSizeTaskInfo)
class QueueSizeTask(QueueTask[QueueSizeTaskInfo]):
    def distribute(self) -> None:
        self.queue.enqueue_size(self.stream, *self.entry)


@TASK_FACTORY.register(QueueClearTaskInfo)
class QueueClearTask(QueueTask[QueueClearTaskInfo]):
    def distribute(self) -> None:
        self.queue.enqueue_clear(self.stream)
