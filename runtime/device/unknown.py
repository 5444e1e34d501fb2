"""Which bytes have no known value: those of a real chip's file, or from an opaque kernel."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from runtime.device.memory import ARENAS, POISON, DeviceMemory, as_bytes
from runtime.device.stream import NO_OUTCOME, Command, NoPickError, do_nothing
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
    # By stream: the ways that its switches on unknown values are to go, and how many have gone.
    picks: dict[int, list[int]] = field(default_factory=dict)
    picks_used: Counter[int] = field(default_factory=Counter)

    def reset(self) -> None:
        """Begin an execution. A variable that has become unknown stays so."""
        sink = self.sink
        self.picks_used.clear()
        if not sink.has_unknowns or sink.is_valueless:
            return
        unknown = [
            name
            for name, tensor in sink.tensors.items()
            if tensor.unknown or (tensor.value is not None and name in self)
        ]
        self.flags = {region: np.zeros(sink.layout.sizes[region], bool) for region in ARENAS}
        self.slots, self.queues = set(), set()
        for name in unknown:
            self._mark(name, True)

    def __contains__(self, name: str) -> bool:
        if not self.flags:
            return self.sink.is_valueless
        return any(map(self._is_marked, self.sink.layout.backing(name)))

    def needs_pick(self, task: info.TaskInfo) -> bool:
        """Whether the task is a switch on an unknown value, and nobody has said where it goes."""
        is_switch = isinstance(task, info.JumpTaskInfo | info.StartTaskInfo)
        has_pick = self.picks_used[task.stream] < len(self.picks.get(task.stream, ()))
        return is_switch and not has_pick and any(name in self for name in task.reads)

    def guard(self, task: info.TaskInfo, command: Command, memory: DeviceMemory) -> Command:
        """`command`, made to pass unknown values on rather than compute with junk."""
        if task.is_unsupported:
            return command.with_effect(_refuse)
        if not self.sink.has_unknowns or not task.reads + task.writes:
            return command
        if command.branches:
            return command.with_effect(partial(self._switch, task, command))
        if self.sink.is_valueless:
            return Command(launch=do_nothing)
        return command.with_effect(partial(self._pass_on, task, command, memory))

    def copy(self) -> "UnknownValues":
        flags = {region: flags.copy() for region, flags in self.flags.items()}
        used = self.picks_used.copy()
        return UnknownValues(self.sink, flags, self.slots.copy(), self.queues.copy(), {}, used)

    def restore(self, saved: "UnknownValues") -> None:
        copy = saved.copy()
        self.flags, self.slots, self.queues = copy.flags, copy.slots, copy.queues
        self.picks_used = copy.picks_used

    def _switch(self, task: info.TaskInfo, command: Command, time: float) -> int:
        if not any(name in self for name in task.reads):
            return command.apply(time)
        if self.needs_pick(task):
            raise NoPickError
        pick = self.picks[task.stream][self.picks_used[task.stream]]
        self.picks_used[task.stream] += 1
        return command.branches[min(pick, len(command.branches) - 1)](time)

    def _pass_on(
        self, task: info.TaskInfo, command: Command, memory: DeviceMemory, time: float
    ) -> int:
        is_unknown = task.is_opaque or any(name in self for name in task.reads + task.accumulates)
        outcome = NO_OUTCOME
        if isinstance(task, info.QueueTaskInfo):
            if is_unknown:
                self.queues.add(task.queue)
            is_unknown = isinstance(task, info.QueueGetTaskInfo) and task.queue in self.queues
            outcome = command.apply(time)
        elif not is_unknown:
            outcome = command.apply(time)
        for name in task.writes + task.scratch:
            self._mark(name, is_unknown)
            if is_unknown and name in self.sink.layout.placements:
                as_bytes(memory.view(name)).fill(POISON)
        return outcome

    def _is_marked(self, name: str) -> bool:
        placement = self.sink.layout.placements.get(name)
        if placement is None or placement.region not in self.flags:
            return self.sink.layout.root[name] in self.slots
        return bool(self.flags[placement.region][placement.offset : placement.end].any())

    def _mark(self, name: str, is_unknown: bool) -> None:
        placement = self.sink.layout.placements.get(name)
        if placement is not None and placement.region in self.flags:
            self.flags[placement.region][placement.offset : placement.end] = is_unknown
        elif is_unknown:
            self.slots.add(name)
        else:
            self.slots.discard(name)


def _refuse(_: float) -> int:
    raise OperandError(
        "its operator is not supported", "The sink can still be inspected and checked."
    )
