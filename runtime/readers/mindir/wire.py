"""MindIR's protobuf schema, and the decoding of its constants and types."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, DType, ValueType, dtype_named
from runtime.ops.onnx_types import ELEMENT_TYPES
from runtime.readers.protobuf_schema import message_class, text_of

Model = message_class(
    "Model",
    {
        "Model": "7 graph Graph; 8 functions Graph*; 12 primitives Primitive*",
        "Graph": "1 node Node*; 2 name bytes; 3 parameter Tensor*; 5 input Value*; 6 output Value*",
        "Node": "1 input bytes*; 2 output bytes*; 4 op_type bytes; 5 attribute Attr*;7 scope bytes",
        "Primitive": "1 name bytes; 2 op_type bytes; 3 attribute Attr*",
        "Value": "1 name bytes; 2 tensor Tensor*; 5 attr_info Attr",
        "Tensor": "1 dims int64*; 2 data_type int32; 7 name bytes; 9 raw_data bytes;"
        "12 external External; 13 ref_key bytes; 16 compression int32",
        "External": "1 location bytes; 2 offset int64; 3 length int64",
        "Attr": "1 name bytes; 2 f float; 3 i int64; 4 d double; 5 s bytes; 8 floats float*;"
        "9 doubles double*; 10 ints int64*; 11 strings bytes*; 12 tensors Tensor*; 16 type int32;"
        "17 values Attr*; 18 sequence Sequence",
        "Sequence": "1 is_dynamic bool",
    },
)

# MindIR took ONNX's numbers up to 16, and added a second float64.
_ELEMENT_TYPES = {n: name for n, name in ELEMENT_TYPES.items() if n <= 16} | {17: "float64"}
_FLOAT, _STRING, _BOOL, _DOUBLE = 1, 8, 9, 11
_INTEGERS = (2, 3, 4, 5, 6, 7, 12, 13)
_TENSORS, _TUPLES, _MONADS, _SCALAR = 19, (20, 21), (23, 24), 39
_UNKNOWN_RANK = [-2]
_EXPORT_AGAIN = "Export the model again, without compression."


@dataclass(frozen=True, slots=True)
class Token:
    """An effect token, or monad. It only orders side effects, which file order does too."""


# The type of a tensor or host number, of a tuple, or None for what holds no data.
Declared: TypeAlias = "ValueType | tuple[Declared, ...] | None"


def element_type(number: int) -> DType:
    if number not in _ELEMENT_TYPES:
        raise OperandError(f"its element type {number} is not supported", _EXPORT_AGAIN)
    return dtype_named(_ELEMENT_TYPES[number])


def scalar_dtype(kind: str) -> DType:
    """Host numbers have one dtype of each kind, so that a loop's counter keeps its own."""
    return dtype_named({"b": "bool", "i": "int64", "u": "int64"}.get(kind, "float32"))


def array_of(tensor: Any, raw: bytes) -> Array:
    if tensor.compression:
        raise OperandError("its data is compressed", _EXPORT_AGAIN)
    try:
        return np.frombuffer(raw, element_type(tensor.data_type)).reshape(tensor.dims)
    except ValueError:
        problem = f"its {len(raw):,} bytes do not fit its shape {list(tensor.dims)}"
        raise OperandError(problem, _EXPORT_AGAIN) from None


def constant_of(attr: Any) -> Any:
    if attr.type in _TUPLES:
        return tuple(map(constant_of, attr.values))
    if attr.type == _TENSORS and attr.tensors:
        tensor = attr.tensors[0]
        has_data = tensor.HasField("raw_data") or 0 in tensor.dims
        return array_of(tensor, tensor.raw_data) if has_data else element_type(tensor.data_type)
    if attr.type == _BOOL or attr.type in _INTEGERS:
        number = next(iter(attr.ints), attr.i)
        return bool(number) if attr.type == _BOOL else number
    if attr.type in (_FLOAT, _DOUBLE):
        return next(iter((*attr.floats, *attr.doubles)), attr.f or attr.d)
    if attr.type == _STRING:
        return text_of(next(iter(attr.strings), attr.s))
    return Token() if attr.type in _MONADS else None


def declared_type(attr: Any) -> Declared:
    if attr.type in _TUPLES:
        # A tuple whose length is known only at run time is a range or a shape.
        if attr.sequence.is_dynamic:
            return ValueType(scalar_dtype("i"), (None,))
        return tuple(map(declared_type, attr.values))
    if attr.type == _SCALAR and attr.tensors and attr.tensors[0].data_type in _ELEMENT_TYPES:
        return ValueType(scalar_dtype(element_type(attr.tensors[0].data_type).kind), ())
    return _tensor_type(attr.tensors[0]) if attr.type == _TENSORS and attr.tensors else None


def formal_type(value: Any) -> Declared:
    return _tensor_type(value.tensor[0]) if value.tensor else declared_type(value.attr_info)


def _tensor_type(tensor: Any) -> ValueType:
    shape = tuple(None if dim < 0 else dim for dim in tensor.dims)
    return ValueType(
        element_type(tensor.data_type), None if tensor.dims == _UNKNOWN_RANK else shape
    )
