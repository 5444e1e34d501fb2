"""Linear quantization."""

from functools import partial

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, DType, Shape, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.onnx_types import dtype_of
from runtime.ops.operands import FLOAT32, axis_in, input_of_kind, kind_of, shared_dtype
from runtime.ops.registry import FLOATS, INTEGERS, NUMBERS, operator
from runtime.ops.steps import Steps, constant, copy, stepped

_UINT8: DType = np.dtype(np.uint8)


def _parameter_shape(call: OpCall) -> Shape:
    """The shape in which the scale and zero point broadcast against the data."""
    data, step, zero = call.input(0), call.input(1), call.optional_input(2)
    if zero is not None and zero.size != step.size:
        raise OperandError(
            f"the scale is {step} but the zero point is {zero}", "Give them the same shape."
        )
    if step.size == 1:
        return ()
    axis = axis_in(call.attrs.get("axis", 1), len(data.dims))
    if step.shape != (data.dims[axis],):
        raise OperandError(
            f"the scale {step} does not fit axis {axis} of {data}",
            f"Give one value, or {data.dims[axis]}.",
        )
    return (-1, *[1] * (len(data.dims) - axis - 1))


def _quantize(x: Array, step: Array, zero: Array | None, out: Array, levels: Array) -> Steps:
    yield partial(np.divide, x, step, levels)
    yield from saturate(levels, zero, out)


def saturate(levels: Array, zero: Array | None, out: Array) -> Steps:
    """Rounds `levels` in place, adds the zero point and clips to the range of `out`."""
    limits = np.iinfo(out.dtype)
    yield partial(np.rint, levels, levels)
    if zero is not None:
        yield partial(np.add, levels, zero, levels)
    yield partial(levels.clip, constant(limits.min, levels), constant(limits.max, levels), levels)
    yield copy(levels, out)


@operator("QuantizeLinear", inputs=(2, 3), kinds=NUMBERS)
def quantize_linear(call: OpCall) -> Kernel | None:
    data, zero_type, asked = call.input(0), call.optional_input(2), call.attrs.get("output_dtype")
    target = zero_type.dtype if zero_type else dtype_of(asked) if asked else _UINT8
    is_special = call.attrs.get("block_size") or call.attrs.get("precision")
    is_float32 = data.dtype == call.input(1).dtype == FLOAT32
    if is_special or not is_float32 or kind_of(target) not in ("i", "u") or target.itemsize > 2:
        return None
    shape = _parameter_shape(call)

    def steps(x: Array, step: Array, zero: Array | None, out: Array, levels: Array) -> Steps:
        zero = None if zero is None else zero.reshape(shape)
        return _quantize(x, step.reshape(shape), zero, out, levels)

    result = ValueType(target, data.shape)
    return stepped(steps, result, reads=3, scratch=[data], flops=4 * data.size)


def centred(x: Array, zero: Array | None, shape: Shape, out: Array) -> Steps:
    """Converts to floats and takes off the zero point, if there is one that is not 0."""
    yield copy(x, out)
    if zero is not None:
        yield lambda: zero.any() and np.subtract(out, zero.reshape(shape).astype(out.dtype), out)


@operator("DequantizeLinear", inputs=(2, 3), kinds=INTEGERS)
def dequantize_linear(call: OpCall) -> Kernel | None:
    if call.attrs.get("block_size") or call.attrs.get("output_dtype"):
        return None
    shared_dtype(call, (0, 2))
    shape = _parameter_shape(call)

    def steps(x: Array, step: Array, zero: Array | None, out: Array) -> Steps:
        yield from centred(x, zero, shape, out)
        yield partial(np.multiply, out, step.reshape(shape), out)

    result = ValueType(input_of_kind(call, 1, FLOATS).dtype, call.input(0).shape)
    return stepped(steps, result, reads=3, flops=2 * result.size)


@operator("DynamicQuantizeLinear", inputs=1, kinds=FLOATS)
def dynamic_quantize_linear(call: OpCall) -> Kernel:
    data = call.input(0)

    def calibrate(x: Array, step: Array, zero: Array) -> None:
        low, high = x.min(initial=0), x.max(initial=0)
        step[...] = (high - low) / 255 if high != low else 1
        zero[...] = np.rint(-low / step).clip(0, 255)

    def steps(x: Array, out: Array, step: Array, zero: Array, levels: Array) -> Steps:
        yield partial(calibrate, x, step, zero)
        yield from _quantize(x, step, zero, out, levels)

    outputs = ValueType(_UINT8, data.shape), ValueType(FLOAT32, ()), ValueType(_UINT8, ())
    return stepped(steps, *outputs, scratch=[data], flops=6 * data.size)
