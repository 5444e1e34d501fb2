"""The methods of tensors and storages that no mode sees."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from ..device import PINNED
from ..patches import Patches
from .memory import allocate, allocation_of, place_of
from .streams import current_stream, device_index
from .tensors import as_device

Function = Callable[..., Any]
_BASE = torch._C.TensorBase


def install(patches: Patches) -> None:
    patches.set(Tensor, record_stream=_record_stream, tolist=tolist, numpy=numpy)
    patches.wrap(Tensor, "__repr__", _print)
    patches.set(
        UntypedStorage,
        device=property(_storage_device),
        to=_storage_to,
        cuda=lambda self, device=None, non_blocking=False: _storage_to(
            self, device=device_index(device), non_blocking=non_blocking
        ),
        clone=lambda self: _as_tensor(self).clone().untyped_storage(),
    )
    patches.wrap(UntypedStorage, "resize_", _resize_storage)


def _record_stream(tensor: Tensor, stream: Any) -> None:
    if place_of(tensor) < 0:
        raise NotImplementedError("record_stream needs a tensor on the device.")
    with torch._C.DisableTorchFunction():
        if allocation := allocation_of(tensor):
            allocation.has_other_streams |= allocation.stream != stream.cuda_stream


def _read_back(tensor: Tensor) -> None:
    if torch._C._len_torch_dispatch_stack() and (place := place_of(tensor)) >= 0:
        current_stream(place).synchronize()


def tolist(tensor: Tensor) -> Any:
    _read_back(tensor)
    with torch._C.DisableTorchFunction():
        return _BASE.tolist(tensor)


def numpy(tensor: Tensor, *, force: bool = False) -> Any:
    if (place := place_of(tensor)) >= 0:
        if not force:
            raise TypeError(
                f"can't convert cuda:{place} device type tensor to numpy. "
                "Use Tensor.cpu() to copy the tensor to host memory first."
            )
        tensor = tensor.cpu()
    with torch._C.DisableTorchFunction():
        return _BASE.numpy(tensor, force=force)


def _print(_: Function, tensor: Tensor, *, tensor_contents: Any = None) -> str:
    _read_back(tensor)
    return str(torch._tensor_str._str(tensor, tensor_contents=tensor_contents))


def _storage_device(storage: Any) -> Any:
    allocation = getattr(storage, "allocation", None)
    if allocation and allocation.place != PINNED:
        return as_device(allocation.place)
    return torch._C.StorageBase.device.__get__(storage)


def _as_tensor(storage: Any) -> Tensor:
    device = torch._C.StorageBase.device.__get__(storage)
    return torch.empty(0, dtype=torch.uint8, device=device).set_(storage)


def _storage_to(storage: Any, *, device: Any, non_blocking: bool = False) -> Any:
    return _as_tensor(storage).to(device, non_blocking=non_blocking).untyped_storage()


def _resize_storage(resize: Function, storage: Any, size: int) -> Any:
    resize(storage, size)
    if allocation := getattr(storage, "allocation", None):
        allocate(storage, allocation.place)
    return storage
