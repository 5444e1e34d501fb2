"""Losses, gradients and optimizers."""

from typing import Any

import numpy as np

from runtime.errors import OperandError
from runtime.formats.mindir.emitter import Emitter, Tensor, Use, primitive, shape_of
from runtime.formats.mindir.primitives.arithmetic import by_channel
from runtime.formats.mindir.primitives.layers import all_but_channels, moments, standardised
from runtime.formats.mindir.primitives.windows import (
    explicit_attrs,
    pooling_attrs,
    require_channels_first,
)

_SWAP_BATCH_AND_CHANNELS = [1, 0, 2, 3]


def _one_minus(emit: Emitter, use: Use, x: Any) -> Tensor:
    return emit.op("Sub", emit.cast(1, use.dtype), x)


@primitive("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(emit: Emitter, use: Use) -> Any:
    logits, labels = use.inputs[0], emit.op("Reshape", emit.cast(use.inputs[1], np.int64), (-1, 1))
    if not use.attrs.get("is_grad"):
        picked = emit.op("GatherElements", emit.op("LogSoftmax", logits), labels, axis=1)
        return emit.op("Neg", emit.op("ReduceMean", picked, keepdims=0))
    classes = emit.op("Range", 0, emit.op("Gather", emit.op("Shape", logits), 1), 1)
    error = emit.op(
        "Sub", emit.op("Softmax", logits), emit.cast(emit.op("Equal", labels, classes), use.dtype)
    )
    return emit.op("Div", error, emit.cast(emit.op("Size", labels), use.dtype))


@primitive("SoftmaxCrossEntropyWithLogits")
def cross_entropy(emit: Emitter, use: Use) -> Any:
    logits, labels = use.inputs
    total = emit.op(
        "ReduceSum", emit.op("Mul", emit.op("LogSoftmax", logits), labels), (-1,), keepdims=0
    )
    return emit.op("Neg", total), emit.op("Sub", emit.op("Softmax", logits), labels)


@primitive("ReluGrad")
def relu_gradient(emit: Emitter, use: Use) -> Any:
    dy, y, zero = *use.inputs, emit.cast(0, use.dtype)
    return emit.op("Where", emit.op("Greater", y, zero), dy, zero)


@primitive("TanhGrad")
def tanh_gradient(emit: Emitter, use: Use) -> Any:
    y, dy = use.inputs
    return emit.op("Mul", dy, _one_minus(emit, use, emit.op("Mul", y, y)))


@primitive("SigmoidGrad")
def sigmoid_gradient(emit: Emitter, use: Use) -> Any:
    y, dy = use.inputs
    return emit.op("Mul", dy, emit.op("Mul", y, _one_minus(emit, use, y)))


@primitive("BiasAddGrad")
def bias_gradient(emit: Emitter, use: Use) -> Any:
    require_channels_first(use, 1)
    return emit.op("ReduceSum", use.inputs[0], all_but_channels(use.inputs[0]), keepdims=0)


@primitive("MaxPoolGrad")
def max_pool_gradient(emit: Emitter, use: Use) -> Any:
    x, _, dy = use.inputs[:3]
    _, winners = emit.multi("MaxPool", 2, x, **pooling_attrs(use, 3))
    zeros = emit.op("Expand", emit.cast(0, use.dtype), (emit.op("Size", x),))
    flat = (emit.op("Reshape", part, (-1,)) for part in (winners, dy))
    return emit.op(
        "Reshape", emit.op("ScatterElements", zeros, *flat, reduction="add"), emit.op("Shape", x)
    )


@primitive("Conv2DBackpropFilter")
def filter_gradient(emit: Emitter, use: Use) -> Any:
    """A convolution of the images with the gradient, in which the batch is summed over."""
    dy, x = use.inputs[:2]
    attrs, _ = explicit_attrs(use, shape_of(x), use.type.shape, shape_of(dy))
    if attrs["group"] != 1:
        raise OperandError("grouped filters are not supported here", "Train them with group=1.")
    attrs["strides"], attrs["dilations"] = attrs["dilations"], attrs["strides"]
    turned = (emit.op("Transpose", part, perm=_SWAP_BATCH_AND_CHANNELS) for part in (x, dy))
    filters = emit.op("Transpose", emit.op("Conv", *turned, **attrs), perm=_SWAP_BATCH_AND_CHANNELS)
    return emit.op("Slice", filters, (0, 0), use.type.dims[2:], (2, 3))


@primitive("BatchNormGrad")
def batch_norm_gradient(emit: Emitter, use: Use) -> Any:
    require_channels_first(use, 8)
    dy, x, scale = use.inputs[:3]
    axes, is_training, epsilon = (
        all_but_channels(x),
        use.option(6, "is_training", False),
        use.option(7, "epsilon", 1e-5),
    )
    mean, variance = (
        moments(emit, x, axes, keep=True)
        if is_training
        else (by_channel(emit, saved, x) for saved in use.inputs[3:5])
    )
    normal = standardised(emit, x, mean, variance, epsilon, use)
    weighted, inner = emit.op("Mul", dy, normal), dy
    if is_training:
        along = emit.op("Mul", normal, emit.op("ReduceMean", weighted, axes))
        inner = emit.op("Sub", emit.op("Sub", dy, emit.op("ReduceMean", dy, axes)), along)
    scaled = emit.op("Mul", inner, by_channel(emit, scale, x))
    dx = standardised(emit, scaled, emit.cast(0, use.dtype), variance, epsilon, use)
    return dx, *(emit.op("ReduceSum", part, axes, keepdims=0) for part in (weighted, dy))


@primitive("ApplyMomentum")
def momentum(emit: Emitter, use: Use) -> Any:
    """MindSpore on the CPU ignores `use_nesterov`, and so does this."""
    weight, velocity, rate, gradient, decay = use.inputs
    emit.assign("Assign", velocity, emit.op("Add", emit.op("Mul", velocity, decay), gradient))
    return emit.assign("AssignSub", weight, emit.op("Mul", rate, velocity))


@primitive("SGD")
def stochastic_descent(emit: Emitter, use: Use) -> Any:
    """`stat` is positive until the first step, which takes the gradient as the velocity."""
    weight, gradient, rate, velocity, decay, stat = use.inputs

    def number(name: str) -> Tensor:
        return emit.cast(use.attrs.get(name, 0.0), use.dtype)

    zero = emit.cast(0, use.dtype)
    gradient = emit.op("Add", gradient, emit.op("Mul", weight, number("weight_decay")))
    damped = emit.op("Mul", gradient, _one_minus(emit, use, number("dampening")))
    moved = emit.op(
        "Where",
        emit.op("Greater", stat, zero),
        gradient,
        emit.op("Add", emit.op("Mul", velocity, decay), damped),
    )
    step = (
        emit.op("Add", gradient, emit.op("Mul", moved, decay))
        if use.attrs.get("nesterov")
        else moved
    )
    has_momentum = emit.op("Greater", decay, zero)
    emit.assign("Assign", velocity, emit.op("Where", has_momentum, moved, velocity))
    emit.assign("Assign", stat, emit.op("Where", has_momentum, zero, stat))
    return emit.assign(
        "AssignSub", weight, emit.op("Mul", rate, emit.op("Where", has_momentum, step, gradient))
    )


@primitive("Adam")
def adam(emit: Emitter, use: Use) -> Any:
    weight, m, v, power1, power2, rate, beta1, beta2, epsilon, gradient = use.inputs[:10]
    beta1, beta2, epsilon = (emit.cast(number, use.dtype) for number in (beta1, beta2, epsilon))

    def blended(old: Any, new: Any, beta: Any) -> Tensor:
        return emit.op(
            "Add", emit.op("Mul", old, beta), emit.op("Mul", new, _one_minus(emit, use, beta))
        )

    emit.assign("Assign", m, blended(m, gradient, beta1))
    emit.assign("Assign", v, blended(v, emit.op("Mul", gradient, gradient), beta2))
    direction = blended(m, gradient, beta1) if use.attrs.get("use_nesterov") else m
    correction = emit.op(
        "Div", emit.op("Sqrt", _one_minus(emit, use, power2)), _one_minus(emit, use, power1)
    )
    step = emit.op("Div", direction, emit.op("Add", emit.op("Sqrt", v), epsilon))
    return (
        emit.assign("AssignSub", weight, emit.op("Mul", emit.op("Mul", rate, correction), step)),
        m,
        v,
    )
