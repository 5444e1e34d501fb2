"""Runs an operator on the CPU, and puts its results where a GPU would have."""

import sys
import threading
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..device import PAGEABLE, PINNED
from ..operators import blocks_host
from ..schemas import READ_BACKS, Schema, dense_parts, tensors_in
from ..sources import PACKAGE
from .errors import refuse
from .graphs import add_step, keep_contents, result_in_capture
from .memory import allocate, allocation_of
from .streams import Stream, block_host, current_device, current_stream, device_index, thread

CPU = torch.device("cpu")
_DISTRIBUTED = tuple(str(Path(torch.__file__).parent / n) for n in ("nn/parallel", "distributed"))
# On CUDA these read a size or a check back to the host before their last kernel.
_SYNCHRONISE = {
    *("nonzero", "masked_select", "bincount", "_unique", "_unique2", "unique_dim"),
    *("unique_consecutive", "unique_dim_consecutive", "_linalg_check_errors", "_linalg_eigh"),
    *("linalg_eig", "_linalg_svd", "_ctc_loss"),
}
_INDEX = {"index", "index_put", "index_put_", "_index_put_impl_"}
_TAKE_A_VALUE = {"masked_fill", "masked_fill_", "index_fill", "index_fill_"}


class _Request(threading.local):
    """The Python call that the operators come from. Below it every device is the CPU."""

    # The device that it named.
    place: int | None = None
    arguments: Sequence[Any] | None = None


request = _Request()


def run(schema: Schema, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if schema.touches_nothing:
        if schema.name == "is_pinned":
            return _place(args[0]) == PINNED
        return schema.function(*args, **kwargs)
    if thread.backward:
        thread.backward.before_operator(args)
    tensors = tensors_in(args) + tensors_in(kwargs.values())
    source = place = max([PAGEABLE, *map(_place, tensors)])
    if "device" in schema.arguments:
        place, kwargs = _target(schema, kwargs, source, bool(tensors))
    if schema.name == "_pin_memory":
        result = args[0].clone()
        allocate(result.untyped_storage(), PINNED)
        return result
    if max(source, place) < 0:
        result = schema.function(*args, **kwargs)
        _place_results(schema, result, place)
        return result
    stream = current_stream(source if source >= 0 else place)
    return _run_on(stream, schema, args, kwargs, place)


def _run_on(
    stream: Stream, schema: Schema, args: tuple[Any, ...], kwargs: dict[str, Any], place: int
) -> Any:
    values, capture = schema.bind(args, kwargs), stream.capture
    written = schema.writes(values)
    if _synchronises_first(schema.name, values):
        stream.synchronize()
    stream.launch()
    if _synchronises_last(schema.name, values, place):
        block_host(f"{schema.name}, which makes the host wait,", capture is not None)
    try:
        if capture:
            keep_contents(capture, written)
        result = (
            result_in_capture(schema, args, kwargs) if capture else schema.function(*args, **kwargs)
        )
    except NotImplementedError as error:
        if "'CPU' backend" in str(error):
            refuse(f"{schema.namespace}::{schema.name}, which has no CPU kernel")
        raise
    for tensor in [args[0]] if schema.name.startswith("resize") else written:
        allocation = allocation_of(tensor)
        if (
            allocation
            and not tensor.is_sparse
            and tensor.untyped_storage().nbytes() > allocation.size
        ):
            allocate(tensor.untyped_storage(), allocation.place)
    new = _place_results(schema, result, place)
    if capture and not schema.leaves_results_empty and (new or written):

        def again(args: Any, kwargs: Any) -> list[Tensor]:
            return schema.new_tensors(schema.function(*args, **kwargs))

        add_step(capture, again, (args, kwargs), new)
    return result


def _place(tensor: Tensor) -> int:
    allocation = allocation_of(tensor)
    return allocation.place if allocation else PAGEABLE


def _target(
    schema: Schema, kwargs: dict[str, Any], source: int, has_tensors: bool
) -> tuple[int, dict[str, Any]]:
    """The place for the results of an operator that takes a device, and its options on the CPU."""
    device = kwargs.get("device")
    if device is not None and device.type == "cuda":
        place, kwargs = device_index(device), {**kwargs, "device": CPU}
    elif device is not None and device.type != "cpu":
        place = PAGEABLE
    elif request.place is not None:
        place = request.place
    else:
        place = source if has_tensors else _inherited_place()
    if kwargs.get("pin_memory"):
        return PINNED, {**kwargs, "pin_memory": False}
    is_fetch = source >= 0 > place and kwargs.get("non_blocking")
    return PINNED if is_fetch else place, kwargs


def _inherited_place() -> int:
    """For a tensor that C++ makes on the device of another."""
    if request.arguments is not None:
        return max([PAGEABLE, *map(_place, tensors_in(request.arguments))])
    if thread.backward and (place := thread.backward.place()) >= 0:
        return int(place)
    # DistributedDataParallel's reducer makes its buckets with no Python call of a tensor.
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    caller = next((file for file in files if not file.startswith(PACKAGE)), "")
    return current_device() if caller.startswith(_DISTRIBUTED) else PAGEABLE


def _place_results(schema: Schema, result: Any, place: int) -> list[Tensor]:
    new = schema.new_tensors(result)
    if place != PAGEABLE:
        # The second result of this one is the lengths, which stay on the host.
        for tensor in new[:1] if schema.name == "_pack_padded_sequence" else new:
            for part in dense_parts(tensor):
                if part.is_cpu and not allocation_of(part):
                    allocate(part.untyped_storage(), place)
    return new


def _synchronises_first(name: str, values: dict[str, Any]) -> bool:
    if name in _INDEX:
        indices = tensors_in(values["indices"])
        masks = [index for index in indices if index.dtype in (torch.bool, torch.uint8)]
        value = values.get("values")
        is_host_scalar = value is not None and _place(value) < 0
        if is_host_scalar and len(masks) == len(indices) == 1 and not values["accumulate"]:
            # It becomes a `masked_fill_`.
            return _place(masks[0]) < 0
        # A mask is counted, and what is on the host is copied.
        return bool(masks) or is_host_scalar or any(_place(index) < 0 for index in indices)
    if name == "repeat_interleave":
        return values["output_size"] is None
    if name in _TAKE_A_VALUE:
        return isinstance(values["value"], Tensor) and _place(values["value"]) >= 0
    return name in _SYNCHRONISE


def _synchronises_last(name: str, values: dict[str, Any], place: int) -> bool:
    """The recorder writes these itself, after the operator."""
    if name == "copy_":
        return blocks_host(_place(values["src"]), _place(values["self"]), values["non_blocking"])
    if name == "_to_copy":
        return blocks_host(_place(values["self"]), place, values["non_blocking"])
    return name in READ_BACKS
