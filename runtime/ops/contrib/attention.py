"""Attention with its projection, in floats or 8 bits, and multi-head attention."""

from functools import partial
from typing import NamedTuple

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, Dim
from runtime.ops.contrib.definition import (
    Count,
    Flag,
    composite,
    dims_of,
    require,
    share,
    unsupported,
)
from runtime.ops.contrib.quantized import matmul_integer_to_float
from runtime.ops.contrib.tracing import Tensor, Trace
from runtime.ops.registry import INTEGERS

_MASKED = -10000.0
_PLAIN_CACHE = {"do_rotary": 0, "past_present_share_buffer": 0}


def split_heads(x: Tensor, heads: int, role: str) -> Tensor:
    """From [batch, token, hidden] to [batch, head, token, feature]."""
    batch, tokens, hidden = dims_of(x, role, 3)
    return x.reshape(batch, tokens, heads, share(hidden, heads, role)).transpose(0, 2, 1, 3)


def join_heads(x: Tensor) -> Tensor:
    batch, heads, tokens, features = x.dims
    return x.transpose(0, 2, 1, 3).reshape(batch, tokens, heads * features)


def require_bias(bias: Tensor | None, batch: int, heads: int, tokens: int, keys: int) -> None:
    shapes = ((items, planes, tokens, keys) for items in (batch, 1) for planes in (heads, 1))
    require(bias, "attention_bias", *shapes)


def _write_padding(masked: float, out: Array, mask: Array) -> None:
    """A mask of rank 1 holds where each item's keys end, and then perhaps where they start."""
    if mask.ndim == 1:
        places, (ends, starts) = np.arange(out.shape[-1]), np.split(mask[:, None], [len(out)])
        mask = (places < ends) & (places >= (starts if starts.size else 0))
    out[:, 0] = np.where(mask > 0, 0, masked)[(slice(None), None) if mask.ndim == 2 else ...]


class _Scoring(NamedTuple):
    """What decides the scores, besides the queries and keys."""

    mask: Tensor | None
    bias: Tensor | None
    masked: float
    # 0 stands for the inverse root of the head size.
    scale: float
    is_causal: int

    def attend(self, q: Tensor, k: Tensor, v: Tensor, *past: Tensor | None) -> list[Tensor]:
        """The result with its heads joined, then all the keys and all the values."""
        trace, (batch, heads, tokens, _), bias = q.trace, q.dims, self.bias
        keys = k.dims[2] + (dims_of(past[0], "the past", 4)[2] if past and past[0] else 0)
        require_bias(bias, batch, heads, tokens, keys)
        if self.mask:
            shapes = (batch,), (2 * batch,), (batch, keys), (batch, tokens, keys)
            require(self.mask, "the mask", *shapes, (batch, 1), (1, 1), kinds=INTEGERS)
            dims = batch, 1, tokens if len(self.mask.dims) == 3 else 1, keys
            bias = trace.fill(partial(_write_padding, self.masked), q.dtype, dims, self.mask) + bias
        if self.is_causal and tokens not in (1, k.dims[2]):
            raise unsupported(f"unidirectional=1 with {tokens} queries and {k.dims[2]} new keys")
        # onnxruntime lets a lone query see every key.
        attrs = {"scale": self.scale or None, "is_causal": int(self.is_causal and tokens > 1)}
        if not any(past):
            return [join_heads(trace.op("Attention", q, k, v, bias, **attrs)), k, v]
        out, *present = trace.ops("Attention", 3, q, k, v, bias, *past, **attrs)
        return [join_heads(out), *present]


def _self_attention(
    projected: Tensor, past: Tensor | None, heads: int, sizes: list[int] | None, scoring: _Scoring
) -> list[Tensor]:
    trace, width = projected.trace, projected.dim(2)
    if sizes is None and isinstance(width, int):
        sizes = [share(width, 3, "the projection")] * 3
    if sizes is not None and (len(sizes) != 3 or sizes[0] != sizes[1]):
        raise OperandError(f"qkv_hidden_sizes is {sizes}", "Give three, the first two equal.")
    if not trace.is_concrete or sizes is None:
        batch, dtype = projected.dim(0), projected.dtype
        out = trace.tensor(dtype, (batch, projected.dim(1), sizes[2] if sizes else None))
        depth = sizes[1] // heads if sizes else None
        return [out, trace.tensor(dtype, (2, batch, heads, None, depth))]
    q, k, v = (split_heads(part, heads, "the projection") for part in projected.split(sizes, 2))
    earlier = []
    if past:
        shape = (*k.dims[:2], dims_of(past, "past", 5)[3], k.dims[3])
        require(past, "past", (2, *shape))
        earlier = [half.reshape(*shape) for half in past.split([1, 1], 0)]
    out, *present = scoring.attend(q, k, v, *earlier)
    if not trace.call.wants(1):
        return [out]
    return [out, trace.op("Concat", *(half.reshape(1, *half.dims) for half in present), axis=0)]


