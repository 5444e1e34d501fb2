"""The parts that graph JSON and sink JSON share: tensors, queues and attributes."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from runtime.errors import InputError, OperandError, suggest
from runtime.formats.arrays import array_from_json, array_to_json, arrays_in
from runtime.formats.bundle import Bundle, File
from runtime.formats.documents import Document, QueueEntry, TensorEntry
from runtime.formats.json_text import typed
from runtime.graph.inputs import converted
from runtime.graph.model import Queue
from runtime.graph.types import Array, ValueType, dtype_named
from runtime.limits import max_device_bytes


def read_constants(document: Document, file: File, bundle: Bundle) -> dict[str, Array]:
    return arrays_in(bundle.companion(document.constants, file)) if document.constants else {}


def read_tensor(
    name: str, entry: TensorEntry, constants: Mapping[str, Array]
) -> tuple[ValueType, Array | None]:
    try:
        return _tensor(entry, constants)
    except OperandError as error:
        raise error.at(f"Tensor {name!r}") from None


def _tensor(entry: TensorEntry, constants: Mapping[str, Array]) -> tuple[ValueType, Array | None]:
    shape = None if entry.shape is None else tuple(entry.shape)
    declared = ValueType(dtype_named(entry.dtype), shape, entry.sequence)
    if entry.value is None and entry.stored is None:
        return declared, None
    if entry.sequence or (entry.value is not None and entry.stored is not None):
        raise OperandError("it is a sequence with a value, or has two values", "Drop 'value'.")
    if entry.stored is None:
        value = array_from_json(entry.value, declared.dtype)
    elif entry.stored in constants:
        value = converted(constants[entry.stored], declared.dtype)
    else:
        cure = suggest(entry.stored, constants, "Name the .npz that holds it in 'constants'.")
        raise OperandError(f"there is no stored value {entry.stored!r}", cure)
    value = _shaped(value, declared)
    value.flags.writeable = False
    return declared, value


def _shaped(value: Array, declared: ValueType) -> Array:
    """A value may be nested as its shape says, flat, or one number for every element."""
    if declared.admits(value.shape):
        return value
    if declared.is_static:
        if value.size == prod(declared.dims) and (value.ndim <= 1 or not value.size):
            return value.reshape(declared.dims)
        if value.ndim == 0 and declared.nbytes <= max_device_bytes():
            return np.full(declared.dims, value)
    problem = f"it is declared as {declared}, but its value has the shape {list(value.shape)}"
    raise OperandError(problem, "Make 'shape' and 'value' agree.")


def read_queues(entries: Mapping[str, QueueEntry]) -> dict[str, Queue]:
    queues = {}
    for name, entry in entries.items():
        try:
            dtype = dtype_named(entry.dtype)
        except OperandError as error:
            raise error.at(f"Queue {name!r}") from None
        queues[name] = Queue(
            size=entry.size,
            dtype=dtype,
            shapes=tuple(map(tuple, entry.shapes)),
            drain=entry.drain,
            host_interval_us=entry.host_interval_us,
        )
    return queues


def queue_entry(queue: Queue) -> QueueEntry:
    return QueueEntry(
        size=queue.size,
        dtype=queue.dtype.name,
        shapes=list(map(list, queue.shapes)),
        drain=queue.drain,
        host_interval_us=queue.host_interval_us,
    )


def read_attr(raw: Any, where: str, constants: Mapping[str, Array]) -> Any:
    """An attribute as it stands, but for an object, which is a tensor."""
    if not isinstance(raw, dict):
        return raw
    _, value = read_tensor(where, typed(raw, TensorEntry, where), constants)
    if value is None:
        raise InputError(f"Field {where!r}", "a tensor attribute has no value", "Add 'value'.")
    return value


def attr_entry(attr: Any) -> Any:
    if isinstance(attr, np.ndarray):
        return TensorEntry(dtype=attr.dtype.name, shape=list(attr.shape), value=array_to_json(attr))
    if isinstance(attr, list | tuple):
        return [attr_entry(item) for item in attr]
    return attr
