"""Which bytes have no known value: those of a real chip's file, or from an opaque kernel."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from runtime.device.context import ModelContext
from runtime.device.memory import ARENAS, POISON, DeviceMemory, as_bytes
from runtime.device.stream import NO_OUTCOME, Command, NoPickError, do_nothing
from runtime.errors import OperandError
from runtime.graph.types import Array
from runtime.sink import info
from runtime.sink.layout import Region
from runtime.sink.sink import Sink


@dataclass(slots=True)
class UnknownValues:
    """One flag for each byte, slot and queued tensor, if the sink has any unknown value."""

    sink: Sink
    flags: dict[Region, Array] = field(default_factory=dict)
    slots: set[str] = field(default_factory=set)
    # The unknown tensors in queues: the queue, the entry's number, and the place in that entry.
    queued: set[tuple[str, int, int]] = field(default_factory=set)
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
        self.slots, self.queued = set(), set()
        for name in unknown:
            self._mark(name, True)

    def __contains__(self, name: str) -> bool:
        if not self.flags:
            return self.sink.is_valueless
        return any(self.flags_of(stored).any() for stored in self.sink.layout.backing(name))

    def needs_pick(self, task: info.TaskInfo) -> bool:
        """Whether the task is a switch on an unknown value, and nobody has said where it goes."""
        is_switch = isinstance(task, info.JumpTaskInfo | info.StartTaskInfo)
        has_pick = self.picks_used[task.stream] < len(self.picks.get(task.stream, ()))
        return is_switch and not has_pick and any(name in self for name in task.reads)

    def guard(self, task: info.TaskInfo, command: Command, context: ModelContext) -> Command:
        """`command`, made to pass unknown values on rather than compute with junk."""
        if task.is_unsupported:
            return command.with_effect(_refuse)
        if not self.sink.has_unknowns or not task.reads + task.writes:
            return command
        if command.branches:
            return command.with_effect(partial(self._switch, task, command))
        if self.sink.is_valueless:
            return Command(launch=do_nothing)
        if isinstance(task, info.QueuePutTaskInfo | info.QueueGetTaskInfo):
            return command.with_effect(partial(self._pass_through_queue, task, command, context))
        if task.copy_source is not None and not self._has_pooled_operand(task):
            return command.with_effect(partial(self._copy, task, command, context.memory))
        return command.with_effect(partial(self._compute, task, command, context.memory))

    def flags_of(self, name: str) -> Array:
        """Whether each byte of a tensor is unknown. A pooled tensor or a weight has one flag."""
        placement = self.sink.layout.placements.get(name)
        if placement is None or placement.region not in self.flags:
            return np.array([self.sink.layout.root[name] in self.slots])
        return self.flags[placement.region][placement.offset : placement.end]

    def copy(self) -> "UnknownValues":
        flags = {region: flags.copy() for region, flags in self.flags.items()}
        used = self.picks_used.copy()
        return UnknownValues(self.sink, flags, self.slots.copy(), self.queued.copy(), {}, used)

    def restore(self, saved: "UnknownValues") -> None:
        copy = saved.copy()
        self.flags, self.slots, self.queued = copy.flags, copy.slots, copy.queued
        self.picks_used = copy.picks_used

    def _switch(self, task: info.TaskInfo, command: Command, time: float) -> int:
        if not any(name in self for name in task.reads):
            return command.apply(time)
        if self.needs_pick(task):
            raise NoPickError
        pick = self.picks[task.stream][self.picks_used[task.stream]]
        self.picks_used[task.stream] += 1
        return command.branches[min(pick, len(command.branches) - 1)](time)

    def _has_pooled_operand(self, task: info.TaskInfo) -> bool:
        return any(name not in self.sink.layout.placements for name in task.reads + task.writes)

    def _compute(
        self, task: info.TaskInfo, command: Command, memory: DeviceMemory, time: float
    ) -> int:
        sources = self.sink.kernels.data_reads(task) + task.accumulates
        is_unknown = task.is_opaque or any(name in self for name in sources)
        outcome = NO_OUTCOME if is_unknown else command.apply(time)
        for name in task.writes + task.scratch:
            self._mark_result(name, is_unknown, memory)
        return outcome

    def _copy(
        self, task: info.TaskInfo, command: Command, memory: DeviceMemory, time: float
    ) -> int:
        """Each byte takes its flag along, and the rest of a larger target keeps its own."""
        (source,), (target,) = task.reads, task.writes
        outcome, size = command.apply(time), self.sink.layout.placements[source].size
        flags = self.flags_of(target)[:size]
        flags[...] = self.flags_of(source)
        as_bytes(memory.view(target))[:size][flags] = POISON
        return outcome

    def _pass_through_queue(
        self, task: info.QueueTaskInfo, command: Command, context: ModelContext, time: float
    ) -> int:
        outcome, queue = command.apply(time), context.queue(task.queue)
        rear, front = queue.found
        for place, name in enumerate(task.reads):
            if name in self:
                self.queued.add((task.queue, rear, place))
        for place, name in enumerate(task.writes):
            self._mark_result(name, (task.queue, front, place) in self.queued, context.memory)
        self.queued -= {key for key in self.queued if key[0] == task.queue and key[1] < queue.pops}
        return outcome

    def _mark_result(self, name: str, is_unknown: bool, memory: DeviceMemory) -> None:
        self._mark(name, is_unknown)
        if is_unknown and name in self.sink.layout.placements:
            as_bytes(memory.view(name)).fill(POISON)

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
