"""A `TensorsQueue` on the simulated device, with the host at its far end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from runtime.device.memory import POISON, Block, DeviceMemory, as_bytes
from runtime.device.stream import NEVER, NO_OUTCOME, Command, Stream
from runtime.device.tensors_queue import TensorsQueue
from runtime.errors import OperandError
from runtime.graph.model import Queue
from runtime.graph.types import Array, ValueType
from runtime.tasks.layout import padded_size


@dataclass(slots=True)
class Traffic:
    """When each slot last changed hands, and how far the host has got."""

    changed_at: list[float]
    host_clock: float = 0.0
    fed: int = 0
    drained: list[list[Array]] = field(default_factory=list)

    def copy(self) -> "Traffic":
        return replace(self, changed_at=self.changed_at.copy(), drained=self.drained.copy())


@dataclass(frozen=True, slots=True)
class QueueSnapshot:
    puts: int
    pops: int
    slots: list[list[Array]]
    traffic: Traffic

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for slot in self.slots for tensor in slot)


class DeviceQueue(TensorsQueue):
    """The host takes no steps. It catches up whenever a task uses the queue."""

    def __init__(self, name: str, spec: Queue, memory: DeviceMemory) -> None:
        super().__init__(name, spec)
        self._memory = memory
        self._blocks: dict[int, Block] = {}
        try:
            memory.require_room(spec.size * sum(padded_size(t.nbytes) for t in spec.entry))
        except OperandError as error:
            raise error.at(f"Queue {name!r}") from None
        self._feed: Sequence[Array] = ()
        self._traffic = Traffic([0.0] * spec.size)

    def allocate_memory(self, tensor: ValueType) -> Array:
        block = self._memory.malloc(tensor.nbytes, f"Queue {self.name!r}")
        stored = block.data.view(tensor.dtype).reshape(tensor.dims)
        self._blocks[id(stored)] = block
        return stored

    def free_memory(self, tensor: Array) -> None:
        self._memory.release(self._blocks.pop(id(tensor)))

    def clear_memory(self, tensor: Array) -> None:
        as_bytes(tensor).fill(POISON)

    def copy_tensor(self, destination: Array, source: Array) -> None:
        destination[...] = source

    def enqueue_put(self, stream: Stream, put: Callable[[], bool]) -> None:
        stream.append(self._command(put, self._room_at))

    def enqueue_get(self, stream: Stream, get: Callable[[], bool]) -> None:
        stream.append(self._command(get, self._entry_at))

    def reset(self, feed: Sequence[Array]) -> None:
        """Begin an execution with an empty ring and `feed`, whose first axis counts entries."""
        self.clear()
        self.puts = self.pops = 0
        self._feed = feed
        self._traffic = Traffic([0.0] * self.spec.size)
        self._serve(0.0)

    @property
    def fed(self) -> int:
        return self._traffic.fed

    @property
    def unfed(self) -> int:
        return len(self._feed[0]) - self.fed if self._feed else 0

    def drained(self) -> list[Array]:
        """All that was put and that the host has taken or will take, one array for each tensor."""
        waiting = (self._slots[entry % self.spec.size] for entry in range(self.pops, self.puts))
        entries = [*self._traffic.drained, *waiting]
        return [
            np.array([entry[position] for entry in entries], self.spec.dtype).reshape(
                len(entries), *shape
            )
            for position, shape in enumerate(self.spec.shapes)
        ]

    def snapshot(self) -> QueueSnapshot:
        slots = [[tensor.copy() for tensor in slot] for slot in self._slots]
        return QueueSnapshot(self.puts, self.pops, slots, self._traffic.copy())

    def restore(self, snapshot: QueueSnapshot) -> None:
        self.puts, self.pops, self._traffic = snapshot.puts, snapshot.pops, snapshot.traffic.copy()
        for slot, saved in zip(self._slots, snapshot.slots, strict=True):
            for tensor, value in zip(slot, saved, strict=True):
                tensor[...] = value

    def _command(self, action: Callable[[], bool], gate: Callable[[], float]) -> Command:
        def effect(time: float) -> int:
            self._serve(time)
            self._stamp(action, time)
            self._serve(time)
            return NO_OUTCOME

        return Command(effect=effect, gate=gate, resource=self)

    def _stamp(self, action: Callable[[], bool], time: float) -> None:
        """Carry out a put or a get, and note the time on the slot that it filled or emptied."""
        front, rear, stored = self.front, self.rear, self.available_size()
        action()
        if self.available_size() != stored:
            self._traffic.changed_at[rear if self.available_size() > stored else front] = time

    def _room_at(self) -> float:
        if self.is_full():
            return self._next_host_move() if self.spec.drain else NEVER
        return self._traffic.changed_at[self.rear]

    def _entry_at(self) -> float:
        if self.is_empty():
            return self._next_host_move() if self.unfed else NEVER
        return self._traffic.changed_at[self.front]

    def _next_host_move(self) -> float:
        if self.spec.drain:
            slot, can_move = self.front, not self.is_empty()
        else:
            slot, can_move = self.rear, self.unfed > 0 and not self.is_full()
        if not can_move:
            return NEVER
        start = max(self._traffic.host_clock, self._traffic.changed_at[slot])
        return start + self.spec.host_interval_us

    def _serve(self, now: float) -> None:
        while (time := self._next_host_move()) <= now:
            self._stamp(self._drain_one if self.spec.drain else self._feed_one, time)
            self._traffic.host_clock = time

    def _feed_one(self) -> bool:
        self._traffic.fed += 1
        return self.put([array[self._traffic.fed - 1] for array in self._feed])

    def _drain_one(self) -> bool:
        entry = [np.empty(shape, self.spec.dtype) for shape in self.spec.shapes]
        self._traffic.drained.append(entry)
        return self.get(entry)
