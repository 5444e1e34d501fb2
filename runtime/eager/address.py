"""Device memory in eager mode: allocated for each output, and freed with its last user."""

from dataclasses import dataclass

import numpy as np

from runtime.device.memory import POISON, DeviceMemory, as_tensor
from runtime.graph.types import Array, Value, ValueType
from runtime.sink.layout import Placement


@dataclass(slots=True, eq=False)
class Storage:
    placement: Placement
    users: int = 0


@dataclass(slots=True, eq=False)
class DeviceAddress:
    """A tensor on the device. The host knows its type; `value` is for tasks to read and fill."""

    name: str
    type: ValueType
    value: Value | None = None
    # Views share the storage of their source. None until a data-dependent size is known.
    storage: Storage | None = None
    contiguous: bool = True
    # Nothing ever writes it, so the host needs no wait to know its value.
    constant: bool = False
    # For an observer to fill in: the step that last wrote it, and as which of its targets.
    writer: tuple[int, int] | None = None


class DeviceContext:
    """Only the host allocates and frees. Tasks run in order, so freeing need not wait for them."""

    def __init__(self, memory: DeviceMemory) -> None:
        self.memory = memory

    def allocate(self, name: str, planned: ValueType) -> DeviceAddress:
        """A new tensor of poison, retained once."""
        self.memory.require_room(planned.nbytes)
        return self.hold(name, as_tensor(np.full(planned.nbytes, POISON, np.uint8), planned))

    def hold(self, name: str, value: Array) -> DeviceAddress:
        """`value` itself as a tensor on the device, retained once."""
        storage = self.storage(value.nbytes)
        return self.retain(DeviceAddress(name, ValueType.of(value), value, storage))

    def storage(self, nbytes: int) -> Storage:
        self.memory.require_room(nbytes)
        return Storage(self.memory.pool.allocate(nbytes))

    def retain(self, address: DeviceAddress) -> DeviceAddress:
        if address.storage:
            address.storage.users += 1
        return address

    def release(self, address: DeviceAddress) -> None:
        if storage := address.storage:
            storage.users -= 1
            if not storage.users:
                self.memory.pool.free(storage.placement)
