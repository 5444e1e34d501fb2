"""Products, embeddings and LSTMs whose weights are quantized, and whose results are floats."""

from functools import partial
from typing import Literal

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, ValueType
from runtime.ops.contrib.definition import Count, Flag, composite, dims_of, require, unsupported
from runtime.ops.contrib.tracing import Tensor, Trace
from runtime.ops.native.indexing import check_range
from runtime.ops.native.recurrent import recurrent_kernel
from runtime.ops.operands import FLOAT32, shared_dtype
from runtime.ops.registry import ANY_KIND, FLOATS, INTEGERS
from runtime.ops.steps import Steps, spans, stepped

# Weights are expanded to floats this many at a time, so that the product finds them in cache.
_BLOCK_WEIGHTS = 1 << 18


@composite("MatMulIntegerToFloat", kinds=INTEGERS)
def matmul_integer_to_float(
    trace: Trace,
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None,
    b_zero: Tensor | None,
    bias: Tensor | None,
) -> Tensor:
    require(a_scale, "a_scale", kinds=FLOATS)
    sums = trace.op("MatMulInteger", a, b, a_zero, b_zero)
    return sums.astype(a_scale.dtype) * (a_scale * b_scale) + bias


@composite("DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    trace: Trace, a: Tensor, b: Tensor, b_scale: Tensor, b_zero: Tensor | None, bias: Tensor | None
) -> Tensor:
    levels, scale, zero = trace.ops("DynamicQuantizeLinear", 3, a.astype(FLOAT32))
    scale = scale.astype(a.dtype)
    return matmul_integer_to_float(trace, levels, b, scale, b_scale, zero, b_zero, bias)


def _fields_of_bytes(bits: int) -> Array:
    """For each value of a byte, the numbers that it packs, lowest bits first."""
    return np.array((np.arange(256)[:, None] >> np.arange(0, 8, bits)) % 2**bits, FLOAT32)


def _unpack_zero_points(bits: int, out: Array, packed: Array) -> None:
    out[...] = _fields_of_bytes(bits)[packed].reshape(len(out), -1)[:, : out.shape[1]]


def _blockwise_product(
    bits: int, a: Array, b: Array, scales: Array, zeros: Array | None, out: Array, weights: Array
) -> Steps:
    # Without zero points the middle level is 0, and the table can take it off.
    table = _fields_of_bytes(bits) - (2 ** (bits - 1) if zeros is None else 0)
    table = table.astype(weights.dtype)
    for rows in spans(len(b), len(weights)):
        part = weights[: rows.stop - rows.start]
        yield partial(table.take, b[rows], 0, part.reshape(*b[rows].shape, -1), "wrap")
        if zeros is not None:
            yield partial(np.subtract, part, zeros[rows, :, None], part)
        yield partial(np.multiply, part, scales[rows, :, None], part)
        yield partial(np.matmul, a, part.reshape(len(part), -1)[:, : a.shape[1]].T, out[:, rows])


def _shaped(tensor: Tensor, role: str, *dims: int) -> Tensor:
    """Older files store these operands flat."""
    if tensor.type.size != ValueType(tensor.dtype, dims).size:
        require(tensor, role, dims)
    return tensor.reshape(*dims)


