"""Softmax and the normalisations."""

from functools import partial
from math import prod

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.native.reductions import sum_over
from runtime.ops.onnx_types import dtype_of
from runtime.ops.operands import (
    axis_in,
    check_broadcasts_to,
    check_divides_channels,
    check_shape,
    input_of_kind,
    input_of_rank,
    shared_dtype,
)
from runtime.ops.registry import FLOATS, operator
from runtime.ops.steps import Steps, around, constant, copy, scale, shift, stepped

_DEFAULT_EPSILON = 1e-5
# Below this, the squares that make up a float32 norm may have lost digits.
_SMALLEST_SAFE_NORM = 1e-15


def _softmax_layout(call: OpCall) -> tuple[int, int, int]:
    """Before opset 13 the axis and all that follow it are normalised together."""
    shape, is_old = call.input(0).dims, call.opset < 13
    axis = axis_in(call.attrs.get("axis", 1 if is_old else -1), len(shape))
    return around(shape, axis, len(shape) if is_old else axis + 1)


def exponentials(x: Array, axis: int, peak: Array, out: Array) -> Steps:
    """Softmax before its division. A row that is all minus infinity gives zeros."""
    yield partial(np.maximum.reduce, x, axis, None, peak, True, np.finfo(x.dtype).min)
    yield partial(np.subtract, x, peak, out)
    yield partial(np.exp, out, out)


@operator("Softmax", "LogSoftmax", inputs=1, kinds=FLOATS)
def softmax(call: OpCall) -> Kernel:
    data, (outer, length, inner) = call.input(0), _softmax_layout(call)
    tail = (inner,) if inner > 1 else ()

    def steps(x: Array, out: Array, statistics: Array, ones: Array | None) -> Steps:
        x, out = x.reshape(outer, length, *tail), out.reshape(outer, length, *tail)
        peak, total, peaks = statistics.reshape(3, outer, 1, *tail)
        yield from exponentials(x, 1, peak, out)
        if ones is None:
            yield sum_over(out, (1,), total)
            yield partial(np.divide, out, total, out)
            return
        # The peak's own term, 1, would round the small terms away, so it is left to `log1p`.
        ones = ones.reshape(out.shape)
        yield partial(np.floor, out, ones)
        yield partial(np.subtract, out, ones, out)
        yield sum_over(out, (1,), total)
        yield sum_over(ones, (1,), peaks)
        yield shift(peaks, -1, peaks)
        yield partial(np.add, total, peaks, total)
        yield partial(np.log1p, total, total)
        yield partial(np.subtract, x, peak, out)
        yield partial(np.subtract, out, total, out)

    scratch = [ValueType(data.dtype, (3, outer, inner)), data if call.op == "LogSoftmax" else None]
    return stepped(steps, data, scratch=scratch, flops=5 * data.size)


@operator("Hardmax", inputs=1, kinds=FLOATS)
def hardmax(call: OpCall) -> Kernel:
    layout = _softmax_layout(call)

    def steps(x: Array, out: Array) -> Steps:
        x, out = x.reshape(layout), out.reshape(layout)
        yield copy(0, out)
        yield lambda: np.put_along_axis(out, x.argmax(1, keepdims=True), 1, 1)

    return stepped(steps, call.input(0), flops=call.input(0).size)


@operator("LpNormalization", inputs=1, kinds=FLOATS)
def lp_norm(call: OpCall) -> Kernel:
    data, order = call.input(0), call.attrs.get("p", 2)
    if order not in (1, 2):
        raise OperandError(f"the attribute 'p' is {order}", "Use 1 or 2.")
    axis = axis_in(call.attrs.get("axis", -1), len(data.dims))
    outer, length, inner = around(data.dims, axis, axis + 1)

    def measure(x: Array, spare: Array, norms: Array) -> None:
        if order == 1:
            np.einsum("ijk->ik", np.absolute(x, spare), out=norms[:, 0])
        else:
            np.sqrt(np.einsum("ijk,ijk->ik", x, x, out=norms[:, 0]), norms[:, 0])

    def normalize(x: Array, out: Array, norms: Array) -> None:
        measure(x, out, norms)
        if not _SMALLEST_SAFE_NORM < norms.min() <= norms.max() < np.inf:
            # The sums overflowed or vanished, so each row is first scaled by its largest element.
            np.absolute(x, out).max(1, norms, keepdims=True)
            x = x / np.where((norms > 0) & (norms < np.inf), norms, 1)
            measure(x, out, norms)
            norms[norms == 0] = 1
        np.divide(x, norms, out)

    def steps(x: Array, out: Array, norms: Array) -> Steps:
        rows = outer, length, inner
        yield partial(normalize, x.reshape(rows), out.reshape(rows), norms)

    scratch = [ValueType(data.dtype, (outer, 1, inner))]
    return stepped(steps, data, scratch=scratch, flops=3 * data.size)


