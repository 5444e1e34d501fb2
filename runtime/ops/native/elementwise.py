"""Arithmetic, comparisons and logic, element by element with broadcasting."""

from collections.abc import Callable
from functools import partial

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, DType, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.operands import (
    BOOL,
    broadcast,
    check_single,
    input_of_kind,
    input_shapes,
    shared_dtype,
)
from runtime.ops.registry import ANY_KIND, BOOLS, FLOATS, INTEGERS, NUMBERS, Rule, operator
from runtime.ops.steps import Steps, constant, copy, folded, stepped

_UNARY: dict[str, tuple[np.ufunc, str]] = {
    "Abs": (np.absolute, NUMBERS),
    "Acos": (np.arccos, FLOATS),
    "Acosh": (np.arccosh, FLOATS),
    "Asin": (np.arcsin, FLOATS),
    "Asinh": (np.arcsinh, FLOATS),
    "Atan": (np.arctan, FLOATS),
    "Atanh": (np.arctanh, FLOATS),
    "BitwiseNot": (np.invert, INTEGERS),
    "Ceil": (np.ceil, FLOATS),
    "Cos": (np.cos, FLOATS),
    "Cosh": (np.cosh, FLOATS),
    "Exp": (np.exp, FLOATS),
    "Expm1": (np.expm1, FLOATS),
    "Floor": (np.floor, FLOATS),
    "Log": (np.log, FLOATS),
    "Log1p": (np.log1p, FLOATS),
    "Neg": (np.negative, NUMBERS),
    "Not": (np.logical_not, BOOLS),
    "Reciprocal": (np.reciprocal, FLOATS),
    "Round": (np.rint, FLOATS),
    "Sign": (np.sign, NUMBERS),
    "Sin": (np.sin, FLOATS),
    "Sinh": (np.sinh, FLOATS),
    "Sqrt": (np.sqrt, FLOATS),
    "Tan": (np.tan, FLOATS),
    "Tanh": (np.tanh, FLOATS),
}
_BINARY: dict[str, tuple[np.ufunc, str]] = {
    "Add": (np.add, NUMBERS),
    "And": (np.logical_and, BOOLS),
    "BitwiseAnd": (np.bitwise_and, INTEGERS),
    "BitwiseOr": (np.bitwise_or, INTEGERS),
    "BitwiseXor": (np.bitwise_xor, INTEGERS),
    "Mul": (np.multiply, NUMBERS),
    "Or": (np.logical_or, BOOLS),
    "Sub": (np.subtract, NUMBERS),
    "Xor": (np.logical_xor, BOOLS),
}
_COMPARISONS: dict[str, tuple[np.ufunc, str]] = {
    "Equal": (np.equal, NUMBERS + BOOLS),
    "Greater": (np.greater, NUMBERS),
    "GreaterOrEqual": (np.greater_equal, NUMBERS),
    "Less": (np.less, NUMBERS),
    "LessOrEqual": (np.less_equal, NUMBERS),
}
_FOLDS: dict[str, np.ufunc] = {"Max": np.maximum, "Mean": np.add, "Min": np.minimum, "Sum": np.add}


def _result_type(call: OpCall, dtype: DType | None = None) -> ValueType:
    if "axis" in call.attrs:
        raise OperandError(
            "broadcasting along the attribute 'axis' ended with opset 6, and is not supported",
            "Convert the model to opset 9 or later.",
        )
    return ValueType(shared_dtype(call) if dtype is None else dtype, broadcast(*input_shapes(call)))


def _ufunc_kernel(ufunc: Callable[..., object], call: OpCall, dtype: DType | None = None) -> Kernel:
    result = _result_type(call, dtype)
    return Kernel(
        outputs=(result,),
        bind=lambda buffers: partial(ufunc, *buffers.inputs, buffers.outputs[0]),
        flops=result.size,
        overlap_safe=True,
    )


def _comparison(ufunc: np.ufunc, call: OpCall) -> Kernel:
    shared_dtype(call)
    return _ufunc_kernel(ufunc, call, BOOL)


def _register(
    table: dict[str, tuple[np.ufunc, str]], make: Callable[[np.ufunc, OpCall], Kernel]
) -> None:
    for name, (ufunc, kinds) in table.items():
        rule: Rule = partial(make, ufunc)
        operator(name, inputs=ufunc.nin, kinds=kinds)(rule)


_register(_UNARY | _BINARY, _ufunc_kernel)
_register(_COMPARISONS, _comparison)


@operator("IsNaN", inputs=1, kinds=FLOATS)
def is_nan(call: OpCall) -> Kernel:
    return _ufunc_kernel(np.isnan, call, BOOL)


