"""Elementwise primitives, on tensors and on host numbers alike."""

from typing import Any

import numpy as np

from runtime.graph.types import is_float
from runtime.readers.mindir.emitter import Call, Emitter, Tensor, dtype_of, primitive, shape_of
from runtime.readers.mindir.formulas import in_float32

_SAME_NAME = (
    "Abs Acos Asin Atan Ceil Cos Cosh Erf Exp Floor Log Mish Neg Reciprocal Sigmoid Sign "
    "Sin Sinh Softplus Softsign Sqrt Tan Tanh"
)
_UNARY = {name: name for name in _SAME_NAME.split()} | {
    "ACos": "Acos",
    "ReLU": "Relu",
    "HSwish": "HardSwish",
    "SeLU": "Selu",
    "LogicalNot": "Not",
    "BoolNot": "Not",
    "bool_not": "Not",
    "ScalarUsub": "Neg",
    "ScalarUadd": "Identity",
    "ScalarBool": "Identity",
    "Inv": "Reciprocal",
}


def _spellings(table: dict[str, str]) -> dict[str, str]:
    return {name: op for op, names in table.items() for name in names.split()}


_BINARY = _spellings(
    {
        "Add": "Add Adds ScalarAdd",
        "Sub": "Sub ScalarSub",
        "Mul": "Mul Muls ScalarMul",
        "Div": "Div Divs RealDiv ScalarDiv",
        "Pow": "Pow PowTensorScalar PowScalarTensor ScalarPow",
        "Max": "Maximum ScalarMax",
        "Min": "Minimum ScalarMin",
        "And": "LogicalAnd",
        "Or": "LogicalOr",
        "Xor": "LogicalXor",
    }
)
_COMPARISONS = _spellings(
    {
        "Less": "Less LessScalar ScalarLt",
        "LessOrEqual": "LessEqual LessEqualScalar ScalarLe",
        "Greater": "Greater GreaterScalar ScalarGt",
        "GreaterOrEqual": "GreaterEqual GreaterEqualScalar ScalarGe",
        "Equal": "Equal EqScalar ScalarEq NotEqual NeScalar",
    }
)


def cast_operands(emit: Emitter, call: Call, count: int) -> list[Tensor]:
    return [emit.cast(operand, call.dtype) for operand in call.inputs[:count]]


@primitive(*_UNARY)
def unary(emit: Emitter, call: Call) -> Any:
    return emit.op(_UNARY[call.op], *cast_operands(emit, call, 1))


@primitive("Round")
@in_float32
def round_to_decimals(emit: Emitter, call: Call) -> Any:
    (x,) = cast_operands(emit, call, 1)
    if not (decimals := call.option(1, "decimals", 0)):
        return emit.op("Round", x)
    scale = emit.cast(10.0**decimals, call.dtype)
    return emit.op("Div", emit.op("Round", emit.op("Mul", x, scale)), scale)


@primitive(*_BINARY)
def binary(emit: Emitter, call: Call) -> Any:
    op = _BINARY[call.op]
    if call.dtype.kind == "b":
        op = {"Add": "Or", "Max": "Or", "Mul": "And", "Min": "And"}.get(op, op)
    return emit.op(op, *cast_operands(emit, call, 2))


@primitive("AddN")
def add_all(emit: Emitter, call: Call) -> Any:
    return emit.op("Sum", *call.inputs[0])


@primitive("AddExt", "SubExt", "AddScalar", "SubScalar")
def scaled(emit: Emitter, call: Call) -> Any:
    x, y = cast_operands(emit, call, 2)
    factor = call.operand(2, "alpha", 1)
    if isinstance(factor, Tensor) or factor != 1:
        y = emit.op("Mul", y, emit.cast(factor, call.dtype))
    return emit.op(call.op[:3], x, y)


@primitive(*_COMPARISONS)
def comparison(emit: Emitter, call: Call) -> Any:
    # A host number gives way to a tensor of its own kind, and any integer to a float.
    kinds = [x if isinstance(x, int | float) else dtype_of(x) for x in call.inputs]
    floats = [kind for kind, x in zip(kinds, call.inputs, strict=True) if is_float(dtype_of(x))]
    if floats and all(isinstance(kind, float) for kind in floats):
        floats = [dtype_of(floats[0])]
    common = np.result_type(*(floats or kinds))
    if common.kind == "b" and _COMPARISONS[call.op] != "Equal":
        common = np.dtype(np.uint8)
    result = emit.op(_COMPARISONS[call.op], *(emit.cast(x, common) for x in call.inputs))
    return emit.op("Not", result) if call.op in ("NotEqual", "NeScalar") else result


@primitive("Square", "SiLU")
def times_self(emit: Emitter, call: Call) -> Any:
    (x,) = cast_operands(emit, call, 1)
    return emit.op("Mul", x, x if call.op == "Square" else emit.op("Sigmoid", x))


@primitive("Rsqrt")
@in_float32
def reciprocal_root(emit: Emitter, call: Call) -> Any:
    return emit.op("Reciprocal", emit.op("Sqrt", *cast_operands(emit, call, 1)))


@primitive("GeLU", "Gelu", "GeluExt")
def gelu(emit: Emitter, call: Call) -> Any:
    is_exact = call.op == "GeluExt" and call.option(1, "approximate", 0) in (0, "none")
    return emit.op("Gelu", call.inputs[0], approximate="none" if is_exact else "tanh")


@primitive("HSigmoid")
def hard_sigmoid(emit: Emitter, call: Call) -> Any:
    return emit.op("HardSigmoid", call.inputs[0], alpha=1 / 6, beta=0.5)


@primitive("Elu", "EluExt", "LeakyReLUExt")
def with_alpha(emit: Emitter, call: Call) -> Any:
    op = "Elu" if call.op.startswith("Elu") else "LeakyRelu"
    return emit.op(op, call.inputs[0], alpha=float(call.option(1, "alpha", 1.0)))


@primitive("ReLU6", "ClampScalar", "ClampTensor", "ClipByValue")
def clamp(emit: Emitter, call: Call) -> Any:
    (x,) = cast_operands(emit, call, 1)
    for op, bound in zip(("Max", "Min"), call.inputs[1:3] or (0, 6), strict=False):
        x = x if bound is None else emit.op(op, x, emit.cast(bound, call.dtype))
    return Tensor(x.name)


@primitive("PReLU")
def parametric_relu(emit: Emitter, call: Call) -> Any:
    x, slope = call.inputs
    return emit.op("PRelu", x, by_channel(emit, slope, x))


def by_channel(emit: Emitter, vector: Any, x: Any) -> Any:
    """`vector` made to broadcast along axis 1 of `x`."""
    rank = len(shape_of(x))
    return emit.op("Reshape", vector, (-1,) + (1,) * (rank - 2)) if rank > 2 else vector


@primitive("Select")
def select(emit: Emitter, call: Call) -> Any:
    return emit.op("Where", call.inputs[0], *(emit.cast(x, call.dtype) for x in call.inputs[1:]))


@primitive("MaskedFill", "MaskedFillScalar")
def masked_fill(emit: Emitter, call: Call) -> Any:
    x, mask, value = call.inputs
    return emit.op("Where", mask, emit.cast(value, call.dtype), x)
