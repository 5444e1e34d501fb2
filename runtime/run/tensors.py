"""A tensor's state at one step: its bytes, and whether they are valid."""

from collections.abc import Collection
from dataclasses import replace
from itertools import chain

import numpy as np

from runtime.device.past import Occurrence, Past
from runtime.device.state import DeviceState
from runtime.errors import InputError, OperandError, suggest
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, Value, ValueType
from runtime.run.byte_ranges import NEVER, byte_ranges, unwritten_bytes
from runtime.run.execution import FREED_CURE, unknown_value
from runtime.run.state import Content, TensorState
from runtime.run.statistics import HEAD_LENGTH, json_numbers, statistics_of
from runtime.sink.layout import Placement


def value_of(device: DeviceState, name: str) -> Value:
    require_tensor(name, device.sink.tensors)
    if device.is_unknown(name):
        raise unknown_value(name)
    try:
        value = device.value(name)
    except OperandError:
        problem = "it is not in the pool at this step"
        raise InputError(f"Tensor {name!r}", problem, FREED_CURE) from None
    return value if isinstance(value, TensorSequence) else value.copy()


def tensor_state(device: DeviceState, past: Past, name: str) -> TensorState:
    require_tensor(name, device.sink.tensors)
    content, last_write, unwritten = content_of(device, past, name)
    try:
        value = device.value(name)
    except OperandError:
        value, content = TensorSequence(), "freed" if content == "valid" else content
    planned, placement = device.sink.tensors[name].type, device.placement(name)
    state = state_of(name, planned, value, placement, content, last_write)
    return replace(state, unwritten_bytes=unwritten)


def host_state(name: str, array: Array) -> TensorState:
    """An array that the host holds, such as the entries drained from a queue."""
    return state_of(name, ValueType.of(array), array, None, "valid", None)


def state_of(
    name: str,
    planned: ValueType,
    value: Value,
    placement: Placement | None,
    content: Content,
    last_write: Occurrence | None,
) -> TensorState:
    array = None if isinstance(value, TensorSequence) else value
    shown = array.reshape(-1) if array is not None and content == "valid" else np.empty(0)
    figures = statistics_of(shown)
    return TensorState(
        name=name,
        dtype=planned.dtype.name,
        shape=None if array is None else list(array.shape),
        address=placement.address if placement else None,
        size=placement.size if placement else None,
        content=content,
        last_write=last_write,
        head=json_numbers(shown[:HEAD_LENGTH]),
        min=figures.min,
        max=figures.max,
        mean=figures.mean,
        nans=figures.nans,
        infinities=figures.negative_infinities + figures.positive_infinities,
    )


def require_tensor(name: str, known: Collection[str]) -> None:
    if name not in known:
        cure = suggest(name, known, "Use a name from a task's inputs or outputs.")
        raise InputError(f"Tensor {name!r}", "there is no such tensor", cure)


def content_of(
    device: DeviceState, past: Past, name: str
) -> tuple[Content, Occurrence | None, int]:
    """Also gives the last write to its bytes, and how many of a valid tensor's are unwritten."""
    sink = device.sink
    # A view is only as good as the tensors that give it its shape.
    data, *operands = (byte_ranges(sink, past, part) for part in sink.layout.backing(name))
    last_write = past.at(max(max(0, part.written, part.reused) for part in data))
    if any(all(part.written == NEVER for part in ranges) for ranges in (data, *operands)):
        return "unwritten", last_write, 0
    if any(part.is_overwritten for part in chain(data, *operands)):
        return "overwritten", last_write, 0
    if device.is_unknown(name):
        return "unknown", last_write, 0
    return "valid", last_write, unwritten_bytes(data)
