"""Where control can go from a task, whatever the values."""

from itertools import pairwise

from runtime.sink import info
from runtime.sink.sink import Sink


class ControlFlow:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._following = dict(
            pair for tasks in sink.stream_tasks.values() for pair in pairwise(tasks)
        )

    def successors(self, index: int) -> list[int]:
        """The next task on its stream, and those that it jumps to or starts."""
        task = self._sink.tasks[index]
        if isinstance(task, info.JumpTaskInfo):
            return [self._sink.label_tasks[label] for label in task.labels]
        targets = task.targets if isinstance(task, info.StartTaskInfo) else ()
        started = [first for t in targets for first in self._sink.stream_tasks[t][:1]]
        return [*started, *([self._following[index]] if index in self._following else [])]

    def reachable(self, index: int) -> set[int]:
        """The tasks that can run after it."""
        found: set[int] = set()
        pending = [index]
        while pending:
            new = [task for task in self.successors(pending.pop()) if task not in found]
            found.update(new)
            pending += new
        return found


def start_targets(sink: Sink, task: info.TaskInfo) -> list[int]:
    """The other streams that a jump may lead to, or the streams that a start may start."""
    if isinstance(task, info.JumpTaskInfo):
        return sorted(
            {sink.tasks[sink.label_tasks[label]].stream for label in task.labels} - {task.stream}
        )
    return list(task.targets) if isinstance(task, info.StartTaskInfo) else []
