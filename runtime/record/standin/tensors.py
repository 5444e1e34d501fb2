"""The function mode that lets tensors and storages be on "cuda", and move there and back."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, UntypedStorage
from torch.overrides import TorchFunctionMode
from torch.utils import _device as default_device

from ..device import PAGEABLE, PINNED
from ..patches import Patches
from ..schemas import tensors_in
from .kernels import CPU, request
from .memory import allocate, allocation_of, place_of
from .streams import current_stream, device_index

Function = Callable[..., Any]
_BASE: Any = torch._C.TensorBase
_PLAIN = {Tensor, torch.nn.Parameter}


def as_device(device: Any) -> torch.device:
    with torch._C.DisableTorchFunction():
        return torch.device("cuda", device) if isinstance(device, int) else torch.device(device)


def _asked_place(device: Any) -> int | None:
    """None for one that is neither the CPU nor CUDA."""
    device = as_device(device)
    if device.type == "cuda":
        return device_index(device)
    return PAGEABLE if device.type == "cpu" else None


class Tensors(TorchFunctionMode):
    """Each thread has its own."""

    # The function that is being passed on, and the id of its first argument.
    _passing: Any = None

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if special := _SPECIAL.get(func):
            return special(func, *args, **kwargs)
        call = func, id(args[0]) if args else 0
        if call == self._passing:
            # A few ask the mode again, though told not to.
            return func(*args, **kwargs)
        outer = request.place, request.arguments, self._passing
        request.place, request.arguments, self._passing = None, None, call
        try:
            if type(func) is not FunctionType:
                request.arguments = args or tuple(kwargs.values())
                if (device := _named_device(func, kwargs)) is not None:
                    request.place = _asked_place(device)
                    kwargs = kwargs if request.place is None else {**kwargs, "device": CPU}
            if not _PLAIN.issuperset(types):
                return func(*args, **kwargs)
            # The mode stays on for the Python code inside, such as hooks and backward passes.
            torch._C._push_on_torch_function_stack(self)
            try:
                return torch.overrides.redispatch_function(func, types, args, kwargs)
            finally:
                torch._C._pop_torch_function_stack()
        finally:
            request.place, request.arguments, self._passing = outer


def _named_device(func: Function, kwargs: dict[str, Any]) -> Any:
    device, default = kwargs.get("device"), default_device.CURRENT_DEVICE
    if device is None and default is not None and func in default_device._device_constructors():
        return default
    return device


def _move(tensor: Tensor, place: int, copy: bool = False, **options: Any) -> Tensor:
    source = max(place_of(tensor), PAGEABLE)
    outer = request.place, request.arguments
    request.place, request.arguments = place, ()
    try:
        moved: Tensor = _BASE.to(tensor, CPU, copy=copy or source != place, **options)
    finally:
        request.place, request.arguments = outer
    if source != place and moved.grad_fn:
        moved.grad_fn.register_hook(
            lambda grads, _: tuple(grad if grad is None else _move(grad, source) for grad in grads)
        )
    return moved


def _to(to: Function, tensor: Tensor, *args: Any, copy: bool = False, **kwargs: Any) -> Tensor:
    if args and isinstance(args[-1], bool) and isinstance(args[-2], bool):
        *rest, copy = args
        args = tuple(rest)
    device, dtype, non_blocking, memory_format = _parse_to(torch._C._nn._parse_to, *args, **kwargs)
    place = max(place_of(tensor), PAGEABLE) if device is None else _asked_place(device)
    if place is None or not _BASE.is_cpu.__get__(tensor):
        return to(tensor, *args, copy=copy, **kwargs)
    options = {"memory_format": memory_format} if memory_format else {}
    return _move(tensor, place, copy, dtype=dtype, non_blocking=non_blocking, **options)


def _parse_to(parse: Function, *args: Any, **kwargs: Any) -> Any:
    if args and type(args[0]) is int:
        args = as_device(args[0]), *args[1:]
    if args and isinstance(args[0], Tensor):
        args = _device(_BASE.device.__get__, args[0]), args[0].dtype, *args[1:]
    if kwargs.get("device") is not None:
        kwargs["device"] = as_device(kwargs["device"])
    with torch._C.DisableTorchFunction():
        return parse(*args, **kwargs)


def _cuda(
    _: Function, tensor: Tensor, device: Any = None, non_blocking: bool = False, **options: Any
) -> Tensor:
    return _move(tensor, device_index(device), non_blocking=non_blocking, **options)


def _type(type_: Function, tensor: Tensor, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Its argument may be an old name such as `torch.cuda.FloatTensor`."""
    if dtype is None:
        name = type_(tensor)
        return name.replace("torch.", "torch.cuda.") if place_of(tensor) >= 0 else name
    if isinstance(dtype, torch.dtype):
        return _to(_BASE.to, tensor, dtype, *args, **kwargs)
    name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
    dtype = torch.empty(0).type(name.replace("cuda.", "")).dtype
    return _to(_BASE.to, tensor, "cuda" if "cuda." in name else CPU, dtype, *args, **kwargs)


