"""The `Task` base class, and the factory that finds the class for each `TaskInfo`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from runtime.device.context import ModelContext
from runtime.errors import OperandError
from runtime.sink.info import TaskInfo

Info = TypeVar("Info", bound=TaskInfo)
TaskClass = TypeVar("TaskClass", bound="type[Task[Any]]")


class Task(ABC, Generic[Info]):
    """The constructor resolves and checks ids. Nothing runs until the model is executed."""

    def __init__(self, context: ModelContext, info: Info, index: int) -> None:
        self.context = context
        self.info = info
        self.index = index
        self.stream = context.stream(info.stream)

    @abstractmethod
    def distribute(self) -> None:
        """Append this task's one command to its stream."""

    def release(self) -> None:
        """Give back the device memory that `distribute` took, if it took any."""


class TaskFactory:
    def __init__(self) -> None:
        self._classes: dict[type[TaskInfo], type[Task[Any]]] = {}

    def register(self, info_class: type[TaskInfo]) -> Callable[[TaskClass], TaskClass]:
        def add(task_class: TaskClass) -> TaskClass:
            self._classes[info_class] = task_class
            return task_class

        return add

    def create(self, context: ModelContext, info: TaskInfo, index: int) -> Task[Any]:
        if type(info) not in self._classes:
            problem = f"no task class is registered for {type(info).__name__}"
            raise OperandError(problem, "Decorate one with TASK_FACTORY.register.")
        return self._classes[type(info)](context, info, index)


TASK_FACTORY = TaskFactory()
