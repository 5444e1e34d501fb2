"""ConstantOfShape, Range and OneHot."""

import math
from functools import partial

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.operands import (
    FLOAT32,
    INT64,
    axis_in,
    check_shape,
    check_single,
    input_of_kind,
    ints,
    known_value,
    shared_dtype,
    sizes,
)
from runtime.ops.registry import ANY_KIND, NUMBERS, operator
from runtime.ops.steps import Steps, around, copy, stepped


@operator("ConstantOfShape", inputs=1, depends=(0,), kinds=ANY_KIND)
def constant_of_shape(call: OpCall) -> Kernel:
    value: Array = call.attrs.get("value", np.zeros(1, FLOAT32))
    if value.size != 1:
        raise OperandError(
            f"the attribute 'value' is {ValueType.of(value)}", "Give it exactly one element."
        )
    result = ValueType(value.dtype, sizes(ints(call, 0), "shape"))
    return stepped(lambda out: [copy(value.reshape(()), out)], result, reads=0, overlap_safe=True)


@operator("Range", inputs=3, depends=(0, 1, 2), kinds=NUMBERS)
def range_(call: OpCall) -> Kernel:
    dtype = shared_dtype(call)
    check_single(call, 0, 1, 2)
    start, limit, delta = (known_value(call, index).item() for index in range(3))
    if not delta or not math.isfinite((limit - start) / delta):
        raise OperandError(
            f"the range from {start} to {limit} in steps of {delta} has no end",
            "Use finite bounds and a step other than 0.",
        )
    if dtype.kind in "iu":
        count = -((start - limit) // delta)
    else:
        # Subtracting in the tensors' own precision agrees with ONNX's shape inference.
        count = math.ceil(float(dtype.type(limit - start)) / delta)

    def steps(out: Array) -> Steps:
        yield lambda: np.multiply(np.arange(count), delta, out, casting="unsafe")
        yield partial(np.add, out, start, out)

    result = ValueType(dtype, (max(0, count),))
    return stepped(steps, result, reads=0, flops=2 * result.size)


@operator("OneHot", inputs=3, depends=(1,), kinds=ANY_KIND)
def one_hot(call: OpCall) -> Kernel:
    shape = input_of_kind(call, 0, NUMBERS).dims
    input_of_kind(call, 1, NUMBERS)
    check_single(call, 1)
    check_shape(call, 2, "pair of values", (2,))
    asked = known_value(call, 1).item()
    if not 0 <= asked < math.inf:
        raise OperandError(f"the depth is {asked}", "Give the number of classes.")
    depth, axis = int(asked), axis_in(call.attrs.get("axis", -1), len(shape) + 1)
    outer, _, inner = around(shape, axis, axis)

    def mark(indices: Array, values: Array, out: Array) -> None:
        classes = indices.astype(INT64)
        before, after = ((classes >= -depth) & (classes < depth)).nonzero()
        out[before, classes[before, after], after] = values[1]

    def steps(indices: Array, _: Array, values: Array, out: Array) -> Steps:
        yield copy(values[:1], out)
        yield partial(mark, indices.reshape(outer, inner), values, out.reshape(outer, depth, inner))

    result = ValueType(call.input(2).dtype, (*shape[:axis], depth, *shape[axis:]))
    return stepped(steps, result, reads=3)
