"""Which step let each step happen, where that was not simply the one before it in its stream."""

from runtime.device.history import History
from runtime.device.stream import LOST
from runtime.tasks import info
from runtime.tasks.sink import Sink


def releasers(sink: Sink, history: History, steps: int) -> dict[int, int]:
    """By history entry: the record that a wait took, or the task that started a stream."""
    found: dict[int, int] = {}
    records: dict[int, int] = {}
    starts: dict[int, int] = {}
    for entry in range(steps):
        task, outcome = sink.tasks[history.tasks[entry]], history.outcomes[entry]
        if task.stream in starts:
            found[entry] = starts.pop(task.stream)
        if isinstance(task, info.EventWaitTaskInfo):
            found[entry] = records[task.event]
        elif isinstance(task, info.EventRecordTaskInfo) and outcome != LOST:
            records[task.event] = entry
        elif outcome >= 0 and sink.tasks[outcome].stream != task.stream:
            starts[sink.tasks[outcome].stream] = entry
    return found
