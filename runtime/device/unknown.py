"""Taint tracking of unknown values: those of a real chip's file, or from an opaque kernel."""

from collections import Counter
from collections.abc import Iterable
from functools import partial

import numpy as np

from runtime.device.memory import POISON, DeviceMemory, as_bytes
from runtime.device.snapshots import Part
from runtime.device.stream import NO_OUTCOME, Command, NoPickError
from runtime.errors import OperandError
from runtime.graph.types import Array
from runtime.sink.info import TaskInfo
from runtime.sink.sink import Sink


class UnknownValues:
    """One flag for each byte and pooled tensor, if some values are known and others are not."""

    def __init__(self, sink: Sink, memory: DeviceMemory) -> None:
        self._sink, self._memory = sink, memory
        self.is_tracked = sink.has_unknowns and memory.holds_values
        arenas = memory.arenas if self.is_tracked else {}
        self._flags = {region: np.zeros(arena.size, bool) for region, arena in arenas.items()}
        # The unknown tensors that are in no arena.
        self._others: set[str] = set()
        # By stream: the branches that its switches on unknown values take, and how many are used.
        self.picks: dict[int, list[int]] = {}
        self.picks_used = Counter[int]()

    def state(self) -> Iterable[Part]:
        yield Part(self.picks_used)
        yield from (Part(flags, "data") for flags in (*self._flags.values(), self._others))

    def reset(self) -> None:
        """Begin an execution. A variable that has become unknown stays so."""
        self.picks_used.clear()
        tensors = self._sink.tensors.items() if self.is_tracked else ()
        unknown = [n for n, t in tensors if t.unknown or (t.value is not None and n in self)]
        for flags in self._flags.values():
            flags.fill(False)
        self._others.clear()
        for name in unknown:
            self._set(name, True)

    def __contains__(self, name: str) -> bool:
        if not self.is_tracked:
            return not self._memory.holds_values
        return any(self.flags_of(stored).any() for stored in self._sink.layout.backing(name))

    def flags_of(self, name: str) -> Array:
        """Whether each byte of a tensor is unknown. A pooled tensor or a weight has one flag."""
        placement = self._sink.layout.placements.get(name)
        if placement is None or placement.region not in self._flags:
            return np.array([self._sink.layout.root[name] in self._others])
        return self._flags[placement.region][placement.offset : placement.end]

    def mark(self, name: str, is_unknown: bool) -> None:
        """Say whether a tensor that was just written is unknown. If so, its bytes are poisoned."""
        self._set(name, is_unknown)
        if is_unknown and name in self._sink.layout.placements:
            as_bytes(self._memory.view(name)).fill(POISON)

    def needs_pick(self, task: TaskInfo) -> bool:
        has_pick = self.picks_used[task.stream] < len(self.picks.get(task.stream, ()))
        return not has_pick and any(name in self for name in task.reads) and bool(task.branches)

    def guard(self, task: TaskInfo, command: Command) -> Command:
        """`command`, made to pass unknown values on. A task on a channel does that itself."""
        if task.is_unsupported:
            return command.with_effect(_refuse)
        if not self._sink.has_unknowns or not task.reads + task.writes:
            return command
        if command.branches:
            return command.with_effect(partial(self._switch, task, command))
        if not self.is_tracked or task.channels:
            return command
        is_static = all(name in self._sink.layout.placements for name in task.reads + task.writes)
        pass_on = self._copy if task.copy_source is not None and is_static else self._compute
        return command.with_effect(partial(pass_on, task, command))

    def _switch(self, task: TaskInfo, command: Command, time: float) -> int:
        if not any(name in self for name in task.reads):
            return command.apply(time)
        if self.needs_pick(task):
            raise NoPickError
        pick = self.picks[task.stream][self.picks_used[task.stream]]
        self.picks_used[task.stream] += 1
        return command.branches[min(pick, len(command.branches) - 1)](time)

    def _compute(self, task: TaskInfo, command: Command, time: float) -> int:
        sources = self._sink.data_reads(task) + task.accumulates
        is_unknown = task.is_opaque or any(name in self for name in sources)
        outcome = NO_OUTCOME if is_unknown else command.apply(time)
        for name in task.writes + task.scratch:
            self.mark(name, is_unknown)
        return outcome

    def _copy(self, task: TaskInfo, command: Command, time: float) -> int:
        """Each byte takes its flag along, and the rest of a larger target keeps its own."""
        (source,), (target,) = task.reads, task.writes
        outcome, size = command.apply(time), self._sink.layout.placements[source].size
        flags = self.flags_of(target)[:size]
        flags[...] = self.flags_of(source)
        as_bytes(self._memory.view(target))[:size][flags] = POISON
        return outcome

    def _set(self, name: str, is_unknown: bool) -> None:
        placement = self._sink.layout.placements.get(name)
        if placement is not None and placement.region in self._flags:
            self.flags_of(name).fill(is_unknown)
        elif is_unknown:
            self._others.add(name)
        else:
            self._others.discard(name)


def _refuse(_: float) -> int:
    raise OperandError(
        "its operator is not supported", "The sink can still be inspected and checked."
    )