def _inverse_deviation(call: OpCall, variance: Array, out: Array) -> Steps:
    yield shift(variance, call.attrs.get("epsilon", _DEFAULT_EPSILON), out)
    yield partial(np.sqrt, out, out)
    yield partial(np.divide, constant(1, out), out, out)


def _standardize(call: OpCall, x: Array, out: Array, mean: Array | None, inverse: Array) -> Steps:
    """Scales each row to unit variance, after centring it if there is a `mean` to fill."""
    rows, out = x.reshape(len(inverse), -1), out.reshape(len(inverse), -1)
    share = 1 / max(1, rows.shape[1])
    if mean is not None:
        yield sum_over(rows, (1,), mean)
        yield scale(mean, share, mean)
        yield partial(np.subtract, rows, mean, out)
        rows = out
    yield partial(np.vecdot, rows, rows, inverse[:, 0])
    yield scale(inverse, share, inverse)
    yield from _inverse_deviation(call, inverse, inverse)
    yield partial(np.multiply, rows, inverse, out)


def _affine(out: Array, gain: Array, bias: Array | None) -> Steps:
    yield partial(np.multiply, out, gain, out)
    if bias is not None:
        yield partial(np.add, out, bias, out)


@operator("LayerNormalization", inputs=(2, 3), kinds=FLOATS)
@operator("RMSNormalization", inputs=2, kinds=FLOATS)
def layer_norm(call: OpCall) -> Kernel | None:
    data, is_centred = call.input(0), call.op == "LayerNormalization"
    if input_of_kind(call, 1, FLOATS).dtype != data.dtype and not is_centred:
        return None
    shared_dtype(call)
    axis = axis_in(call.attrs.get("axis", -1), len(data.dims))
    for index in (1, 2):
        check_broadcasts_to(call, index, data.dims)
    kept = (*data.dims[:axis], *[1] * (len(data.dims) - axis))
    statistic = ValueType(dtype_of(call.attrs.get("stash_type", 1)), kept)

    def steps(x: Array, gain: Array, bias: Array | None, out: Array, *rest: Array) -> Steps:
        *reported, mean, inverse = rest
        yield from _standardize(call, x, out, mean if is_centred else None, inverse)
        yield from _affine(out, gain, bias)
        for source, target in zip((mean, inverse), reported, strict=False):
            if target is not None:
                yield copy(source.reshape(kept), target)

    reported = [statistic if call.wants(index) else None for index in (1, 2) if is_centred]
    scratch = [ValueType(data.dtype, (prod(kept), 1))] * 2
    return stepped(steps, data, *reported, reads=3, scratch=scratch, flops=7 * data.size)


@operator("InstanceNormalization", "GroupNormalization", inputs=3, kinds=FLOATS)
def group_norm(call: OpCall) -> Kernel:
    data = input_of_rank(call, 0, 2)
    shared_dtype(call)
    batch, channels = data.dims[:2]
    groups = gains = channels
    if call.op == "GroupNormalization":
        groups = call.required_attr("num_groups")
        check_divides_channels(data, "num_groups", groups)
        # Until opset 21 the scale and bias had one entry for each group.
        gains = groups if call.opset < 21 and call.input(1).size == groups else channels
    for index, role in ((1, "scale"), (2, "bias")):
        call.input(index)
        check_shape(call, index, role, (gains,))

    def steps(x: Array, gain: Array, bias: Array, out: Array, mean: Array, inverse: Array) -> Steps:
        yield from _standardize(call, x, out, mean, inverse)
        yield from _affine(out.reshape(batch, gains, -1), gain[:, None], bias[:, None])

    scratch = [ValueType(data.dtype, (batch * groups, 1))] * 2
    return stepped(steps, data, reads=3, scratch=scratch, flops=7 * data.size)


@operator("BatchNormalization", inputs=5, kinds=FLOATS)
def batch_norm(call: OpCall) -> Kernel | None:
    if call.attrs.get("training_mode") or any(call.wanted[1:]) or not call.attrs.get("spatial", 1):
        return None
    data = input_of_rank(call, 0, 1)
    channels = prod(data.dims[1:2])
    for index, role in enumerate(("scale", "bias", "mean", "variance"), 1):
        input_of_kind(call, index, FLOATS)
        check_shape(call, index, role, (channels,))

    def steps(
        x: Array, gain: Array, bias: Array, mean: Array, variance: Array, *rest: Array
    ) -> Steps:
        out, *_, factor, offset = rest
        yield from _inverse_deviation(call, variance, factor)
        yield partial(np.multiply, factor, gain, factor)
        yield partial(np.multiply, mean, factor, offset)
        yield partial(np.subtract, bias, offset, offset)
        planes = out.reshape(len(x), channels, -1)
        yield partial(np.multiply, x.reshape(planes.shape), factor[:, None], planes)
        yield partial(np.add, planes, offset[:, None], planes)

    # The statistics of training may be listed with empty names.
    absent = [None] * len(call.wanted[1:5])
    scratch = [ValueType(data.dtype, (channels,))] * 2
    return stepped(steps, data, *absent, reads=5, scratch=scratch, flops=2 * data.size)
