"""The backward slice of all switch conditions, and the fingerprint of a device's state."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from runtime.checker.engine.accesses import AccessTable
from runtime.device.model import RuntimeModel
from runtime.device.snapshots import Role, digest
from runtime.sink.channels import Channel


class ControlSlice:
    """The tasks, tensors and channels whose values decide which tasks run, or reach `also`."""

    def __init__(self, table: AccessTable, also: Iterable[int] = ()) -> None:
        sink = table.sink
        pending = [index for index, task in enumerate(sink.tasks) if task.branches]
        pending += also
        writers: defaultdict[int, list[int]] = defaultdict(list)
        for index, accesses in enumerate(table.of if pending else ()):
            for operand in accesses.changes:
                for segment in operand.segments:
                    writers[segment].append(index)
        self.tasks = set(pending)
        self.tensors: dict[str, None] = {}
        self.channels: set[Channel] = set()
        while pending:
            index = pending.pop()
            sources: list[int] = []
            for operand in table.of[index].reads + table.of[index].accumulates:
                self.tensors[operand.name] = None
                sources += (writer for s in operand.segments for writer in writers.pop(s, ()))
            for channel in set(sink.tasks[index].waits_on) - self.channels:
                self.channels.add(channel)
                sources += (s for s in sink.signallers.get(channel, ()) if sink.tasks[s].reads)
            pending += set(sources) - self.tasks
            self.tasks.update(sources)

    def fingerprint(self, model: RuntimeModel, *, time: bool = False) -> bytes:
        """Equal for two states whose futures run the same tasks."""
        roles: list[Role] = ["control", "time"] if time else ["control"]
        device = model.state
        held = () if "values" in device.sink.omits else self.tensors
        values: dict[str, Any] = {
            name: (device.value(name), device.unknown_bytes(name))
            for name in held
            if device.placement(name)
        }
        pooled = [device.is_unknown(name) for name in held if name not in values]
        draws = {task: count for task, count in device.draws.items() if task in self.tasks}
        return digest([*model.state_keys(roles, self.channels), values, pooled, draws])
