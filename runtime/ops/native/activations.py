"""Activation functions."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import Kernel, Launch, OpCall
from runtime.ops.operands import BOOL, check_broadcasts_to, check_count, input_of_kind, shared_dtype
from runtime.ops.registry import FLOATS, NUMBERS, operator
from runtime.ops.steps import Steps, constant, copy, scale, shift, stepped

# Lists the steps from `x` to `out`, given the node's attributes with their defaults.
Formula: TypeAlias = Callable[..., Steps]

# Above this size `clip` beats `maximum`, whose loop for a scalar operand is not vectorised.
_CLIP_FROM = 8192


def _rectify(x: Array, out: Array) -> Launch:
    if x.size >= _CLIP_FROM and x.dtype.kind == "f":
        return partial(x.clip, constant(0, x), constant(np.inf, x), out)
    return partial(np.maximum, x, constant(0, x), out=out)


@operator("Relu", inputs=1, kinds=NUMBERS)
def relu(call: OpCall) -> Kernel:
    data = call.input(0)
    return stepped(lambda x, out: [_rectify(x, out)], data, flops=data.size, overlap_safe=True)


def _activation(name: str, *, flops: int, **defaults: float) -> Callable[[Formula], Formula]:
    """Registers a formula that takes `flops` operations for each element."""

    def register(formula: Formula) -> Formula:
        @operator(name, inputs=1, kinds=FLOATS)
        def rule(call: OpCall) -> Kernel:
            attrs = {attr: call.attrs.get(attr, default) for attr, default in defaults.items()}
            data = call.input(0)
            return stepped(partial(formula, **attrs), data, flops=flops * data.size)

        return formula

    return register


def _sigmoid_denominator(x: Array, out: Array, steepness: float) -> Steps:
    yield scale(x, -steepness, out)
    yield partial(np.exp, out, out)
    yield shift(out, 1, out)


@_activation("Sigmoid", flops=4)
def sigmoid(x: Array, out: Array) -> Steps:
    yield from _sigmoid_denominator(x, out, 1)
    yield partial(np.divide, constant(1, x), out, out)


@_activation("Swish", flops=4, alpha=1.0)
def swish(x: Array, out: Array, alpha: float) -> Steps:
    yield from _sigmoid_denominator(x, out, alpha)
    yield partial(np.divide, x, out, out)


@_activation("HardSigmoid", flops=4, alpha=0.2, beta=0.5)
def hard_sigmoid(x: Array, out: Array, alpha: float, beta: float) -> Steps:
    yield scale(x, alpha, out)
    yield shift(out, beta, out)
    yield partial(out.clip, constant(0, x), constant(1, x), out)


@_activation("HardSwish", flops=5)
def hard_swish(x: Array, out: Array) -> Steps:
    yield from hard_sigmoid(x, out, 1 / 6, 0.5)
    yield partial(np.multiply, out, x, out)


@_activation("Softplus", flops=3)
def softplus(x: Array, out: Array) -> Steps:
    yield partial(np.logaddexp, x, constant(0, x), out)


@_activation("Mish", flops=5)
def mish(x: Array, out: Array) -> Steps:
    yield from softplus(x, out)
    yield partial(np.tanh, out, out)
    yield partial(np.multiply, out, x, out)


@_activation("Softsign", flops=3)
def softsign(x: Array, out: Array) -> Steps:
    yield partial(np.absolute, x, out)
    yield shift(out, 1, out)
    yield partial(np.divide, x, out, out)


def _negative_part(x: Array, out: Array) -> Launch:
    return partial(np.minimum, x, constant(0, x), out=out)


@operator("LeakyRelu", "PRelu", inputs=(1, 2), kinds=NUMBERS)
def leaky_relu(call: OpCall) -> Kernel:
    data, alpha = call.input(0), call.attrs.get("alpha", 0.01)
    if call.op == "PRelu":
        shared_dtype(call)
        slope = call.input(1)
        if call.opset < 7 and len(slope.dims) == 1 and slope.size > 1 and len(data.dims) > 2:
            raise OperandError(
                "a slope that is a list of channels ended with opset 6, and is not supported",
                "Convert the model to opset 9 or later.",
            )
        check_broadcasts_to(call, 1, data.dims)
    else:
        check_count("input", len(call.inputs), 1, 1)
        input_of_kind(call, 0, FLOATS)

    def steps(x: Array, slope: Array | None, out: Array, negative: Array | None) -> Steps:
        if negative is None:
            yield scale(x, alpha, out)
            yield partial(np.maximum, x, out, out=out)
            return
        yield _negative_part(x, negative)
        yield partial(
            np.multiply, negative, constant(alpha, x) if slope is None else slope, negative
        )
        yield _rectify(x, out)
        yield partial(np.add, out, negative, out)

    is_gentle = call.op == "LeakyRelu" and 0 < alpha <= 1
    return stepped(steps, data, reads=2, scratch=[None if is_gentle else data], flops=2 * data.size)


@operator("Elu", "Selu", "Celu", inputs=1, kinds=FLOATS)
def exponential_unit(call: OpCall) -> Kernel:
    data, is_selu = call.input(0), call.op == "Selu"
    alpha = call.attrs.get("alpha", 1.6732631921768188 if is_selu else 1.0)

    def steps(x: Array, out: Array, negative: Array) -> Steps:
        yield _negative_part(x, negative)
        if call.op == "Celu":
            yield partial(np.divide, negative, constant(alpha, x), negative)
        yield partial(np.expm1, negative, negative)
        yield scale(negative, alpha, negative)
        yield _rectify(x, out)
        yield partial(np.add, out, negative, out)
        if is_selu:
            yield scale(out, call.attrs.get("gamma", 1.0507010221481323), out)

    return stepped(steps, data, scratch=[data], flops=5 * data.size)


@operator("ThresholdedRelu", inputs=1, kinds=FLOATS)
def thresholded_relu(call: OpCall) -> Kernel:
    data = call.input(0)

    def steps(x: Array, out: Array, passes: Array) -> Steps:
        yield partial(np.greater, x, constant(call.attrs.get("alpha", 1.0), x), passes)
        yield copy(0, out)
        yield partial(np.copyto, out, x, where=passes)

    return stepped(steps, data, scratch=[ValueType(BOOL, data.shape)], flops=2 * data.size)
