"""Reshape and its relatives, which keep the order of the elements, and Shape and Size."""

from math import prod

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, Shape, ValueType, format_shape
from runtime.ops.kernel import ComputeDependentKernel, Kernel, OpCall
from runtime.ops.operands import INT64, axes_in, axis_in, check_count, ints, optional_ints
from runtime.ops.registry import ANY_KIND, operator
from runtime.ops.steps import Steps, copy, stepped


def _reshaped(data: ValueType, shape: Shape) -> Kernel:
    def steps(x: Array, out: Array) -> Steps:
        yield copy(x.reshape(shape), out)

    return stepped(steps, ValueType(data.dtype, shape), overlap_safe=True)


@operator("Identity", inputs=1)
def identity(call: OpCall) -> Kernel | ComputeDependentKernel:
    check_count("output", len(call.wanted), 1, 1)
    data = call.input(0)
    if data.sequence:
        return ComputeDependentKernel(outputs=(data,), compute=lambda buffers: buffers.inputs[:1])
    return _reshaped(data, data.dims)


@operator("Reshape", inputs=(1, 2), depends=(1,), kinds=ANY_KIND)
def reshape(call: OpCall) -> Kernel:
    data, asked = call.input(0), ints(call, 1, "shape")
    shape = list(asked)
    if not call.attrs.get("allowzero"):
        for axis, size in enumerate(data.dims[: len(shape)]):
            shape[axis] = shape[axis] or size
    if shape.count(-1) == 1 and (others := -prod(shape)) > 0:
        shape[shape.index(-1)] = data.size // others
    if prod(shape) != data.size or min(shape, default=0) < 0:
        raise OperandError(
            f"{data} has {data.size} elements, which do not fill the shape {asked}",
            f"Give sizes whose product is {data.size}; one of them may be -1.",
        )
    return _reshaped(data, tuple(shape))


@operator("Flatten", inputs=1, kinds=ANY_KIND)
def flatten(call: OpCall) -> Kernel:
    data, axis = call.input(0), call.attrs.get("axis", 1)
    if axis != len(data.dims):
        axis = axis_in(axis, len(data.dims))
    return _reshaped(data, (prod(data.dims[:axis]), prod(data.dims[axis:])))


@operator("Squeeze", inputs=(1, 2), depends=(1,), kinds=ANY_KIND)
def squeeze(call: OpCall) -> Kernel:
    data, asked = call.input(0), optional_ints(call, 1, "axes")
    if asked is None:
        return _reshaped(data, tuple(size for size in data.dims if size != 1))
    axes = axes_in(asked, len(data.dims))
    if any(data.dims[axis] != 1 for axis in axes):
        raise OperandError(
            f"the axes {asked} of {format_shape(data.shape)} do not all have size 1",
            "Squeeze only axes of size 1.",
        )
    return _reshaped(data, tuple(size for axis, size in enumerate(data.dims) if axis not in axes))


@operator("Unsqueeze", inputs=(1, 2), depends=(1,), kinds=ANY_KIND)
def unsqueeze(call: OpCall) -> Kernel:
    data, asked = call.input(0), ints(call, 1, "axes")
    shape = list(data.dims)
    for axis in sorted(axes_in(asked, len(shape) + len(asked))):
        shape.insert(axis, 1)
    return _reshaped(data, tuple(shape))


@operator("Shape", "Size", inputs=1, kinds=ANY_KIND)
def measure(call: OpCall) -> Kernel:
    data = call.input(0)
    span = slice(call.attrs.get("start"), call.attrs.get("end"))
    answer = np.array(data.size if call.op == "Size" else data.dims[span], INT64)

    def steps(out: Array) -> Steps:
        yield copy(answer, out)

    return stepped(
        steps, ValueType.of(answer), reads=0, bytes_moved=answer.nbytes, overlap_safe=True
    )
