"""Operators that make a tensor from a few numbers."""

import math
from functools import partial

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.operands import FLOAT32, check_single, ints, known_value, shared_dtype, sizes
from runtime.ops.registry import ANY_KIND, NUMBERS, operator
from runtime.ops.steps import Steps, copy, stepped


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