def _from_data(make: Function, *args: Any, **kwargs: Any) -> Tensor:
    """`torch.tensor` and its like fill a tensor on the host, and then copy it."""
    given = [place_of(tensor) for tensor in tensors_in(args)]
    is_like_first = bool(args) and isinstance(args[0], Tensor)
    device = _named_device(make, kwargs)
    place = max(given[0], PAGEABLE) if is_like_first else PAGEABLE
    asked = place if device is None else _asked_place(device)
    if asked is None or (device is None and is_like_first and args[0].is_meta):
        return make(*args, **kwargs)
    if not is_like_first and max(given, default=PAGEABLE) >= 0:
        current_stream(max(given)).synchronize()
    is_pinned, needs_grad = kwargs.pop("pin_memory", False), kwargs.pop("requires_grad", False)
    outer, request.place = request.place, None
    try:
        tensor = make(*args, **{**kwargs, "device": CPU})
    finally:
        request.place = outer
    tensor = _move(tensor, asked)
    tensor = tensor.pin_memory() if is_pinned else tensor
    return tensor.requires_grad_() if needs_grad else tensor


def _one_hot(one_hot: Function, tensor: Tensor, num_classes: int = -1) -> Tensor:
    """The CPU's kernel reads the classes back to check them. CUDA's does not."""
    if place_of(tensor) < 0:
        return one_hot(tensor, num_classes)
    classes = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    outer, request.place = request.place, None
    try:
        return tensor.new_zeros((*tensor.shape, classes)).scatter_(-1, tensor.unsqueeze(-1), 1)
    finally:
        request.place = outer


def _device(get: Function, tensor: Tensor) -> Any:
    return as_device(place) if (place := place_of(tensor)) >= 0 else get(tensor)


def _new_device(new: Function, *args: Any, **kwargs: Any) -> Any:
    return as_device(args[0]) if len(args) == 1 and not kwargs else new(*args, **kwargs)


_SPECIAL: dict[Any, Function] = {
    _BASE.device.__get__: _device,
    _BASE.is_cuda.__get__: lambda get, tensor: place_of(tensor) >= 0 or get(tensor),
    _BASE.is_cpu.__get__: lambda get, tensor: place_of(tensor) < 0 and get(tensor),
    _BASE.get_device: lambda get, tensor: max(place_of(tensor), PAGEABLE),
    _BASE.to: _to,
    _BASE.cuda: _cuda,
    _BASE.cpu: lambda _, tensor, **options: _move(tensor, PAGEABLE, **options),
    _BASE.type: _type,
    _BASE.type_as: lambda _, tensor, other: _to(_BASE.to, tensor, other),
    torch._C._nn._parse_to: _parse_to,
    torch.device: _new_device,
    torch.nn.functional.one_hot: _one_hot,
    **dict.fromkeys((torch.tensor, torch.as_tensor, torch.asarray, _BASE.new_tensor), _from_data),
}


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
    return _to(_BASE.to, _as_tensor(storage), device, non_blocking=non_blocking).untyped_storage()


def _resize_storage(resize: Function, storage: Any, size: int) -> Any:
    resize(storage, size)
    if allocation := getattr(storage, "allocation", None):
        allocate(storage, allocation.place)
    return storage