@composite("MatMulNBits", only={"weight_prepacked": 0})
def matmul_nbits(
    trace: Trace,
    a: Tensor,
    b: Tensor,
    scales: Tensor,
    zeros: Tensor | None,
    g_idx: Tensor | None,
    bias: Tensor | None,
    *,
    K: Count,
    N: Count,
    block_size: Count,
    bits: Literal[2, 4, 8] = 4,
    # The least precision that the model allows, which float32 always meets.
    accuracy_level: Literal[0, 1, 2, 3, 4] = 0,
) -> Tensor:
    if g_idx:
        raise unsupported("the input 'g_idx'")
    if not trace.is_concrete:
        return trace.tensor(a.dtype, a.type.shape and (*a.dims[:-1], N))
    if b.dtype != np.uint8 or block_size % 8:
        problem = f"B is {b.type}, in blocks of {block_size}"
        raise OperandError(problem, "Pack it as uint8, in blocks of 16, 32, 64 or more.")
    dtype, blocks = shared_dtype(trace.call, (0, 2)), -(-K // block_size)
    require(a, "A", (*a.dims[:-1], K))
    require(bias, "bias", (N,))
    b, scales = (
        _shaped(b, "B", N, blocks * block_size * bits // 8),
        _shaped(scales, "scales", N, blocks),
    )
    if zeros and zeros.dtype == np.uint8:
        packed = _shaped(zeros, "zero_points", N, -(-blocks * bits // 8))
        zeros = trace.fill(partial(_unpack_zero_points, bits), dtype, (N, blocks), packed)
    elif zeros:
        shared_dtype(trace.call, (0, 3))
        zeros = _shaped(zeros, "zero_points", N, blocks)
    count, rows = a.type.size // K, min(N, max(1, _BLOCK_WEIGHTS // K))
    kernel = stepped(
        partial(_blockwise_product, bits),
        ValueType(dtype, (count, N)),
        reads=4,
        scratch=[ValueType(dtype, (rows, blocks, block_size))],
        flops=2 * (count + 1) * N * K,
    )
    (out,) = trace.step(kernel, a.reshape(count, K), b, scales, zeros)
    return out.reshape(*a.dims[:-1], N) + bias


def _write_rows(bits: int, block_size: int, out: Array, *operands: Array) -> None:
    table, indices, scales, zeros = operands
    check_range(indices, 0, len(table))
    is_packed, blocks = table.dtype == np.uint8, np.arange(out.shape[1]) // block_size

    def levels(stored: Array) -> Array:
        rows = stored[indices]
        rows = _fields_of_bytes(bits)[rows] if is_packed else rows.astype(FLOAT32)
        return rows.reshape(len(indices), -1)

    if out.size:
        zero = is_packed * 2 ** (bits - 1) if zeros is None else levels(zeros)[:, blocks]
        out[...] = (levels(table) - zero) * scales[indices][:, blocks]


@composite("GatherBlockQuantized", kinds=ANY_KIND, only={"gather_axis": 0})
def gather_block_quantized(
    trace: Trace,
    table: Tensor,
    indices: Tensor,
    scales: Tensor,
    zeros: Tensor | None,
    *,
    bits: Literal[2, 4, 8] = 4,
    block_size: Count = 128,
    quantize_axis: Literal[1, -1] = 1,
) -> Tensor:
    if table.dtype.name not in ("uint8", "int4", "uint4"):
        raise unsupported(f"a table of {table.dtype.name}")
    if not trace.is_concrete:
        shape = indices.type.shape
        return trace.tensor(scales.dtype, None if shape is None else (*shape, None))
    (rows, stored), packing = dims_of(table, "data", 2), 8 // bits if table.dtype == np.uint8 else 1
    width = stored * packing
    blocks = -(-width // block_size)
    shared_dtype(trace.call, (0, 3))
    require(indices, "indices", kinds=INTEGERS)
    require(scales, "scales", (rows, blocks), kinds=FLOATS)
    require(zeros, "zero_points", (rows, -(-blocks // packing)))
    count, write = indices.type.size, partial(_write_rows, bits, block_size)
    out = trace.fill(
        write, scales.dtype, (count, width), table, indices.reshape(count), scales, zeros
    )
    trace.bytes_moved = out.type.nbytes + count * stored
    return out.reshape(*indices.dims, width)


def _in_8_bits(x: Array) -> Array:
    """The values that `x` has after DynamicQuantizeLinear and its inverse."""
    low, high = x.min(initial=0), x.max(initial=0)
    step = (high - low) / 255 if high != low else 1
    zero = np.rint(-low / step)
    rounded: Array = np.rint(x / step).clip(-zero, 255 - zero) * step
    return rounded


def _write_lstm_weights(out: Array, levels: Array, scale: Array, zero: Array) -> None:
    scale, zero = (parameter.reshape(len(out), -1, 1) for parameter in (scale, zero))
    np.subtract(levels.mT, zero, out, dtype=out.dtype)
    np.multiply(out, scale, out)


def _lstm_weights(role: str, levels: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    sides, depth, width = dims_of(levels, role, 3)
    require(levels, role, kinds=INTEGERS)
    require(scale, f"{role}_scale", (sides,), (sides, width), kinds=FLOATS)
    require(zero, f"{role}_zero_point", (sides,), (sides, width), kinds=INTEGERS)
    dims = sides, width, depth
    return levels.trace.fill(_write_lstm_weights, scale.dtype, dims, levels, scale, zero)


@composite("DynamicQuantizeLSTM")
def dynamic_quantize_lstm(
    trace: Trace,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    initial_h: Tensor | None,
    initial_c: Tensor | None,
    peepholes: Tensor | None,
    w_scale: Tensor,
    w_zero: Tensor,
    r_scale: Tensor,
    r_zero: Tensor,
    *,
    hidden_size: Count,
    direction: str = "forward",
    input_forget: Flag = 0,
    clip: float | None = None,
    activations: list[str] | None = None,
    activation_alpha: list[float] | None = None,
    activation_beta: list[float] | None = None,
) -> list[Tensor]:
    if not trace.is_concrete:
        state = 2 if direction == "bidirectional" else 1, x.dim(1), hidden_size
        return [trace.tensor(x.dtype, shape) for shape in ((x.dim(0), *state), state, state)]
    inputs = (
        trace.fill(lambda out, x: np.copyto(out, _in_8_bits(x)), x.dtype, x.dims, x),
        _lstm_weights("W", w, w_scale, w_zero),
        _lstm_weights("R", r, r_scale, r_zero),
        *(bias, lengths, initial_h, initial_c, peepholes),
    )
    # The attributes are LSTM's own.
    call = trace.call_of("LSTM", 3, inputs, dict(trace.call.attrs))
    return trace.step(recurrent_kernel(call, recalled=_in_8_bits), *inputs)
