"""The function mode that lets tensors be on "cuda", and move there and back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _device as default_device

from ..device import PAGEABLE
from ..schemas import tensors_in
from .kernels import CPU, request
from .memory import place_of, unobserved
from .streams import device_index

Function = Callable[..., Any]
_BASE: Any = torch._C.TensorBase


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
            if any(map(_has_own_functions, types)):
                return func(*args, **kwargs)
            # The mode stays on for the Python code inside, such as hooks and backward passes.
            torch._C._push_on_torch_function_stack(self)
            try:
                return torch.overrides.redispatch_function(func, types, args, kwargs)
            finally:
                torch._C._pop_torch_function_stack()
        finally:
            request.place, request.arguments, self._passing = outer


def _has_own_functions(kind: Any) -> bool:
    is_off = kind.__torch_function__ is torch._C._disabled_torch_function_impl
    return kind is not Tensor and not is_off


def _named_device(func: Function, kwargs: dict[str, Any]) -> Any:
    device, default = kwargs.get("device"), default_device.CURRENT_DEVICE
    if device is None and default is not None and func in default_device._device_constructors():
        return default
    return device


@contextmanager
def _placing(place: int | None) -> Iterator[None]:
    """With None, a result is where its operands are."""
    outer = request.place, request.arguments
    request.place, request.arguments = place, ()
    try:
        yield
    finally:
        request.place, request.arguments = outer


def _move(tensor: Tensor, place: int, copy: bool = False, **options: Any) -> Tensor:
    source = max(place_of(tensor), PAGEABLE)
    with _placing(place):
        moved = _BASE.to(tensor, CPU, copy=copy or source != place, **options)
    if source != place and moved.grad_fn:
        home = as_device(source) if source >= 0 else CPU
        moved.grad_fn.register_hook(
            lambda grads, _: tuple(grad if grad is None else grad.to(home) for grad in grads)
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
    for element in () if is_like_first else tensors_in(args):
        if place_of(element) != PAGEABLE:
            # PyTorch reads it back with the dispatcher off.
            element.tolist()
    is_pinned, needs_grad = kwargs.pop("pin_memory", False), kwargs.pop("requires_grad", False)
    with _placing(None):
        tensor = make(*args, **{**kwargs, "device": CPU})
    tensor = _move(tensor, asked)
    tensor = tensor.pin_memory() if is_pinned else tensor
    return tensor.requires_grad_() if needs_grad else tensor


def _one_hot(one_hot: Function, tensor: Tensor, num_classes: int = -1) -> Tensor:
    """The CPU's kernel reads the classes back to check them. CUDA's does not."""
    if place_of(tensor) < 0:
        return one_hot(tensor, num_classes)
    classes = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    with _placing(None):
        return tensor.new_zeros((*tensor.shape, classes)).scatter_(-1, tensor.unsqueeze(-1), 1)


def _new(new: Function, tensor: Tensor, *args: Any, device: Any = None) -> Tensor:
    """It takes sizes, or data."""
    if all(isinstance(size, int | torch.Size) for size in args):
        sizes = args[0] if len(args) == 1 else args or 0
        with Tensors():
            return tensor.new_empty(sizes, device=device)
    made = new(tensor, *args)
    return _move(made, max(place_of(tensor), PAGEABLE)) if made.is_cpu else made


def _pad_packed(pad: Function, data: Tensor, *args: Any) -> tuple[Tensor, Tensor]:
    """The lengths stay on the host."""
    with _placing(place_of(data) if place_of(data) >= 0 else None):
        padded, lengths = pad(data, *args)
    with unobserved():
        return padded, lengths.clone()


def _lstm(lstm: Function, data: Tensor, *args: Any) -> Any:
    """oneDNN lacks the narrow floats of autocast on many CPUs."""
    place = place_of(data) if place_of(data) >= 0 else None
    with _placing(place), torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        return lstm(data, *args)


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
    _BASE.new: _new,
    torch._pad_packed_sequence: _pad_packed,
    torch.lstm: _lstm,
    torch.device: _new_device,
    torch.nn.functional.one_hot: _one_hot,
    **dict.fromkeys((torch.tensor, torch.as_tensor, torch.asarray, _BASE.new_tensor), _from_data),
}
