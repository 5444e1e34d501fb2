"""Losses and gradients."""

from typing import Any

import numpy as np

from runtime.errors import OperandError
from runtime.readers.mindir.emitter import Call, Emitter, Tensor, primitive, shape_of
from runtime.readers.mindir.formulas import in_float32
from runtime.readers.mindir.primitives.arithmetic import by_channel
from runtime.readers.mindir.primitives.layers import all_but_channels, moments, standardised
from runtime.readers.mindir.primitives.windows import (
    explicit_attrs,
    pooling_attrs,
    require_channels_first,
)

_SWAP_BATCH_AND_CHANNELS = [1, 0, 2, 3]


def _one_minus(emit: Emitter, call: Call, x: Any) -> Tensor:
    return emit.op("Sub", emit.cast(1, call.dtype), x)


@primitive("SparseSoftmaxCrossEntropyWithLogits")
@in_float32
def sparse_cross_entropy(emit: Emitter, call: Call) -> Any:
    logits, labels = (
        call.inputs[0],
        emit.op("Reshape", emit.cast(call.inputs[1], np.int64), (-1, 1)),
    )
    if not call.attrs.get("is_grad"):
        picked = emit.op("GatherElements", emit.op("LogSoftmax", logits), labels, axis=1)
        return emit.op("Neg", emit.op("ReduceMean", picked, keepdims=0))
    classes = emit.op("Range", 0, emit.op("Gather", emit.op("Shape", logits), 1), 1)
    error = emit.op(
        "Sub", emit.op("Softmax", logits), emit.cast(emit.op("Equal", labels, classes), call.dtype)
    )
    return emit.op("Div", error, emit.cast(emit.op("Size", labels), call.dtype))


@primitive("SoftmaxCrossEntropyWithLogits")
@in_float32
def cross_entropy(emit: Emitter, call: Call) -> Any:
    logits, labels = call.inputs
    terms = emit.op("Mul", emit.op("LogSoftmax", logits), labels)
    total = emit.op("ReduceSum", terms, (-1,), keepdims=0)
    return emit.op("Neg", total), emit.op("Sub", emit.op("Softmax", logits), labels)


@primitive("ReluGrad")
def relu_gradient(emit: Emitter, call: Call) -> Any:
    dy, y, zero = *call.inputs, emit.cast(0, call.dtype)
    return emit.op("Where", emit.op("Greater", y, zero), dy, zero)


@primitive("TanhGrad")
@in_float32
def tanh_gradient(emit: Emitter, call: Call) -> Any:
    y, dy = call.inputs
    return emit.op("Mul", dy, _one_minus(emit, call, emit.op("Mul", y, y)))


@primitive("SigmoidGrad")
@in_float32
def sigmoid_gradient(emit: Emitter, call: Call) -> Any:
    y, dy = call.inputs
    return emit.op("Mul", dy, emit.op("Mul", y, _one_minus(emit, call, y)))


@primitive("BiasAddGrad")
def bias_gradient(emit: Emitter, call: Call) -> Any:
    require_channels_first(call, 1)
    return emit.op("ReduceSum", call.inputs[0], all_but_channels(call.inputs[0]), keepdims=0)


@primitive("MaxPoolGrad")
def max_pool_gradient(emit: Emitter, call: Call) -> Any:
    x, _, dy = call.inputs[:3]
    _, winners = emit.multi("MaxPool", 2, x, **pooling_attrs(call, 3))
    zeros = emit.op("Expand", emit.cast(0, call.dtype), (emit.op("Size", x),))
    flat = (emit.op("Reshape", part, (-1,)) for part in (winners, dy))
    summed = emit.op("ScatterElements", zeros, *flat, reduction="add")
    return emit.op("Reshape", summed, emit.op("Shape", x))


@primitive("Conv2DBackpropFilter")
def filter_gradient(emit: Emitter, call: Call) -> Any:
    """A convolution of the images with the gradient, in which the batch is summed over."""
    dy, x = call.inputs[:2]
    attrs, _ = explicit_attrs(call, shape_of(x), call.type.shape, shape_of(dy))
    if attrs["group"] != 1:
        raise OperandError("grouped filters are not supported here", "Train them with group=1.")
    attrs["strides"], attrs["dilations"] = attrs["dilations"], attrs["strides"]
    turned = (emit.op("Transpose", part, perm=_SWAP_BATCH_AND_CHANNELS) for part in (x, dy))
    filters = emit.op("Transpose", emit.op("Conv", *turned, **attrs), perm=_SWAP_BATCH_AND_CHANNELS)
    return emit.op("Slice", filters, (0, 0), call.type.dims[2:], (2, 3))


@primitive("BatchNormGrad")
@in_float32
def batch_norm_gradient(emit: Emitter, call: Call) -> Any:
    require_channels_first(call, 8)
    dy, x, scale = call.inputs[:3]
    axes = all_but_channels(x)
    is_training, epsilon = call.option(6, "is_training", False), call.option(7, "epsilon", 1e-5)
    if is_training:
        mean, variance = moments(emit, x, axes, keep=True)
    else:
        mean, variance = (by_channel(emit, saved, x) for saved in call.inputs[3:5])
    normal = standardised(emit, x, mean, variance, epsilon, call)
    weighted, inner = emit.op("Mul", dy, normal), dy
    if is_training:
        along = emit.op("Mul", normal, emit.op("ReduceMean", weighted, axes))
        inner = emit.op("Sub", emit.op("Sub", dy, emit.op("ReduceMean", dy, axes)), along)
    scaled = emit.op("Mul", inner, by_channel(emit, scale, x))
    dx = standardised(emit, scaled, emit.cast(0, call.dtype), variance, epsilon, call)
    return dx, *(emit.op("ReduceSum", part, axes, keepdims=0) for part in (weighted, dy))
