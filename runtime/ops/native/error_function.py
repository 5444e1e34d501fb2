"""Erf, which NumPy lacks, and Gelu."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.operands import choice
from runtime.ops.registry import FLOATS, operator
from runtime.ops.steps import BLOCK, Steps, constant, scale, shift, spans, stepped

# erf(x) = x P(x^2) / Q(x^2) for |x| <= 4, to a relative error of 5e-7 in float32. These are the
# coefficients of a minimax fit, highest power first. Q's first coefficient, 1, is left out.
_P = (0.0530442768, 7.62162651, 104.543041, 1418.91127, 5181.69849, 30075.6987)
_Q = (31.8686935, 407.507038, 3084.46229, 13476.7692, 26653.8947)
_SATURATION = 4.0


def _horner(variable: Array, coefficients: Sequence[float], total: Array) -> Steps:
    for coefficient in coefficients:
        yield partial(np.multiply, total, variable, total)
        yield shift(total, coefficient, total)


def _exact_erf(x: Array, out: Array) -> None:
    out[:] = [math.erf(value) for value in x.tolist()]


def _erf(x: Array, out: Array, square: Array, polynomial: Array) -> Steps:
    if x.dtype.itemsize > 4:
        yield partial(_exact_erf, x, out)
        return
    yield partial(x.clip, constant(-_SATURATION, x), constant(_SATURATION, x), out)
    yield partial(np.square, out, square)
    yield scale(square, _P[0], polynomial)
    yield shift(polynomial, _P[1], polynomial)
    yield from _horner(square, _P[2:], polynomial)
    yield partial(np.multiply, out, polynomial, out)
    yield shift(square, _Q[0], polynomial)
    yield from _horner(square, _Q[1:], polynomial)
    yield partial(np.divide, out, polynomial, out)
    yield partial(out.clip, constant(-1, x), constant(1, x), out)


def _gelu(x: Array, out: Array, *scratch: Array) -> Steps:
    yield scale(x, math.sqrt(0.5), out)
    yield from _erf(out, out, *scratch)
    yield shift(out, 1, out)
    yield scale(out, 0.5, out)
    yield partial(np.multiply, out, x, out)


def _tanh_gelu(x: Array, out: Array) -> Steps:
    # (1 + tanh u) / 2 is 1 / (1 + exp(-2u)), and `exp` is the faster of the two.
    slope = -2 * math.sqrt(2 / math.pi)
    yield partial(np.square, x, out)
    yield scale(out, slope * 0.044715, out)
    yield shift(out, slope, out)
    yield partial(np.multiply, out, x, out)
    yield partial(np.exp, out, out)
    yield shift(out, 1, out)
    yield partial(np.divide, x, out, out)


def _blockwise(formula: Callable[..., Steps], data: ValueType, flops: int, buffers: int) -> Kernel:
    def steps(x: Array, out: Array, *scratch: Array) -> Steps:
        for span in spans(x.size, BLOCK):
            block = x.reshape(-1)[span]
            yield from formula(block, out.reshape(-1)[span], *(s[: block.size] for s in scratch))

    block_type = ValueType(data.dtype, (min(data.size, BLOCK),))
    return stepped(steps, data, scratch=[block_type] * buffers, flops=flops * data.size)


@operator("Erf", inputs=1, kinds=FLOATS)
def erf(call: OpCall) -> Kernel:
    return _blockwise(_erf, call.input(0), flops=24, buffers=2)


@operator("Gelu", inputs=1, kinds=FLOATS)
def gelu(call: OpCall) -> Kernel:
    if choice(call, "approximate", "none", "tanh") == "tanh":
        return _blockwise(_tanh_gelu, call.input(0), flops=7, buffers=0)
    return _blockwise(_gelu, call.input(0), flops=28, buffers=2)
