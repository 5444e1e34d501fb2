"""The QLinear operators: each dequantizes its inputs, computes in floats and quantizes again."""

from typing import TypeAlias

from runtime.errors import OperandError
from runtime.graph.types import DType
from runtime.ops.contrib.definition import Flag, composite, require, unsupported
from runtime.ops.contrib.tracing import Tensor, Trace
from runtime.ops.operands import FLOAT32, axis_in
from runtime.ops.registry import ANY_KIND, BOOLS, INTEGERS
from runtime.ops.steps import around

# An absent zero point is 0.
Zero: TypeAlias = Tensor | None


@composite("QuantizeLinear", kinds=ANY_KIND)
def quantize(trace: Trace, x: Tensor, scale: Tensor, zero: Zero, *, axis: int = 1) -> Tensor:
    return trace.op("QuantizeLinear", x, scale, zero, axis=axis)


@composite("DequantizeLinear", kinds=ANY_KIND)
def dequantize(trace: Trace, x: Tensor, scale: Tensor, zero: Zero, *, axis: int = 1) -> Tensor:
    return trace.op("DequantizeLinear", x, scale, zero, axis=axis)


def _real(x: Tensor, scale: Tensor, zero: Zero) -> Tensor:
    return dequantize(x.trace, x, scale, zero)


def _levels(x: Tensor, scale: Tensor, zero: Zero, dtype: DType) -> Tensor:
    return quantize(x.trace, x, scale, zero or x.trace.constant(0, dtype))


def _binary(op: str) -> None:
    @composite(f"QLinear{op}", kinds=INTEGERS)
    def body(
        trace: Trace,
        a: Tensor,
        a_scale: Tensor,
        a_zero: Zero,
        b: Tensor,
        b_scale: Tensor,
        b_zero: Zero,
        scale: Tensor,
        zero: Zero,
    ) -> Tensor:
        result = trace.op(op, _real(a, a_scale, a_zero), _real(b, b_scale, b_zero))
        return _levels(result, scale, zero, a.dtype)


_binary("Add")
_binary("Mul")


@composite("QLinearSigmoid", kinds=INTEGERS)
def sigmoid(
    trace: Trace, x: Tensor, x_scale: Tensor, x_zero: Zero, scale: Tensor, zero: Zero
) -> Tensor:
    return _levels(trace.op("Sigmoid", _real(x, x_scale, x_zero)), scale, zero, x.dtype)


@composite("QLinearLeakyRelu", kinds=INTEGERS)
def leaky_relu(
    trace: Trace,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Zero,
    scale: Tensor,
    zero: Zero,
    *,
    alpha: float = 0.01,
) -> Tensor:
    result = trace.op("LeakyRelu", _real(x, x_scale, x_zero), alpha=alpha)
    return _levels(result, scale, zero, x.dtype)


@composite("QLinearSoftmax", kinds=INTEGERS)
def softmax(
    trace: Trace,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Zero,
    scale: Tensor,
    zero: Zero,
    *,
    opset: int,
    axis: int = -1,
) -> Tensor:
    if not trace.is_concrete:
        return x
    # Before opset 13 the axis and all that follow it are normalised together.
    axis = axis_in(axis, len(x.dims))
    rows = x.reshape(*around(x.dims, axis, len(x.dims) if opset < 13 else axis + 1))
    result = trace.op("Softmax", _real(rows, x_scale, x_zero), axis=1)
    return _levels(result, scale, zero, x.dtype).reshape(*x.dims)


def _pooled(op: str, x: Tensor, channels_last: int, **attrs: object) -> Tensor:
    rank = len(x.type.shape or ())
    if not channels_last or rank < 3:
        return x.trace.op(op, x, **attrs)
    pooled = x.trace.op(op, x.transpose(0, rank - 1, *range(1, rank - 1)), **attrs)
    return pooled.transpose(0, *range(2, rank), 1)


@composite("QLinearGlobalAveragePool", kinds=INTEGERS)
def global_average_pool(
    trace: Trace,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Zero,
    scale: Tensor,
    zero: Zero,
    *,
    channels_last: Flag = 0,
) -> Tensor:
    result = _pooled("GlobalAveragePool", _real(x, x_scale, x_zero), channels_last)
    return _levels(result, scale, zero, x.dtype)


@composite("QLinearAveragePool", kinds=INTEGERS)
def average_pool(
    trace: Trace,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Zero,
    scale: Tensor,
    zero: Zero,
    *,
    kernel_shape: list[int],
    auto_pad: str | None = None,
    pads: list[int] | None = None,
    strides: list[int] | None = None,
    ceil_mode: Flag = 0,
    count_include_pad: Flag = 0,
    channels_last: Flag = 0,
) -> Tensor:
    if ceil_mode and count_include_pad:
        # onnxruntime counts taps beyond the padding here, though not in AveragePool.
        raise unsupported("ceil_mode=1 together with count_include_pad=1")
    window = {"kernel_shape": kernel_shape, "auto_pad": auto_pad, "pads": pads, "strides": strides}
    edges = {"ceil_mode": ceil_mode, "count_include_pad": count_include_pad}
    result = _pooled("AveragePool", _real(x, x_scale, x_zero), channels_last, **window, **edges)
    return _levels(result, scale, zero, x.dtype)


@composite("QLinearConcat")
def concat(trace: Trace, scale: Tensor, zero: Tensor, *parts: Tensor, axis: int) -> Tensor:
    if not parts or len(parts) % 3:
        problem = f"it has {len(parts)} inputs after the output's scale and zero point"
        raise OperandError(problem, "Give each tensor with its scale and its zero point.")
    reals = (_real(*parts[start : start + 3]) for start in range(0, len(parts), 3))
    return quantize(trace, trace.op("Concat", *reals, axis=axis), scale, zero)


@composite("QLinearWhere", kinds=BOOLS)
def where(
    trace: Trace,
    condition: Tensor,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    y: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
) -> Tensor:
    chosen = trace.op("Where", condition, _real(x, x_scale, x_zero), _real(y, y_scale, y_zero))
    return quantize(trace, chosen, scale, zero)


@composite("QGemm", kinds=INTEGERS)
def gemm(
    trace: Trace,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    c: Tensor | None,
    scale: Tensor | None,
    zero: Zero,
    *,
    alpha: float = 1.0,
    transA: Flag = 0,
    transB: Flag = 0,
) -> Tensor:
    require(c, "C", kinds=INTEGERS)
    if (scale is None) != (zero is None):
        raise OperandError("it has only one of y_scale and y_zero_point", "Give both or neither.")
    a, b = (x.transpose(1, 0) if flipped else x for x, flipped in ((a, transA), (b, transB)))
    sums = trace.op("MatMulInteger", a, b, a_zero, b_zero) + c
    result = sums.astype(FLOAT32) * (a_scale * alpha * b_scale)
    return quantize(trace, result, scale, zero) if scale else result
