"""Which bytes have no known value, because they stem from an opaque kernel."""

from dataclasses import dataclass, field

import numpy as np

from runtime.device.memory import POISON, DeviceMemory, as_bytes
from runtime.device.stream import NO_OUTCOME, Command
from runtime.errors import OperandError
from runtime.graph.types import Array
from runtime.tasks import info
from runtime.tasks.layout import Region
from runtime.tasks.sink import Sink


@dataclass(slots=True)
class UnknownValues:
    """One flag for each byte, slot and queue. A sink with no opaque kernel keeps no flags."""

    sink: Sink
    flags: dict[Region, Array] = field(default_factory=dict)
    slots: set[str] = field(default_factory=set)
    # From its first unknown entry on, all that a queue gives counts as unknown.
    queues: set[str] = field(default_factory=set)

    def reset(self) -> None:
        if any(isinstance(task, info.KernelTaskInfo) and task.opaque for task in self.sink.tasks):
            regions = (Region.DYNAMIC, Region.STATIC)
            self.flags = {r: np.zeros(self.sink.layout.sizes[r], bool) for r in regions}

    def forget_temporaries(self) -> None:
        if not self.flags:
            return
        tensors = self.sink.tensors.items()
        lasting = [name for name, tensor in tensors if tensor.value is not None and name in self]
        self.reset()
        self.slots, self.queues = set(), set()
        for name in lasting:
            self._mark(name, True)

    def __contains__(self, name: str) -> bool:
        return bool(self.flags) and any(map(self._is_marked, self.sink.layout.backing(name)))

    def guard(self, task: info.TaskInfo, command: Command, memory: DeviceMemory) -> Command:
        """`command`, made to pass unknown values on rather than compute with junk."""
        if not self.flags or not task.reads + task.writes:
            return command
        is_opaque = isinstance(task, info.KernelTaskInfo) and task.opaque

        if isinstance(task, info.KernelTaskInfo) and task.unsupported:
            return command.with_effect(_refuse)

        def effect(time: float) -> int:
            unknown = [name for name in task.reads + task.accumulates if name in self]
            is_unknown = is_opaque or bool(unknown)
            outcome = NO_OUTCOME
            if isinstance(task, info.QueueTaskInfo):
                if is_unknown:
                    self.queues.add(task.queue)
                is_unknown = isinstance(task, info.QueueGetTaskInfo) and task.queue in self.queues
                outcome = command.apply(time)
            elif not is_unknown:
                outcome = command.apply(time)
            elif isinstance(task, info.JumpTaskInfo | info.StartTaskInfo):
                problem = f"it switches on {unknown[0]!r}, whose value an opaque kernel decides"
                raise OperandError(problem, "Switch on a tensor with a known value.")
            for name in task.writes + task.scratch:
                self._mark(name, is_unknown)
                if is_unknown and name in self.sink.layout.placements:
                    as_bytes(memory.view(name)).fill(POISON)
            return outcome

        return command.with_effect(effect)

    def copy(self) -> "UnknownValues":
        flags = {region: flags.copy() for region, flags in self.flags.items()}
        return UnknownValues(self.sink, flags, self.slots.copy(), self.queues.copy())

    def restore(self, saved: "UnknownValues") -> None:
        copy = saved.copy()
        self.flags, self.slots, self.queues = copy.flags, copy.slots, copy.queues

    def _is_marked(self, name: str) -> bool:
        placement = self.sink.layout.placements.get(name)
        if placement is None or placement.region not in self.flags:
            return name in self.slots
        return bool(self.flags[placement.region][placement.offset : placement.end].any())

    def _mark(self, name: str, is_unknown: bool) -> None:
        placement = self.sink.layout.placements.get(name)
        if placement is not None:
            self.flags[placement.region][placement.offset : placement.end] = is_unknown
        elif is_unknown:
            self.slots.add(name)
        else:
            self.slots.discard(name)


def _refuse(_: float) -> int:
    raise OperandError(
        "its operator is not supported", "The sink can still be inspected and checked."
    )
