"""Tasks that only mark a place in a recorded program."""

from runtime.device.factory import TASK_FACTORY, Task
from runtime.device.stream import Command, do_nothing
from runtime.sink.capture import FreeTaskInfo, GraphLaunchTaskInfo, SetStreamTaskInfo
from runtime.sink.info import TaskInfo


@TASK_FACTORY.register(SetStreamTaskInfo)
@TASK_FACTORY.register(GraphLaunchTaskInfo)
@TASK_FACTORY.register(FreeTaskInfo)
class MarkerTask(Task[TaskInfo]):
    def distribute(self) -> None:
        self.stream.append(Command(launch=do_nothing))
