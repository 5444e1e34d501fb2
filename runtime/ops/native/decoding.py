"""Transformer decoder operators: rotary embedding, KV-cache update, SwiGLU and GeGLU."""

from functools import partial

import numpy as np

from runtime.errors import OperandError, OutOfRangeError
from runtime.graph.types import Array, Shape, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.native.attention import by_head, heads_shape
from runtime.ops.native.indexing import check_range
from runtime.ops.native.nesting import inner_kernel, nested
from runtime.ops.operands import (
    axis_in,
    check_broadcasts_to,
    check_shape,
    choice,
    input_of_kind,
    input_of_rank,
    resized,
    shared_dtype,
)
from runtime.ops.registry import ANY_KIND, FLOATS, INTEGERS, operator
from runtime.ops.steps import Steps, copy, stepped


def _angles_shape(call: OpCall, batch: int, tokens: int, pairs: int) -> Shape:
    """The shape of the cosines once each token's row has been looked up."""
    if call.optional_input(3) is None:
        leading = input_of_rank(call, 1, 3, 3).dims[:2]
        check_broadcasts_to(call, 1, (batch, tokens, pairs))
        cache = (*leading, pairs)
    else:
        input_of_kind(call, 3, INTEGERS)
        leading = input_of_rank(call, 3, 2, 2).dims
        check_broadcasts_to(call, 3, (batch, tokens))
        cache = (input_of_rank(call, 1, 2, 2).dims[0], pairs)
    call.input(2)
    check_shape(call, 1, "cosine cache", cache)
    check_shape(call, 2, "sine cache", cache)
    return (*leading, pairs)


@operator("RotaryEmbedding", inputs=(3, 4), kinds=FLOATS)
def rotary_embedding(call: OpCall) -> Kernel:
    dtype, shape = shared_dtype(call, range(3)), heads_shape(call, 0, "num_heads")
    batch, _, tokens, features = shape
    turning = call.attrs.get("rotary_embedding_dim") or features
    if turning % 2 or not 0 <= turning <= features:
        raise OperandError(
            f"it would rotate {turning} of each head's {features} features",
            f"Set rotary_embedding_dim to an even number up to {features}.",
        )
    *leading, pairs = angles = _angles_shape(call, batch, tokens, turning // 2)
    is_interleaved = call.attrs.get("interleaved")
    first = ..., slice(0, None, 2) if is_interleaved else slice(0, pairs)
    second = ..., slice(1, None, 2) if is_interleaved else slice(pairs, None)

    def steps(
        x: Array, cos: Array, sin: Array, ids: Array | None, out: Array, *rest: Array
    ) -> Steps:
        swapped, tables, picked = rest
        if ids is not None:
            yield partial(check_range, ids, 0, len(cos))
            yield partial(cos.take, ids, 0, picked[0], "wrap")
            yield partial(sin.take, ids, 0, picked[1], "wrap")
            cos, sin = picked
        # With a factor for each feature, the arithmetic runs along whole rows and not half ones.
        cosines, sines = tables
        yield copy(cos, cosines[first])
        yield copy(cos, cosines[second])
        yield partial(np.negative, sin, sines[first])
        yield copy(sin, sines[second])
        x, out, swapped = (by_head(array, shape) for array in (x, out, swapped))
        if turning < features:
            yield copy(x[..., turning:], out[..., turning:])
        x, out, swapped = (array[..., :turning] for array in (x, out, swapped))
        yield copy(x[second], swapped[first])
        yield copy(x[first], swapped[second])
        yield partial(np.multiply, swapped, sines[:, None], swapped)
        yield partial(np.multiply, x, cosines[:, None], out)
        yield partial(np.add, out, swapped, out)

    data = call.input(0)
    scratch = [
        data,
        ValueType(dtype, (2, *leading, turning)),
        call.optional_input(3) and ValueType(dtype, (2, *angles)),
    ]
    moved = 2 * (data.nbytes + ValueType(dtype, angles).nbytes)
    return stepped(steps, data, reads=4, scratch=scratch, flops=3 * data.size, bytes_moved=moved)


@operator("TensorScatter", inputs=(2, 3), kinds=ANY_KIND)
def tensor_scatter(call: OpCall) -> Kernel:
    cache = input_of_rank(call, 0, 2)
    shared_dtype(call, (0, 1))
    rank, is_circular = len(cache.dims), choice(call, "mode", "linear", "circular") == "circular"
    axis = axis_in(call.attrs.get("axis", -2), rank)
    if axis == 0:
        raise OperandError(f"the axis is the batch axis of {cache}", "Name the axis of tokens.")
    capacity, count = cache.dims[axis], input_of_rank(call, 1, rank, rank).dims[axis]
    check_shape(call, 1, "update", resized(cache.dims, axis, min(count, capacity)))
    if call.optional_input(2) is not None:
        input_of_kind(call, 2, INTEGERS)
        check_shape(call, 2, "list of write indices", cache.dims[:1])

    def write(update: Array, starts: Array | None, out: Array) -> None:
        for item, start in enumerate([0] * len(out) if starts is None else starts.tolist()):
            if not is_circular and not 0 <= start <= capacity - count:
                raise OutOfRangeError(
                    f"{count} entries from index {start} do not fit in a cache of {capacity}",
                    f"Keep the write indices from 0 to {capacity - count}.",
                )
            places = np.arange(start, start + count) % capacity
            out[item].swapaxes(0, axis - 1)[places] = update[item].swapaxes(0, axis - 1)

    def steps(past: Array, update: Array, starts: Array | None, out: Array) -> Steps:
        yield copy(past, out)
        yield partial(write, update, starts, out)

    return stepped(steps, cache, reads=3)


@operator("SwiGLU", "GeGLU", inputs=2, kinds=FLOATS)
def gated_unit(call: OpCall) -> Kernel | None:
    if call.op == "GeGLU" and call.attrs.get("approximate") != "tanh":
        # Far below 0, our 1 + erf(x) keeps fewer digits than ONNX's cases ask of this operator.
        return None
    data, name = call.input(0), "Swish" if call.op == "SwiGLU" else "Gelu"
    call.input(1)
    shared_dtype(call)
    check_shape(call, 1, "linear input", data.dims)
    activation = inner_kernel(call, name, data)

    def steps(gate: Array, linear: Array, out: Array, *scratch: Array) -> Steps:
        yield nested(activation, [gate], out, scratch)
        yield partial(np.multiply, out, linear, out)

    flops = activation.flops + data.size
    return stepped(steps, data, reads=2, scratch=activation.workspaces, flops=flops)
