"""A ring of slots, each holding one entry of tensors, over memory that a device supplies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from runtime.device.stream import Stream
from runtime.graph.model import Queue
from runtime.graph.types import Array, ValueType


class TensorsQueue(ABC):
    """Unlike MindSpore, n slots hold n entries: the cursors count, and wrap only when used."""

    def __init__(self, name: str, spec: Queue) -> None:
        self.name = name
        self.spec = spec
        # How many entries have been put, and how many popped.
        self._counts = [0, 0]
        # One array for each tensor of an entry, with the slots along its first axis.
        self._rings: list[Array] = []

    @abstractmethod
    def allocate_memory(self, tensor: ValueType) -> Array: ...

    @abstractmethod
    def free_memory(self, tensor: Array) -> None: ...

    @abstractmethod
    def clear_memory(self, tensor: Array) -> None: ...

    @abstractmethod
    def copy_tensor(self, destination: Array, source: Array) -> None: ...

    @abstractmethod
    def enqueue_put(self, stream: Stream, put: Callable[[], bool]) -> None:
        """Have `stream` call `put` in its turn, blocking until there is room."""

    @abstractmethod
    def enqueue_get(self, stream: Stream, get: Callable[[], bool]) -> None:
        """Have `stream` call `get` in its turn, blocking until there is an entry."""

    @property
    def puts(self) -> int:
        return self._counts[0]

    @property
    def pops(self) -> int:
        return self._counts[1]

    @property
    def front(self) -> int:
        return self.pops % self.spec.size

    @property
    def rear(self) -> int:
        return self.puts % self.spec.size

    def create(self) -> None:
        self._rings = [self.allocate_memory(ring) for ring in self.spec.rings]

    def available_size(self) -> int:
        """The number of entries stored."""
        return self.puts - self.pops

    def is_full(self) -> bool:
        return self.available_size() == self.spec.size

    def is_empty(self) -> bool:
        return self.available_size() == 0

    def entries(self) -> list[list[Array]]:
        """The stored entries, the front one first."""
        return [self._slot(entry % self.spec.size) for entry in range(self.pops, self.puts)]

    def put(self, tensors: Sequence[Array], stream: Stream | None = None) -> bool:
        """Copy an entry in: at once, returning False if the queue is full, or in stream order."""
        if stream is not None:
            self.enqueue_put(stream, lambda: self.put(tensors))
            return True
        if self.is_full():
            return False
        for stored, tensor in zip(self._slot(self.rear), tensors, strict=True):
            self.copy_tensor(stored, tensor)
        self._counts[0] += 1
        return True

    def get(
        self, outputs: Sequence[Array], pop_after_get: bool = True, stream: Stream | None = None
    ) -> bool:
        """Copy the front entry out: at once, returning False if empty, or in stream order."""
        if stream is not None:
            self.enqueue_get(stream, lambda: self.get(outputs, pop_after_get))
            return True
        if self.is_empty():
            return False
        for output, stored in zip(outputs, self._slot(self.front), strict=True):
            self.copy_tensor(output, stored)
        self._counts[1] += pop_after_get
        return True

    def clear(self) -> None:
        """Drop every entry, and keep the memory."""
        for entry in self.entries():
            for stored in entry:
                self.clear_memory(stored)
        self._counts[1] = self.puts

    def free(self) -> None:
        for ring in self._rings:
            self.free_memory(ring)
        self._rings = []
        self._counts[1] = self.puts

    def _slot(self, position: int) -> list[Array]:
        return [ring[position, ...] for ring in self._rings]
