"""A `TensorsQueue` on the simulated device, with the host at its far end."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from runtime.device.memory import POISON, Block, DeviceMemory, as_bytes, as_tensor
from runtime.device.snapshots import Part
from runtime.device.stream import NEVER, NO_OUTCOME, Command, Stream
from runtime.device.tensors_queue import TensorsQueue
from runtime.errors import OperandError
from runtime.graph.inputs import feed_names
from runtime.graph.model import Queue
from runtime.graph.types import Array, ValueType
from runtime.sink.channels import Channel
from runtime.sink.layout import padded_size


@dataclass(slots=True)
class Traffic:
    """When each slot last changed hands, and how far the host has got."""

    changed_at: dict[int, float] = field(default_factory=dict)
    host_clock: float = 0.0
    fed: int = 0
    drained: list[list[Array]] = field(default_factory=list)


class DeviceQueue(TensorsQueue):
    """The host takes no steps. It catches up whenever a task uses the queue."""

    def __init__(self, name: str, spec: Queue, memory: DeviceMemory) -> None:
        super().__init__(name, spec)
        self._memory = memory
        self._blocks: dict[int, Block] = {}
        self._entry_bytes = sum(padded_size(tensor.nbytes) for tensor in spec.entry)
        try:
            for ring in spec.rings:
                ring.check_size()
            memory.require_room(sum(padded_size(ring.nbytes) for ring in spec.rings))
        except OperandError as error:
            raise error.at(f"Queue {name!r}") from None
        self._feed: Sequence[Array] = ()
        self._traffic = Traffic()
        # For observers: the puts and pops just before the latest task's own move.
        self.last_turn = 0, 0
        # By slot: whether each tensor of its entry has an unknown value.
        self.unknown = np.zeros((spec.size, len(spec.entry)), bool)

    def allocate_memory(self, tensor: ValueType) -> Array:
        block = self._memory.malloc(tensor.nbytes, f"Queue {self.name!r}")
        stored = as_tensor(block.data, tensor)
        self._blocks[id(stored)] = block
        return stored

    def free_memory(self, tensor: Array) -> None:
        self._memory.release(self._blocks.pop(id(tensor)))

    def clear_memory(self, tensor: Array) -> None:
        as_bytes(tensor).fill(POISON)

    def copy_tensor(self, destination: Array, source: Array) -> None:
        destination[...] = source

    def enqueue_put(self, stream: Stream, put: Callable[[], bool]) -> None:
        def put_for_the_host() -> bool:
            self._require_room_on_the_host()
            return put()

        self.enqueue(stream, put_for_the_host if self.spec.drain else put, self._room_at)

    def enqueue_get(self, stream: Stream, get: Callable[[], bool]) -> None:
        self.enqueue(stream, get, self._entry_at)

    def enqueue(
        self, stream: Stream, action: Callable[[], object], gate: Callable[[], float] | None = None
    ) -> None:
        """Have `stream` call `action` in its turn, with the host's moves before and after it."""

        def effect(time: float) -> int:
            self._serve(time)
            self.last_turn = self.puts, self.pops
            self._stamp(action, time)
            self._serve(time)
            return NO_OUTCOME

        stream.append(Command(effect=effect, gate=gate))

    def feed_from(self, inputs: Mapping[str, Array]) -> None:
        """Begin to feed the empty ring from this queue's arrays in `inputs`."""
        self._feed = [inputs[name] for name in feed_names(self.name, self.spec) if name in inputs]
        self._serve(0.0)

    @property
    def fed(self) -> int:
        return self._traffic.fed

    @property
    def unfed(self) -> int:
        return len(self._feed[0]) - self.fed if self._feed else 0

    @property
    def has_pending_host_move(self) -> bool:
        return self._next_host_move() != NEVER

    def drained(self) -> dict[str, Array]:
        """All that the host has taken out or is about to, with the entries along the first axis."""
        if not self.spec.drain:
            return {}
        entries = [*self._traffic.drained, *self.entries()]
        arrays = {}
        for position, name in enumerate(feed_names(self.name, self.spec)):
            stacked = np.array([entry[position] for entry in entries], self.spec.dtype)
            arrays[name] = stacked.reshape(len(entries), *self.spec.shapes[position])
        return arrays

    def state(self, channel: Channel) -> Iterable[Part]:
        """Where the front is in the ring makes no difference, so the keys count from it."""

        def stored() -> list[int]:
            return [entry % self.spec.size for entry in range(self.pops, self.puts)]

        def times() -> tuple[float, dict[int, float]]:
            changes = self._traffic.changed_at.items()
            by_place = {(slot - self.front) % self.spec.size: time for slot, time in changes}
            return self._traffic.host_clock, by_place

        yield Part(self._counts, key=self.available_size)
        yield Part(self._traffic, key=lambda: self.unfed)
        yield Part(self._traffic, "time", times)
        for ring in *self._rings, self.unknown:
            yield Part(ring, "data", partial(lambda ring: ring[stored()], ring), channel)

    def _stamp(self, action: Callable[[], object], time: float) -> None:
        """Carry out `action`, and note the time on the slots that it filled or emptied."""
        puts, pops = self.puts, self.pops
        action()
        for entry in (*range(puts, self.puts), *range(pops, self.pops)):
            self._traffic.changed_at[entry % self.spec.size] = time

    def _require_room_on_the_host(self) -> None:
        """The host keeps every entry, so an endless loop would otherwise fill its memory."""
        entries = len(self._traffic.drained) + self.available_size() + 1
        try:
            self._memory.require_room(entries * self._entry_bytes)
        except OperandError as error:
            problem = f"with {entries:,} entries drained from queue {self.name!r}, {error.problem}"
            cure = "End the loop sooner, or raise TASKSINK_MAX_DEVICE_BYTES."
            raise OperandError(problem, cure) from None

    def _room_at(self) -> float:
        if self.is_full():
            return self._next_host_move() if self.spec.drain else NEVER
        return self._traffic.changed_at.get(self.rear, 0.0)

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
        start = max(self._traffic.host_clock, self._traffic.changed_at.get(slot, 0.0))
        return start + self.spec.host_interval_us

    def _serve(self, now: float) -> None:
        while (time := self._next_host_move()) <= now:
            self._stamp(self._drain_one if self.spec.drain else self._feed_one, time)
            self._traffic.host_clock = time

    def _feed_one(self) -> bool:
        self._traffic.fed += 1
        self.unknown[self.rear] = False
        return self.put([array[self._traffic.fed - 1] for array in self._feed])

    def _drain_one(self) -> bool:
        entry = [np.empty(shape, self.spec.dtype) for shape in self.spec.shapes]
        self._traffic.drained.append(entry)
        return self.get(entry)
