"""Divisions that round, and their remainders."""

from typing import Any

import numpy as np

from runtime.graph.types import is_float
from runtime.readers.mindir.emitter import Call, Emitter, primitive
from runtime.readers.mindir.formulas import Term
from runtime.readers.mindir.primitives.arithmetic import cast_operands

_TRUNCATE, _FLOOR = 1, 2


def _float_operands(emit: Emitter, call: Call) -> list[Term]:
    """MindSpore divides tensors in float64, where 1 / float32(0.1) does not round up to 10."""
    dtype = call.dtype if call.op.startswith("Scalar") else np.dtype(np.float64)
    return [Term.of(emit, operand, dtype) for operand in cast_operands(emit, call, 2)]


@primitive("FloorDiv", "FloorDivScalar", "ScalarFloorDiv")
def floor_divide(emit: Emitter, call: Call) -> Any:
    if is_float(call.dtype):
        x, y = _float_operands(emit, call)
        return (x / y).op("Floor").tensor
    x, y = (Term(emit, operand, call.dtype) for operand in cast_operands(emit, call, 2))
    # Div rounds towards zero, which is up where the two kinds of remainder differ.
    is_down = x.op("Mod", y).op("Equal", x.op("Mod", y, fmod=1))
    return (x / y - emit.op("Not", is_down.tensor)).tensor


@primitive(
    "FloorMod",
    "RemainderTensorScalar",
    "RemainderTensorTensor",
    "RemainderScalarTensor",
    "ScalarMod",
)
def remainder(emit: Emitter, call: Call) -> Any:
    if not is_float(call.dtype):
        return emit.op("Mod", *cast_operands(emit, call, 2))
    x, y = _float_operands(emit, call)
    return (x - (x / y).op("Floor") * y).tensor


def _truncated(x: Term) -> Term:
    return x.op("Sign") * x.op("Abs").op("Floor")


@primitive("DivMod", "DivMods", "TruncateDiv")
def rounded_divide(emit: Emitter, call: Call) -> Any:
    mode = _TRUNCATE if call.op == "TruncateDiv" else call.option(2, "rounding_mode")
    if mode == _FLOOR:
        return floor_divide(emit, call)
    quotient = Term(emit, emit.op("Div", *cast_operands(emit, call, 2)), call.dtype)
    return (_truncated(quotient) if mode == _TRUNCATE and is_float(call.dtype) else quotient).tensor


@primitive("Mod")
def truncated_remainder(emit: Emitter, call: Call) -> Any:
    if not is_float(call.dtype):
        return emit.op("Mod", *cast_operands(emit, call, 2), fmod=1)
    x, y = _float_operands(emit, call)
    return (x - _truncated(x / y) * y).tensor
