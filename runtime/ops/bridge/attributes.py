"""Checks attributes against an operator's schema."""

import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from onnx.defs import OpSchema

from runtime.errors import OperandError, listing, suggest
from runtime.graph.model import Graph
from runtime.graph.types import dtype_named, int_if_whole
from runtime.ops.onnx_types import elem_type_of

_DTYPE_ATTRS = frozenset({"to", "dtype", "output_dtype", "output_datatype", "stash_type"})


def _integer(value: Any) -> int | None:
    value = int_if_whole(value)
    return int(value) if isinstance(value, int) and -(2**63) <= value < 2**63 else None


def _number(value: Any) -> float | None:
    return float(value) if isinstance(value, float) or _integer(value) is not None else None


def _instance_of(kind: type) -> Callable[[Any], Any]:
    return lambda value: value if isinstance(value, kind) else None


# For each type of attribute: its name in messages, and a conversion that gives None on failure.
_CONVERSIONS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "INT": ("an integer", _integer),
    "FLOAT": ("a number", _number),
    "STRING": ("a string", _instance_of(str)),
    "TENSOR": ("a tensor", _instance_of(np.ndarray)),
    "GRAPH": ("a graph", _instance_of(Graph)),
}


def coerced_attrs(schema: OpSchema, opset: int, attrs: Mapping[str, Any]) -> dict[str, Any]:
    declared: dict[str, Any] = schema.attributes
    for name in attrs:
        if name not in declared:
            raise OperandError(
                f"{schema.name} has no attribute {name!r} in opset {opset}",
                _cure_for_unknown(name, schema),
            )
    for name, attribute in declared.items():
        if attribute.required and name not in attrs:
            raise OperandError(f"the attribute {name!r} is missing", "Add it to the node's attrs.")
    return {name: _coerced(name, declared[name].type.name, value) for name, value in attrs.items()}


def _cure_for_unknown(name: str, schema: OpSchema) -> str:
    for index, formal in enumerate(schema.inputs):
        if formal.name == name:
            return f"Pass it as input {index}."
    return suggest(name, schema.attributes, f"Its attributes are: {listing(schema.attributes)}.")


def _coerced(name: str, type_name: str, value: Any) -> Any:
    if name in _DTYPE_ATTRS and type_name == "INT" and isinstance(value, str):
        return elem_type_of(dtype_named(value))
    item_type = type_name.removesuffix("S")
    if item_type not in _CONVERSIONS:
        raise OperandError(
            f"the attribute {name!r} holds a {item_type.lower()}, which is not supported",
            "Leave it out, or use a dense tensor.",
        )
    expected, convert = _CONVERSIONS[item_type]
    if item_type == type_name:
        if (converted := convert(value)) is not None:
            return converted
    else:
        expected = f"a list, each item {expected}"
        if isinstance(value, list | tuple):
            items = [convert(item) for item in value]
            if all(item is not None for item in items):
                return items
    raise OperandError(f"the attribute {name!r} is {reprlib.repr(value)}", f"Make it {expected}.")
