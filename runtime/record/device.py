"""What the recorder asks of a device, and the answers of a real one."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol
from weakref import finalize

import torch
from torch import Tensor
from torch.cuda import _gpu_trace

from .schemas import Schema

# A place is a device's index, or one of these.
PAGEABLE, PINNED = -1, -2

# Pinned memory is never reused under a copy, so each block gets an address of its own.
_pinned_addresses = count(1 << 60, 1 << 38)


@dataclass(eq=False)
class Memory:
    place: int
    address: int
    size: int


class Device(Protocol):
    """All else comes through `torch.cuda` and its trace hooks."""

    name: str
    # Whether autograd's `record_stream` on a gradient goes through `Tensor.record_stream`.
    reports_gradients: bool

    def memory(self, tensor: Tensor) -> Memory | None:
        """That of a strided tensor's whole storage, unless it is pageable."""

    def owners(self) -> dict[int, int]:
        """The stream handle of each allocation that is in use, by address."""

    def run(self, schema: Schema, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...

    def enter_thread(self) -> Callable[[], object]:
        """Prepare the calling thread. The result undoes that."""


def pinned_address() -> int:
    return next(_pinned_addresses)


def stream_handle(stream: Any) -> int:
    """CUDA's own, but for default streams, which all have 0 there and ~device here."""
    handle = stream.cuda_stream if hasattr(stream, "cuda_stream") else stream.native_handle
    return int(handle or ~stream.device_index)


class Cuda:
    reports_gradients = False

    def __init__(self) -> None:
        torch._C._activate_gpu_trace()
        # Asking for its name would start CUDA, perhaps before the script has chosen its devices.
        self.name = torch.cuda.get_device_name() if torch.cuda.is_initialized() else "CUDA"

    def memory(self, tensor: Tensor) -> Memory | None:
        storage: Any = tensor.untyped_storage()
        if tensor.is_cuda:
            return Memory(tensor.get_device(), storage.data_ptr(), storage.nbytes())
        if not hasattr(storage, "pinned_memory"):
            storage.pinned_memory = None
            if tensor.is_cpu and tensor.is_pinned():
                address = pinned_address()
                storage.pinned_memory = Memory(PINNED, address, storage.nbytes())
                # The hooks say nothing of pinned memory.
                finalize(storage, _gpu_trace.MemoryDeallocationCallbacks.fire_callbacks, address)
        memory: Memory | None = storage.pinned_memory
        return memory

    def owners(self) -> dict[int, int]:
        owners = {}
        for segment in torch.cuda.memory_snapshot() if torch.cuda.is_initialized() else ():
            address = segment["address"]
            for block in segment["blocks"]:
                owners[address] = segment["stream"] or ~segment["device"]
                address += block["size"]
        return owners

    def run(self, schema: Schema, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return schema.function(*args, **kwargs)

    def enter_thread(self) -> Callable[[], object]:
        return lambda: None