@operator("IsInf", inputs=1, kinds=FLOATS)
def is_inf(call: OpCall) -> Kernel:
    positive, negative = (call.attrs.get(f"detect_{side}", 1) for side in ("positive", "negative"))
    if positive and negative:
        return _ufunc_kernel(np.isinf, call, BOOL)
    # Nothing equals NaN, which serves when neither sign is to be detected.
    sought = np.inf if positive else -np.inf if negative else np.nan
    return _ufunc_kernel(partial(np.equal, sought), call, BOOL)


def _refuse_zero(divisor: Array) -> None:
    if not divisor.all():
        raise OperandError("an integer is divided by zero", "Keep zeros out of the divisor.")


@operator("Div", inputs=2, kinds=NUMBERS)
def divide(call: OpCall) -> Kernel:
    result = _result_type(call)
    if result.dtype.kind not in INTEGERS:
        return _ufunc_kernel(np.divide, call)

    def steps(dividend: Array, divisor: Array, out: Array) -> Steps:
        # NumPy rounds down and ONNX towards zero. They agree once the remainder is taken off.
        yield partial(_refuse_zero, divisor)
        yield partial(np.fmod, dividend, divisor, out)
        yield partial(np.subtract, dividend, out, out)
        yield partial(np.floor_divide, out, divisor, out)

    return stepped(steps, result, reads=2, flops=result.size)


@operator("Mod", inputs=2, kinds=NUMBERS)
def modulo(call: OpCall) -> Kernel:
    result = _result_type(call)

    def steps(dividend: Array, divisor: Array, out: Array) -> Steps:
        if out.dtype.kind in INTEGERS:
            yield partial(_refuse_zero, divisor)
        yield partial(np.fmod if call.attrs.get("fmod") else np.mod, dividend, divisor, out)

    return stepped(steps, result, reads=2, flops=result.size, overlap_safe=True)


@operator("Pow", inputs=2, kinds=NUMBERS)
def power(call: OpCall) -> Kernel:
    input_of_kind(call, 1, NUMBERS)
    result = _result_type(call, call.input(0).dtype)
    known = call.value(1)
    fixed = known.item() if known is not None and known.size == 1 else None

    def steps(base: Array, exponent: Array, out: Array) -> Steps:
        if fixed in (2, 3):
            yield partial(np.square, base, out)
            if fixed == 3:
                yield partial(np.multiply, out, base, out)
        elif base.dtype.kind in INTEGERS and exponent.dtype.kind in INTEGERS:
            yield partial(_integer_power, base, exponent, out)
        else:
            yield partial(np.power, base, exponent, out, casting="unsafe")

    return stepped(steps, result, reads=2, flops=result.size)


def _integer_power(base: Array, exponent: Array, out: Array) -> None:
    # NumPy refuses negative exponents. Their results truncate to 0 unless the base is 1 or -1.
    np.power(base, np.where(exponent < 0, exponent & 1, exponent), out, casting="unsafe")
    np.copyto(out, 0, where=(exponent < 0) & (np.abs(base) != 1))


@operator(*_FOLDS, inputs=(1, None), kinds=NUMBERS)
def fold(call: OpCall) -> Kernel:
    if call.op == "Mean":
        input_of_kind(call, 0, FLOATS)
    result, count = _result_type(call), len(call.inputs)

    def steps(*views: Array) -> Steps:
        *terms, out = views
        yield from folded(_FOLDS[call.op], terms, out)
        if call.op == "Mean":
            yield partial(np.divide, out, constant(count, out), out)

    return stepped(
        steps, result, reads=count, flops=result.size * (count - 1), overlap_safe=count < 3
    )


@operator("Where", inputs=3, kinds=ANY_KIND)
def where(call: OpCall) -> Kernel:
    input_of_kind(call, 0, BOOLS)
    result = _result_type(call, shared_dtype(call, (1, 2)))

    def steps(condition: Array, if_true: Array, if_false: Array, out: Array) -> Steps:
        yield copy(if_false, out)
        yield partial(np.copyto, out, if_true, where=condition)

    return stepped(steps, result, reads=3, flops=result.size)


@operator("Clip", inputs=(1, 3), kinds=NUMBERS)
def clip(call: OpCall) -> Kernel:
    shared_dtype(call)
    check_single(call, 1, 2)
    data = call.input(0)

    def bound(given: Array | None, attr: str, like: Array) -> Array | None:
        if given is not None:
            return given.reshape(())
        return constant(call.attrs[attr], like) if attr in call.attrs else None

    def steps(x: Array, low: Array | None, high: Array | None, out: Array) -> Steps:
        low, high = bound(low, "min", x), bound(high, "max", x)
        yield copy(x, out) if low is None and high is None else partial(x.clip, low, high, out)

    return stepped(steps, data, reads=3, flops=2 * data.size, overlap_safe=True)
