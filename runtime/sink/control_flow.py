"""The control-flow graph of a sink's tasks."""

from itertools import pairwise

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
        if task.labels:
            return [self._sink.label_tasks[label] for label in task.labels]
        started = [first for t in task.targets for first in self._sink.stream_tasks[t][:1]]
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
