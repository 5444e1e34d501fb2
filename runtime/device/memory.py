"""Device memory: byte arenas for the tensors with an address, and a pool for the rest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from runtime.device.pool import Pool
from runtime.device.snapshots import Part
from runtime.device.views import value_of_view
from runtime.errors import NotInPoolError, OperandError, OutOfRangeError
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, Value, ValueType, require_device_bytes, single_number
from runtime.limits import max_device_bytes
from runtime.sink.layout import Placement, Region
from runtime.sink.sink import Sink

# A NaN in every common float type, at any alignment.
POISON = 0xFF
ARENAS = (Region.DYNAMIC, Region.STATIC)


@dataclass(frozen=True, slots=True)
class Block:
    """Pool memory that the runtime itself owns: a jump table, an index cell, a queue's ring."""

    placement: Placement
    data: Array


@dataclass(frozen=True, slots=True)
class Slot:
    """A pooled tensor. Its value is never changed in place, so snapshots can share it."""

    placement: Placement
    value: Value

    @property
    def nbytes(self) -> int:
        return self.placement.size


def as_bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def as_tensor(raw: Array, planned: ValueType) -> Array:
    """The first bytes of `raw`, as a tensor of that type."""
    return raw[: planned.nbytes].view(planned.dtype).reshape(planned.dims)


class DeviceMemory:
    """Weights are mapped read-only from the sink, so neither a load nor a snapshot copies them."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self.holds_values = "values" not in sink.omits
        sizes = sink.layout.sizes if self.holds_values else dict.fromkeys(sink.layout.sizes, 0)
        self._planned = sum(sizes.values())
        self._limit = max_device_bytes()
        self._views: dict[str, Array] = {}
        # Tensors that take turns at one place share their view.
        self._arena_views: dict[tuple[Placement, ValueType], Array] = {}
        self._staging: Array = np.empty(0, np.uint8)
        self.slots: dict[str, Slot] = {}
        self.pool = Pool()
        try:
            self.require_room(0)
        except OperandError as error:
            raise error.at(f"Sink {sink.name!r}") from None
        self.arenas = {region: np.full(sizes[region], POISON, np.uint8) for region in ARENAS}
        self._lasting = [
            name
            for name, tensor in sink.tensors.items()
            if tensor.value is not None and not sink.layout.is_constant(name)
        ]
        for name in self._lasting:
            self.store(name, cast(Array, sink.tensors[name].value))

    @property
    def used_bytes(self) -> int:
        return self._planned + self.pool.used

    def require_room(self, nbytes: int) -> None:
        require_device_bytes(self.used_bytes + nbytes, self._limit)

    def staging(self, nbytes: int) -> Array:
        """Bytes that hold nothing between launches, so that all kernels can share them."""
        if nbytes > self._staging.size:
            self.require_room(nbytes)
            # Kernels that are bound already keep the old array. Doubling bounds what that costs.
            self._staging = np.empty(max(nbytes, 2 * self._staging.size), np.uint8)
        return self._staging

    def view(self, name: str) -> Array:
        """The live array at a static tensor's address."""
        if name not in self._views:
            self._views[name] = self._new_view(name)
        return self._views[name]

    def load(self, name: str) -> Value:
        """Any tensor's value, which may be a live view of device memory."""
        if self._sink.tensors[name].view:
            return value_of_view(self._sink.layout, name, self._stored)
        return self._stored(name)

    def scalar_reader(self, name: str) -> Callable[[], Any]:
        """A function that reads a one-element tensor as a Python number."""
        if name in self._sink.layout.placements:
            return self.view(name).item
        return lambda: single_number(name, self.load(name))

    def store(self, name: str, value: Value) -> None:
        """Copy `value` to a static tensor, or hand it over to a slot for good."""
        planned = self._type(name)
        if not isinstance(value, TensorSequence) and not planned.admits(value.shape):
            problem = f"{name!r} was planned as {planned}, but its actual shape is {[*value.shape]}"
            raise OutOfRangeError(problem, "Plan it for that shape, or leave the dimension open.")
        if planned.is_static:
            self.view(name)[...] = value
            return
        self.require_room(value.nbytes)
        placement = self.pool.allocate(value.nbytes)
        self.free(name)
        self.slots[name] = Slot(placement, value)

    def free(self, name: str) -> None:
        if slot := self.slots.pop(name, None):
            self.pool.free(slot.placement)

    def placement(self, name: str) -> Placement | None:
        """Where a tensor's bytes are now, if anywhere."""
        placements = self._sink.layout.placements
        while name not in placements and (parent := self._sink.tensors[name].alias_of) is not None:
            name = parent
        return self.slots[name].placement if name in self.slots else placements.get(name)

    def malloc(self, nbytes: int, owner: str) -> Block:
        try:
            self.require_room(nbytes)
        except OperandError as error:
            raise error.at(owner) from None
        return Block(self.pool.allocate(nbytes), np.full(nbytes, POISON, np.uint8))

    def release(self, block: Block) -> None:
        self.pool.free(block.placement)

    def poison_temporaries(self) -> None:
        """Forget all that the last execution left, but for the tensors that have a `value`."""
        placements = self._sink.layout.placements
        kept = {name: self.view(name).copy() for name in self._lasting if name in placements}
        for name in self.slots.keys() - set(self._lasting):
            self.free(name)
        for arena in self.arenas.values():
            arena.fill(POISON)
        for name, value in kept.items():
            self.view(name)[...] = value

    def unload(self) -> None:
        for name in list(self.slots):
            self.free(name)
        self.arenas.clear()
        self._views.clear()
        self._arena_views.clear()
        self._staging = np.empty(0, np.uint8)
        self._planned = 0

    def state(self) -> Iterable[Part]:
        yield from (Part(arena, "data") for arena in self.arenas.values())
        yield Part(
            self.slots, "data", lambda: {name: slot.value for name, slot in self.slots.items()}
        )
        yield Part(self.pool, "report")

    def _type(self, name: str) -> ValueType:
        return self._sink.tensors[name].type

    def _new_view(self, name: str) -> Array:
        planned, placement = self._type(name), self._sink.layout.placements[name]
        if (constant := self._sink.kernels.constant(name)) is not None:
            return constant
        # The next two are unknown, and so never read.
        if not self.holds_values:
            return np.broadcast_to(np.zeros((), planned.dtype), planned.dims)
        if placement.region is Region.WEIGHTS:
            return np.empty(planned.dims, planned.dtype)
        if (view := self._arena_views.get((placement, planned))) is None:
            arena = self.arenas[placement.region]
            view = np.ndarray(planned.dims, planned.dtype, arena, placement.offset)
            self._arena_views[placement, planned] = view
        return view

    def _stored(self, name: str) -> Value:
        if name in self._sink.layout.placements:
            return self.view(name)
        if name not in self.slots:
            problem = f"{name!r} is not in the pool: it was never written, or is already freed"
            raise NotInPoolError(problem, "Write it first, and free it after its last reader.")
        return self.slots[name].value
