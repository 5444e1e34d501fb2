"""Convolutions and matrix products of 8-bit tensors. BLAS does the sums, exactly, in floats."""

from collections.abc import Sequence
from functools import partial
from math import prod

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, DType, Shape, ValueType, format_shape
from runtime.ops.kernel import Kernel, OpCall, Workspace
from runtime.ops.native.convolution import add_bias
from runtime.ops.native.matmul import multiply, product_shape
from runtime.ops.native.nesting import inner_kernel, nested
from runtime.ops.native.quantization import centred, saturate
from runtime.ops.operands import (
    FLOAT32,
    FLOAT64,
    broadcast,
    check_shape,
    check_single,
    input_of_kind,
    input_of_rank,
    shared_dtype,
)
from runtime.ops.registry import FLOATS, INTEGERS, operator
from runtime.ops.steps import Steps, along, copy, front, spans, stepped

_INT32: DType = np.dtype(np.int32)
# float32 holds every integer up to this.
_EXACT_SUM = 2**24
# A sum of this many products of any two 8-bit differences stays within it.
_EXACT_DEPTH = _EXACT_SUM // 255**2


def _are_bytes(call: OpCall, *indices: int) -> bool:
    return all(call.input(index).dtype.name in ("int8", "uint8") for index in indices)


def _accumulate(part: Array, whole_part: Array, out: Array, *, is_first: bool) -> Steps:
    yield copy(part, out if is_first else whole_part)
    if not is_first:
        yield partial(np.add, out, whole_part, out)


def _matrix_parameter(call: OpCall, matrix_index: int, index: int) -> Shape:
    """The shape in which a scale or zero point broadcasts: by row for A, by column for B."""
    matrix, given = call.input(matrix_index), call.optional_input(index)
    if given is None or given.size == 1:
        return ()
    is_left = matrix_index == 0
    shape = (*given.dims, 1) if is_left and len(given.dims) == 1 else given.dims
    along_depth = shape[-1:] if is_left else shape[-2:-1]
    if (
        len(matrix.dims) < 2
        or prod(along_depth) != 1
        or broadcast(matrix.dims, shape) != matrix.dims
    ):
        raise OperandError(
            f"input {index} is {given}, which does not fit {matrix}",
            f"Give one value, or one for each {'row' if is_left else 'column'}.",
        )
    return shape


def _largest_difference(call: OpCall, index: int, zero_index: int) -> int:
    """The furthest that an input's elements can lie from their zero point."""
    zeros = call.value(zero_index) if call.optional_input(zero_index) else np.zeros(1)
    if zeros is None or not zeros.size:
        return 255
    limits = np.iinfo(call.input(index).dtype)
    return max(limits.max - int(zeros.min()), int(zeros.max()) - limits.min)


def _integer_matmul(call: OpCall, right_index: int, zero_indices: Sequence[int]) -> Kernel:
    """A kernel that reads both matrices and then their zero points."""
    left, right = input_of_rank(call, 0, 1), input_of_rank(call, right_index, 1)
    result, depth = ValueType(_INT32, product_shape(left.dims, right.dims)), left.dims[-1]
    zero_shapes, exact_depth = [], _EXACT_SUM
    for indices in zip((0, right_index), zero_indices, strict=True):
        shared_dtype(call, indices)
        zero_shapes.append(_matrix_parameter(call, *indices))
        exact_depth //= _largest_difference(call, *indices)

    def steps(a: Array, b: Array, a_zero: Array, b_zero: Array, out: Array, *rest: Array) -> Steps:
        wide_a, wide_b, part, whole_part = rest
        yield from centred(a, a_zero, zero_shapes[0], wide_a)
        for span in spans(depth, exact_depth) or [slice(0, 0)]:
            # Each span is widened into the same bytes, so that the product finds it in cache.
            rows = along(b, max(0, b.ndim - 2), span)
            wide_rows = front(wide_b, rows.shape)
            yield from centred(rows, b_zero, zero_shapes[1], wide_rows)
            yield multiply(wide_a[..., span], wide_rows, part)
            yield from _accumulate(part, whole_part, out, is_first=not span.start)

    scratch = [
        *(ValueType(FLOAT32, operand.shape) for operand in (left, right, result)),
        result if depth > _EXACT_DEPTH else None,
    ]
    return stepped(steps, result, reads=4, scratch=scratch, flops=2 * result.size * depth)


def _filter_parameter(call: OpCall, index: int, filters: int, trailing: int) -> Shape:
    """The shape in which the weights' scale or zero point broadcasts over `trailing` axes."""
    given = call.optional_input(index)
    if given is None or given.size == 1:
        return ()
    check_shape(call, index, "parameter of the weights", (filters,))
    return (filters, *[1] * trailing)