@composite(
    "Attention",
    refused_inputs=["past_sequence_length"],
    only={**_PLAIN_CACHE, "rotary_embedding_dim": 0},
)
def attention(
    trace: Trace,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    mask: Tensor | None,
    past: Tensor | None,
    attention_bias: Tensor | None,
    *,
    num_heads: Count,
    qkv_hidden_sizes: list[Count] | None = None,
    unidirectional: Flag = 0,
    scale: float = 0.0,
    mask_filter_value: float = _MASKED,
) -> list[Tensor]:
    scoring = _Scoring(mask, attention_bias, mask_filter_value, scale, unidirectional)
    projected = trace.op("MatMul", x, weights) + bias
    return _self_attention(projected, past, num_heads, qkv_hidden_sizes, scoring)


@composite("QAttention", kinds=INTEGERS, only=_PLAIN_CACHE)
def quantized_attention(
    trace: Trace,
    x: Tensor,
    weights: Tensor,
    bias: Tensor,
    x_scale: Tensor,
    weight_scale: Tensor,
    mask: Tensor | None,
    x_zero: Tensor | None,
    weight_zero: Tensor | None,
    past: Tensor | None,
    *,
    num_heads: Count,
    unidirectional: Flag = 0,
    scale: float = 0.0,
    mask_filter_value: float = _MASKED,
) -> list[Tensor]:
    projected = matmul_integer_to_float(
        trace, x, weights, x_scale, weight_scale, x_zero, weight_zero, bias
    )
    scoring = _Scoring(mask, None, mask_filter_value, scale, unidirectional)
    return _self_attention(projected, past, num_heads, None, scoring)


def _unpacked(packed: Tensor, role: str, heads: int, count: int) -> list[Tensor]:
    """The parts of [batch, token, head, part, feature], each as [batch, token, hidden]."""
    batch, tokens, _, _, depth = dims_of(packed, role, 5)
    require(packed, role, (batch, tokens, heads, count, depth))
    return [part.reshape(batch, tokens, heads * depth) for part in packed.split([1] * count, 3)]


@composite(
    "MultiHeadAttention",
    refused_inputs=["past_sequence_length", "cache_indirection"],
    refused_outputs={3: "qk"},
)
def multi_head_attention(
    trace: Trace,
    q: Tensor,
    k: Tensor | None,
    v: Tensor | None,
    bias: Tensor | None,
    mask: Tensor | None,
    attention_bias: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    *,
    num_heads: Count,
    unidirectional: Flag = 0,
    scale: float = 0.0,
    mask_filter_value: float = _MASKED,
) -> list[Tensor]:
    if not trace.is_concrete:
        hidden: Dim = v.dim(2) if v and len(v.type.shape or ()) == 3 else None
        cache = trace.tensor(q.dtype, (q.dim(0), num_heads, None, None))
        return [trace.tensor(q.dtype, (q.dim(0), q.dim(1), hidden)), cache, cache]
    if k is None:
        if v:
            raise OperandError("it has a value but no key", "Give both, or pack all three.")
        q, k, v = _unpacked(q, "a query without a key", num_heads, 3)
    elif v is None:
        k, v = _unpacked(k, "a key without a value", num_heads, 2)
    # Keys and values of rank 4 come from a cache, and had their bias when they entered it.
    is_cached = len(dims_of(k, "key", 3, 4)) == 4
    dims_of(v, "value", len(k.dims))
    if bias:
        hidden = dims_of(q, "query", 3)[2]
        sizes = [hidden, hidden, v.dims[-1] * (num_heads if is_cached else 1)]
        require(bias, "bias", (sum(sizes),))
        q_bias, k_bias, v_bias = bias.split(sizes, 0)
        q += q_bias
        if not is_cached:
            k, v = k + k_bias, v + v_bias
    if not is_cached:
        k, v = split_heads(k, num_heads, "key"), split_heads(v, num_heads, "value")
    scoring = _Scoring(mask, attention_bias, mask_filter_value, scale, unidirectional)
    return scoring.attend(split_heads(q, num_heads, "query"), k, v, past_key, past_value)
