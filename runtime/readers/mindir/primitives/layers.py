"""Matrix products, normalisations and the LSTM."""

from typing import Any

from runtime.errors import OperandError
from runtime.readers.mindir.emitter import Call, Emitter, Tensor, Unavailable, primitive, shape_of
from runtime.readers.mindir.formulas import Term, in_float32, widen, widened
from runtime.readers.mindir.primitives.arithmetic import by_channel
from runtime.readers.mindir.primitives.structure import swapped
from runtime.readers.mindir.primitives.windows import require_channels_first


@primitive("MatMul", "BatchMatMul", "MatMulExt", "BatchMatMulExt", "Mm")
def matmul(emit: Emitter, call: Call) -> Any:
    a, b = call.inputs[:2]
    flip_a, flip_b = call.option(2, "transpose_a", False), call.option(3, "transpose_b", False)
    if call.op == "MatMul" and (flip_a or flip_b):
        return emit.op("Gemm", a, b, transA=int(flip_a), transB=int(flip_b))
    a = swapped(emit, a, -1, -2) if flip_a else a
    b = swapped(emit, b, -1, -2) if flip_b else b
    return emit.op("MatMul", a, b)


@primitive("Dense")
@in_float32
def dense(emit: Emitter, call: Call) -> Any:
    product = emit.op("MatMul", call.inputs[0], emit.op("Transpose", call.inputs[1]))
    bias = call.operand(2, "bias")
    return product if bias is None else emit.op("Add", product, bias)


@primitive("BiasAdd")
def add_bias(emit: Emitter, call: Call) -> Any:
    require_channels_first(call, 2)
    x, bias = call.inputs[:2]
    return emit.op("Add", x, by_channel(emit, bias, x))


def all_but_channels(x: Any) -> tuple[int, ...]:
    return (0, *range(2, len(shape_of(x))))


def moments(emit: Emitter, x: Any, axes: tuple[int, ...], *, keep: bool) -> tuple[Tensor, Tensor]:
    centred = emit.op("Sub", x, emit.op("ReduceMean", x, axes))
    squares = emit.op("Mul", centred, centred)
    mean, variance = (
        emit.op("ReduceMean", part, axes, keepdims=int(keep)) for part in (x, squares)
    )
    return mean, variance


@primitive("BatchNorm")
def batch_norm(emit: Emitter, call: Call) -> Any:
    require_channels_first(call, 8)
    x, (scale, bias, mean, variance) = call.inputs[0], call.inputs[1:5]
    if call.option(5, "is_training", False):
        dtype = widened(call.dtype)
        mean, variance = moments(emit, widen(emit, x), all_but_channels(x), keep=False)
        count = Term.of(emit, emit.op("Div", emit.op("Size", x), emit.op("Size", mean)), dtype)
        unbiased = count / (count - 1) * variance
        for running, new in zip(call.inputs[3:5], (Term(emit, mean, dtype), unbiased), strict=True):
            change = (new - running) * call.option(7, "momentum", 0.1)
            emit.assign("AssignAdd", running, change.tensor)
    epsilon = float(call.option(6, "epsilon", 1e-5))
    y = emit.op("BatchNormalization", x, scale, bias, mean, variance, epsilon=epsilon)
    return y, Unavailable(), Unavailable(), mean, variance


@primitive("LayerNorm")
@in_float32
def layer_norm(emit: Emitter, call: Call) -> Any:
    x, rank = call.inputs[0], len(shape_of(call.inputs[0]))
    axis = call.option(3, "begin_norm_axis", 1) % rank
    epsilon = float(call.option(5, "epsilon", 1e-7))
    mean, variance = moments(emit, x, tuple(range(axis, rank)), keep=True)
    y = emit.op("LayerNormalization", *call.inputs[:3], axis=axis, epsilon=epsilon)
    return y, mean, variance


@primitive("GroupNorm")
@in_float32
def group_norm(emit: Emitter, call: Call) -> Any:
    x, _, scale, bias = call.inputs[:4]
    grouped = emit.op("Reshape", x, (0, call.option(1, "num_groups"), -1))
    mean, variance = moments(emit, grouped, (2,), keep=True)
    normal = standardised(emit, grouped, mean, variance, call.option(4, "eps", 1e-5), call)
    ungrouped = emit.op("Reshape", normal, emit.op("Shape", x))
    scaled = emit.op("Mul", ungrouped, by_channel(emit, scale, x))
    return emit.op("Add", scaled, by_channel(emit, bias, x)), Unavailable(), Unavailable()


def standardised(
    emit: Emitter, x: Any, mean: Any, variance: Any, epsilon: float, call: Call
) -> Tensor:
    spread = emit.op("Sqrt", emit.op("Add", variance, emit.cast(epsilon, call.dtype)))
    return emit.op("Div", emit.op("Sub", x, mean), spread)


@primitive("LSTM")
def lstm(emit: Emitter, call: Call) -> Any:
    """The flat weights are those of the input, the state and the bias, with gates i, f, c, o."""
    attrs = call.attrs
    if attrs.get("num_layers", 1) != 1 or attrs.get("bidirectional") or attrs.get("proj_size"):
        raise OperandError(
            "it has several layers or directions", "Use nn.LSTM, which exports each alone."
        )
    x, h, c, flat = call.inputs[:4]
    hidden, flat = attrs["hidden_size"], emit.op("Reshape", flat, (-1,))
    parts, start = [], 0
    for width in (attrs["input_size"], hidden, *[1] * attrs.get("has_bias", True)):
        gates = emit.op("Slice", flat, (start,), (start := start + 4 * hidden * width,))
        ordered = emit.op("Gather", emit.op("Reshape", gates, (4, -1)), (0, 3, 1, 2))
        parts.append(emit.op("Reshape", ordered, (1, 4 * hidden, width)))
    bias = (
        emit.op("Pad", emit.op("Flatten", parts[2]), (0, 0, 0, 4 * hidden)) if parts[2:] else None
    )
    y, h, c = emit.multi("LSTM", 3, x, *parts[:2], bias, None, h, c, hidden_size=hidden)
    return emit.op("Squeeze", y, (1,)), h, c, Unavailable(), Unavailable()
