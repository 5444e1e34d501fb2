"""ONNX's numbers for element types, without importing `onnx`."""

from runtime.errors import OperandError
from runtime.graph.types import DType, dtype_named

_STRING = 8
ELEMENT_TYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    14: "complex64",
    15: "complex128",
    16: "bfloat16",
    17: "float8_e4m3fn",
    18: "float8_e4m3fnuz",
    19: "float8_e5m2",
    20: "float8_e5m2fnuz",
    21: "uint4",
    22: "int4",
    23: "float4_e2m1fn",
    24: "float8_e8m0fnu",
    25: "uint2",
    26: "int2",
    27: "float6_e2m3fn",
    28: "float6_e3m2fn",
}
_NUMBERS = {name: number for number, name in ELEMENT_TYPES.items()}
_CURE = "Use a numeric or bool type."


def dtype_of(elem_type: int) -> DType:
    if elem_type == _STRING:
        raise OperandError(
            "the device does not hold strings", "Turn the text into numbers outside the model."
        )
    if elem_type not in ELEMENT_TYPES:
        raise OperandError(f"{elem_type!r} is not one of ONNX's element types", _CURE)
    return dtype_named(ELEMENT_TYPES[elem_type])


def elem_type_of(dtype: DType) -> int:
    if dtype.name not in _NUMBERS:
        raise OperandError(f"ONNX has no element type for {dtype.name}", _CURE)
    return _NUMBERS[dtype.name]
