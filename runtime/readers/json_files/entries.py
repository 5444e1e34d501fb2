"""The parts that graph JSON and sink JSON share: the version, tensors, queues and attributes."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from runtime.errors import InputError, JsonPath, OperandError, errors_at, suggest
from runtime.graph.inputs import converted
from runtime.graph.model import Queue
from runtime.graph.types import Array, Dim, ValueType, dtype_named
from runtime.readers.arrays import array_from_json, arrays_in
from runtime.readers.bundle import Bundle, File
from runtime.readers.json_files.documents import VERSION, Document, QueueEntry, TensorEntry
from runtime.readers.json_files.typed import field_place, spelled, typed
from runtime.readers.limits import ValueBudget, check_node_limit


def require_readable(raw: Mapping[str, Any], file: File) -> None:
    """Before anything else is read: its version, and the limit on its size."""
    if (version := typed(raw.get("version", VERSION), int, ("version",))) > VERSION:
        problem = f"the file has version {version}, and this tasksink reads up to {VERSION}"
        place = f"Field 'version' of {file.name!r}"
        raise InputError(place, problem, "Upgrade tasksink.", path=("version",))
    for key in "nodes", "tasks":
        if isinstance(raw.get(key), list):
            check_node_limit(len(raw[key]), file.place, key)


class ValueReader:
    """Reads the tensors of one document, and the attributes that hold one."""

    def __init__(self, document: Document, file: File, bundle: Bundle) -> None:
        stored = document.constants
        try:
            self._constants = arrays_in(bundle.companion(stored, file)) if stored else {}
        except InputError as error:
            error.path = ("constants",)
            raise
        self._budget = ValueBudget()

    def tensor(
        self, name: str, entry: TensorEntry, where: JsonPath = ()
    ) -> tuple[ValueType, Array | None]:
        key = "dtype"
        try:
            dtype, key = dtype_named(entry.dtype), "shape"
            shape = None if entry.shape is None else tuple(entry.shape)
            if quoted := next(filter(is_numeral, shape or ()), None):
                raise OperandError(f"its size {quoted!r} is in quotes", "Remove the quotes.")
            declared = ValueType(dtype, shape, entry.sequence)
            declared.check_size()
            key = "value" if entry.stored is None else "stored"
            has_value = entry.value is not None or entry.stored is not None
            return declared, self._value(entry, declared) if has_value else None
        except OperandError as error:
            raise error.at(f"Tensor {name!r}", *where, key) from None

    def attr(self, raw: Any, where: JsonPath) -> Any:
        """An attribute as it stands, but for an object, which is a tensor."""
        if not isinstance(raw, dict):
            return raw
        _, value = self.tensor(spelled(where), typed(raw, TensorEntry, where), where)
        if value is None:
            problem = "a tensor attribute has no value"
            raise InputError(field_place(where), problem, "Add 'value'.", path=where)
        return value

    def _value(self, entry: TensorEntry, declared: ValueType) -> Array:
        if entry.sequence:
            raise OperandError("it is a sequence, which cannot have a value", "Drop the value.")
        if entry.value is not None and entry.stored is not None:
            raise OperandError("it has both 'value' and 'stored'", "Keep one.")
        if entry.stored is None:
            value = array_from_json(entry.value, declared.dtype)
        elif entry.stored in self._constants:
            value = converted(self._constants[entry.stored], declared.dtype)
        else:
            otherwise = "Name the .npz that holds it in 'constants'."
            cure = suggest(entry.stored, self._constants, otherwise)
            raise OperandError(f"there is no stored value {entry.stored!r}", cure)
        is_filler = value.ndim == 0 and declared.is_static
        self._budget.take(declared.nbytes if is_filler else value.nbytes)
        value = np.full(declared.dims, value) if is_filler else _shaped(value, declared)
        value.flags.writeable = False
        return value


def is_numeral(dim: Dim) -> bool:
    """Such a dimension is a size in quotes, which must not pass for a name."""
    return isinstance(dim, str) and bool(re.fullmatch(r"\s*[-+]?\d[\d.]*\s*", dim))


def _shaped(value: Array, declared: ValueType) -> Array:
    """A value may be nested as its shape says, or flat."""
    if declared.admits(value.shape):
        return value
    if declared.is_static and value.size == declared.size and (value.ndim == 1 or not value.size):
        return value.reshape(declared.dims)
    problem = f"it is declared as {declared}, but its value has the shape {list(value.shape)}"
    raise OperandError(problem, "Make 'shape' and 'value' agree.")


def read_queues(entries: Mapping[str, QueueEntry]) -> dict[str, Queue]:
    queues = {}
    for name, entry in entries.items():
        with errors_at(f"Queue {name!r}", "queues", name, "dtype"):
            dtype = dtype_named(entry.dtype)
        queues[name] = Queue(
            size=entry.size,
            dtype=dtype,
            shapes=tuple(map(tuple, entry.shapes)),
            drain=entry.drain,
            host_interval_us=entry.host_interval_us,
        )
    return queues
