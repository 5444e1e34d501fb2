"""Labels, the jumps to them, and the mark at the end of the graph."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from runtime.device.context import ModelContext
from runtime.device.control import STOPPED
from runtime.device.factory import TASK_FACTORY, Task
from runtime.device.labels import LabelTable
from runtime.device.memory import Block
from runtime.device.stream import Command, do_nothing
from runtime.sink.info import (
    EndGraphTaskInfo,
    JumpTaskInfo,
    LabelGotoTaskInfo,
    LabelSetTaskInfo,
    LabelSwitchTaskInfo,
)

JumpInfo = TypeVar("JumpInfo", bound=JumpTaskInfo)
INDEX_CELL_BYTES = 8


@TASK_FACTORY.register(LabelSetTaskInfo)
class LabelSetTask(Task[LabelSetTaskInfo]):
    def __init__(self, context: ModelContext, info: LabelSetTaskInfo, index: int) -> None:
        super().__init__(context, info, index)
        self.label = context.label(info.label)

    def distribute(self) -> None:
        self.stream.append(Command(launch=do_nothing))


class JumpTask(Task[JumpInfo]):
    """Reads an index from device memory, and continues at that entry of a shared table."""

    def __init__(self, context: ModelContext, info: JumpInfo, index: int) -> None:
        super().__init__(context, info, index)
        self.labels = [context.label(label) for label in info.labels]
        self.table: LabelTable | None = None

    def switch_by_index(self, read_index: Callable[[], int]) -> None:
        self.table = self.context.label_manager.get_label_info(self.labels)
        select, labels = self.table.select, self.context.labels
        control, stream, lane = self.context.control, self.stream, self.stream.lane

        def jump(index: int, time: float) -> int:
            label = labels[select(index)]
            if label.stream is stream:
                control.cursors[lane] = label.task
                return label.task
            control.cursors[lane] = STOPPED
            return control.start(label.stream.lane, label.task, time)

        command = Command(
            effect=lambda time: jump(int(read_index()), time),
            branches=tuple(partial(jump, index) for index in range(len(self.labels))),
        )
        self.stream.append(command)

    def release(self) -> None:
        if self.table is not None:
            self.context.label_manager.release(self.table)
            self.table = None


@TASK_FACTORY.register(LabelSwitchTaskInfo)
class LabelSwitchTask(JumpTask[LabelSwitchTaskInfo]):
    def distribute(self) -> None:
        self.switch_by_index(self.context.memory.scalar_reader(self.info.index))


@TASK_FACTORY.register(LabelGotoTaskInfo)
class LabelGotoTask(JumpTask[LabelGotoTaskInfo]):
    """A switch with a one-entry table, and an index cell of its own that holds 0."""

    index_cell: Block | None = None

    def distribute(self) -> None:
        owner = self.context.sink.task_place(self.index)
        self.index_cell = self.context.memory.malloc(INDEX_CELL_BYTES, owner)
        cell = self.index_cell.data.view("<u8")
        cell[0] = 0
        self.switch_by_index(cell.item)

    def release(self) -> None:
        super().release()
        if self.index_cell is not None:
            self.context.memory.release(self.index_cell)
            self.index_cell = None


@TASK_FACTORY.register(EndGraphTaskInfo)
class EndGraphTask(Task[EndGraphTaskInfo]):
    def distribute(self) -> None:
        self.stream.append(Command(launch=do_nothing))