def _integer_conv(call: OpCall, weights_index: int, zero_indices: Sequence[int]) -> Kernel:
    """A kernel that reads the images, the weights and then their zero points."""
    data = input_of_rank(call, 0, 3)
    weights = input_of_rank(call, weights_index, len(data.dims), len(data.dims))
    (batch, channels, *plane), (filters, depth, *kernel) = data.dims, weights.dims
    groups = call.attrs.get("group", 1)
    if channels != groups * depth or not weights.size or filters % max(1, groups):
        raise OperandError(
            f"the weights {weights} with group={groups} do not fit {data}",
            "Shape them [filters, channels / group, ...]; group must divide the filters.",
        )
    for indices in zip((0, weights_index), zero_indices, strict=True):
        shared_dtype(call, indices)
    check_single(call, zero_indices[0])
    zero_shape = _filter_parameter(call, zero_indices[1], filters, 1 + len(kernel))
    # Each group's channels go in equal shares, few enough for their sums to be exact.
    most = _EXACT_DEPTH // prod(kernel)
    dtype, shares = (FLOAT32, -(-depth // most)) if most else (FLOAT64, 1)
    share = -(-depth // shares)
    wide = (
        ValueType(dtype, (batch, groups * share, *plane)),
        ValueType(dtype, (filters, share, *kernel)),
    )
    inner = inner_kernel(call, "Conv", *wide)
    sums = _output(inner)

    def steps(x: Array, w: Array, x_zero: Array, w_zero: Array, out: Array, *rest: Array) -> Steps:
        wide_x, wide_w, part, whole_part, *scratch = rest
        convolve = nested(inner, [wide_x, wide_w], part, scratch)
        x, staged = (a.reshape(batch, groups, a.shape[1] // groups, *plane) for a in (x, wide_x))
        for span in spans(depth, share):
            count = span.stop - span.start
            yield from centred(x[:, :, span], x_zero, (), staged[:, :, :count])
            yield from centred(w[:, span], w_zero, zero_shape, wide_w[:, :count])
            if count < share:
                # The channels left over from the share before must add nothing.
                yield copy(0, wide_w[:, count:])
            yield convolve
            yield from _accumulate(part, whole_part, out, is_first=not span.start)

    result = ValueType(_INT32, sums.shape)
    scratch = (*wide, sums, result if shares > 1 else None, *inner.workspaces)
    flops = 2 * result.size * depth * prod(kernel)
    return stepped(steps, result, reads=4, scratch=scratch, flops=flops)


def _output(kernel: Kernel) -> ValueType:
    return next(filter(None, kernel.outputs))


def _requantized(call: OpCall, integer: Kernel, scale_shapes: tuple[Shape, Shape]) -> Kernel:
    """Follows an integer product with the bias, if any, and the output's scale and zero point."""
    for index in (1, 4, 6):
        input_of_kind(call, index, FLOATS)
    check_single(call, 6, 7)
    sums = _output(integer)
    factor_type = ValueType(FLOAT32, broadcast(*scale_shapes))
    if broadcast(sums.dims, factor_type.dims) != sums.dims:
        raise OperandError(
            f"the scales do not broadcast to the result, {format_shape(sums.dims)}",
            "Give each a single value.",
        )

    def steps(a: Array, a_step: Array, a_zero: Array, *rest: Array) -> Steps:
        b, b_step, b_zero, step, zero, bias, out, totals, levels, factor, *scratch = rest
        yield nested(integer, [a, b, a_zero, b_zero], totals, scratch)
        yield from add_bias(bias, totals)
        yield partial(np.multiply, *map(np.reshape, (a_step, b_step), scale_shapes), factor)
        yield partial(np.divide, factor, step.reshape(()), factor)
        yield partial(np.multiply, totals, factor, levels, dtype=FLOAT32)
        yield from saturate(levels, zero.reshape(()), out)

    result = ValueType(call.input(7).dtype, sums.shape)
    scratch: list[ValueType | Workspace] = [sums, ValueType(FLOAT32, sums.shape), factor_type]
    scratch += integer.workspaces
    return stepped(steps, result, reads=9, scratch=scratch, flops=integer.flops + 4 * sums.size)


@operator("MatMulInteger", inputs=(2, 4), kinds=INTEGERS)
def matmul_integer(call: OpCall) -> Kernel | None:
    return _integer_matmul(call, 1, (2, 3)) if _are_bytes(call, 0, 1) else None


@operator("ConvInteger", inputs=(2, 4), kinds=INTEGERS)
def conv_integer(call: OpCall) -> Kernel | None:
    return _integer_conv(call, 1, (2, 3)) if _are_bytes(call, 0, 1) else None


@operator("QLinearMatMul", inputs=8, kinds=INTEGERS)
def qlinear_matmul(call: OpCall) -> Kernel | None:
    if not _are_bytes(call, 0, 3, 7):
        return None
    integer = _integer_matmul(call, 3, (2, 5))
    return _requantized(
        call, integer, (_matrix_parameter(call, 0, 1), _matrix_parameter(call, 3, 4))
    )


@operator("QLinearConv", inputs=(8, 9), kinds=INTEGERS)
def qlinear_conv(call: OpCall) -> Kernel | None:
    if not _are_bytes(call, 0, 3, 7):
        return None
    integer = _integer_conv(call, 3, (2, 5))
    filters, _, *kernel = call.input(3).dims
    check_single(call, 1)
    if call.optional_input(8) is not None:
        input_of_kind(call, 8, "i")
        check_shape(call, 8, "bias", (filters,))
    return _requantized(call, integer, ((), _filter_parameter(call, 4, filters, len(kernel))))
