"""Device and pinned memory: CPU storage that is marked with a place and a simulated address."""

import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.cuda import _gpu_trace

from ..device import PAGEABLE, PINNED, Memory, pinned_address
from ..schemas import dense_parts
from .allocator import Allocator, Chunk
from .streams import captures, current_stream, on_device

allocators: dict[int, Allocator] = defaultdict(Allocator)
live: dict[int, "Allocation"] = {}
# A free can come at any moment, also in the middle of an allocation, so it is only queued.
_freed: deque["Allocation"] = deque()
_held_back: list["Allocation"] = []
_lock = threading.RLock()


@dataclass(eq=False)
class Allocation(Memory):
    chunk: Chunk | None = None
    stream: int = 0
    has_other_streams: bool = False
    storage: Any = None
    # What graphs use in the storage's place, once that is gone.
    remains: Any = None

    def release(self, _: object = None) -> None:
        if live.pop(self.address, None):
            _gpu_trace.MemoryDeallocationCallbacks.fire_callbacks(self.address)
            if self.chunk:
                _freed.append(self)

    def data(self) -> Any:
        storage = self.storage()
        if storage is not None and storage.nbytes() >= self.size:
            return storage
        if self.remains is None:
            self.remains = torch.zeros(self.size, dtype=torch.uint8).untyped_storage()
        return self.remains


def allocate(storage: Any, place: int) -> Allocation:
    """Put a storage in a place, instead of any that it had."""
    if former := getattr(storage, "allocation", None):
        former.release()
    allocation = storage.allocation = Allocation(place, 0, storage.nbytes())
    allocation.storage = weakref.ref(storage, allocation.release)
    if not allocation.size:
        return allocation
    if place == PINNED:
        allocation.address = pinned_address()
    else:
        stream = current_stream(place)
        pool = capture.pool if (capture := stream.capture) else None
        with _lock, on_device(place):
            collect()
            chunk = allocators[place].allocate(allocation.size, stream.cuda_stream, pool)
            allocation.chunk, allocation.address = chunk, chunk.address
            allocation.stream = stream.cuda_stream
            _gpu_trace.MemoryAllocationCallbacks.fire_callbacks(chunk.address)
    live[allocation.address] = allocation
    return allocation


def collect() -> None:
    """Return freed blocks to their pools.

    One with `record_stream` returns at once, as if its streams had caught up. During a capture
    PyTorch cannot ask them, so it does not return at all.
    """
    with _lock:
        if not captures:
            _freed.extend(_held_back)
            _held_back.clear()
        while _freed:
            allocation = _freed.popleft()
            if captures and allocation.has_other_streams:
                _held_back.append(allocation)
            elif allocation.chunk:
                allocators[allocation.place].free(allocation.chunk)


def empty_cache() -> None:
    with _lock:
        collect()
        for allocator in allocators.values():
            allocator.empty_cache()


def allocation_of(tensor: Tensor) -> Allocation | None:
    """Call it with torch functions off."""
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    if hasattr(tensor, "__tensor_flatten__"):
        return allocation_of(getattr(tensor, tensor.__tensor_flatten__()[0][0]))
    if tensor.layout is not torch.strided:
        with torch._C._DisableTorchDispatch():
            return next(map(allocation_of, dense_parts(tensor.detach())), None)
    return getattr(tensor.untyped_storage(), "allocation", None)


def place_of(tensor: Tensor) -> int:
    with torch._C.DisableTorchFunction():
        allocation = allocation_of(tensor)
    return allocation.place if allocation else PAGEABLE


@contextmanager
def unobserved() -> Iterator[None]:
    """For the stand-in's own work on tensors."""
    with (
        torch._C.DisableTorchFunction(),
        torch._C._DisableTorchDispatch(),
        torch._C._DisableAutocast(),
        torch.no_grad(),
    ):
        yield


class View:
    """A tensor's elements, without keeping its block from being freed."""

    def __init__(self, tensor: Tensor) -> None:
        allocation = allocation_of(tensor)
        self._data = allocation.data if allocation else tensor.untyped_storage
        self._dtype, self._is_conjugate = tensor.dtype, tensor.is_conj()
        self._geometry = tensor.storage_offset(), tensor.shape, tensor.stride()

    def tensor(self) -> Tensor:
        tensor = torch.empty(0, dtype=self._dtype).set_(self._data(), *self._geometry)
        return tensor.conj() if self._is_conjugate else tensor
