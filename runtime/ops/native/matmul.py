"""Matrix products."""

from functools import partial

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, Shape, ValueType, format_shape
from runtime.ops.kernel import Kernel, Launch, OpCall
from runtime.ops.operands import broadcast, check_broadcasts_to, input_of_rank, shared_dtype
from runtime.ops.registry import NUMBERS, operator
from runtime.ops.steps import Steps, stepped


def product_shape(left: Shape, right: Shape) -> Shape:
    rows = right[-2] if len(right) > 1 else right[0]
    if left[-1] != rows:
        raise OperandError(
            f"{format_shape(left)} has {left[-1]} columns "
            f"but {format_shape(right)} has {rows} rows",
            f"Give the second matrix {left[-1]} rows; it may need transposing.",
        )
    columns = right[-1:] if len(right) > 1 else ()
    return (*broadcast(left[:-2], right[:-2]), *left[-2:-1], *columns)


def multiply(left: Array, right: Array, out: Array) -> Launch:
    if left.ndim > 2 and right.ndim == 2 and left.size and left.flags.c_contiguous:
        # One tall product packs the shared matrix once, rather than once for each of the batch.
        left, out = left.reshape(-1, left.shape[-1]), out.reshape(-1, out.shape[-1])
    return partial(np.matmul, left, right, out)


@operator("MatMul", inputs=2, kinds=NUMBERS)
def matmul(call: OpCall) -> Kernel:
    left, right = input_of_rank(call, 0, 1).dims, input_of_rank(call, 1, 1).dims
    result = ValueType(shared_dtype(call), product_shape(left, right))
    flops = 2 * result.size * left[-1]
    return stepped(lambda *views: [multiply(*views)], result, reads=2, flops=flops)


@operator("Gemm", inputs=(2, 3), kinds=NUMBERS)
def gemm(call: OpCall) -> Kernel:
    left = input_of_rank(call, 0, *((2, 2) if call.opset < 29 else (1, None))).dims
    right = input_of_rank(call, 1, 2, 2).dims
    flip_left, flip_right = call.attrs.get("transA") and len(left) > 1, call.attrs.get("transB")
    if flip_left:
        left = (*left[:-2], left[-1], left[-2])
    result = ValueType(
        shared_dtype(call), product_shape(left, right[::-1] if flip_right else right)
    )
    check_broadcasts_to(call, 2, result.dims)
    alpha, beta = call.attrs.get("alpha", 1.0), call.attrs.get("beta", 1.0)

    def steps(a: Array, b: Array, bias: Array | None, out: Array, scaled: Array | None) -> Steps:
        yield multiply(a.mT if flip_left else a, b.T if flip_right else b, out)
        if alpha != 1:
            yield partial(np.multiply, out, alpha, out, casting="unsafe")
        if bias is not None and scaled is not None:
            yield partial(np.multiply, bias, beta, scaled, casting="unsafe")
        if bias is not None and beta:
            yield partial(np.add, out, bias if scaled is None else scaled, out)

    scratch = [None if beta in (0, 1) else call.optional_input(2)]
    return stepped(steps, result, reads=3, scratch=scratch, flops=2 * result.size * left[-1])
