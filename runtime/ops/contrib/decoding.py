"""Rotary embedding, and grouped-query attention over a KV cache."""

from functools import partial
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from runtime.errors import OperandError, OutOfRangeError
from runtime.graph.types import Array
from runtime.ops.contrib.attention import join_heads, require_bias, split_heads
from runtime.ops.contrib.definition import Count, Flag, composite, dims_of, require, share
from runtime.ops.contrib.tracing import Tensor, Trace
from runtime.ops.operands import INT64, check_single, ints
from runtime.ops.registry import INTEGERS

_TOTAL_LENGTH = 6


def _count_from(out: Array, starts: Array) -> None:
    np.add(starts.reshape(-1, 1), np.arange(out.shape[1]), out)


def _positions(starts: Tensor, tokens: int) -> Tensor:
    return starts.trace.fill(_count_from, INT64, (starts.type.size, tokens), starts)


@composite("RotaryEmbedding", only={"scale": 1.0, "is_packed_batching": 0})
def rotary_embedding(
    trace: Trace,
    x: Tensor,
    position_ids: Tensor,
    cos: Tensor,
    sin: Tensor,
    *,
    interleaved: Flag = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    if not trace.is_concrete:
        return x
    dims, pairs = dims_of(x, "input", 3, 4), dims_of(cos, "cos_cache", 2)[1]
    require(position_ids, "position_ids", (), (1,), (dims[0], dims[-2]), kinds=INTEGERS)
    if len(position_ids.dims) < 2:
        position_ids = _positions(position_ids, dims[-2])
    if rotary_embedding_dim and not num_heads:
        raise OperandError("it has rotary_embedding_dim but no num_heads", "Add num_heads.")
    attrs = {"interleaved": interleaved, "rotary_embedding_dim": rotary_embedding_dim}
    heads = num_heads or share(dims[-1], 2 * pairs, "input")
    return trace.op("RotaryEmbedding", x, cos, sin, position_ids, num_heads=heads, **attrs)


def _write_starts(tokens: int, total: int, held: int, out: Array, last: Array) -> None:
    """How many cached tokens come before each item's new ones. A first prompt has none."""
    out[...] = 0 if tokens == total else last.ravel() + 1 - tokens
    if ((last < 0) | (last >= total)).any() or ((out < 0) | (out > held)).any():
        raise OutOfRangeError(
            f"seqlens_k is {last.tolist()}, with {tokens} new tokens, a past of {held} "
            f"and a total_sequence_length of {total}",
            "Give each item's past and new tokens together, less 1.",
        )


def _write_cache(out: Array, past: Array | None, new: Array, starts: Array) -> None:
    for item, start in enumerate(starts.tolist()):
        end = start + new.shape[2]
        if past is not None:
            out[item, :, :start] = past[item, :, :start]
        out[item, :, start:end] = new[item]
        out[item, :, end:] = 0


def _write_mask(causal: int, window: int, out: Array, positions: Array, last: Array) -> None:
    keys, newest = np.arange(out.shape[-1]), last.reshape(-1, 1, 1, 1)
    if causal:
        newest = np.minimum(newest, positions[:, None, :, None])
    is_seen = keys <= newest
    if window >= 0:
        is_seen &= keys > positions[:, None, :, None] - window
    out[...] = np.where(is_seen, 0, -np.inf)


def _with_sink(cache: Tensor) -> Tensor:
    """A first key or value of zeros, whose score is then its bias alone."""
    return cache.trace.op("Pad", cache, cache.trace.constant([0, 0, 1, 0, 0, 0, 0, 0], INT64))


def _write_sink_bias(out: Array, bias: Array, sinks: Array | None) -> None:
    out[..., 0] = 0 if sinks is None else sinks[:, None]
    out[..., 1:] = bias


@composite(
    "GroupQueryAttention",
    depends=(_TOTAL_LENGTH,),
    refused_inputs=["k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"],
    refused_outputs={3: "output_qk"},
    only={
        **dict.fromkeys(("qk_output", "sliding_window_cache", "kv_cache_bit_width"), 0),
        **dict.fromkeys(("k_quant_type", "v_quant_type"), "NONE"),
        **dict.fromkeys(("q_norm_epsilon", "k_norm_epsilon")),
        # onnxruntime writes this default into each model that it saves.
        "qk_norm_epsilon": float(np.float32(1e-6)),
    },
)
def group_query_attention(
    trace: Trace,
    q: Tensor,
    k: Tensor | None,
    v: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    last: Tensor,
    total_length: Tensor,
    cos: Tensor | None,
    sin: Tensor | None,
    position_ids: Tensor | None,
    attention_bias: Tensor | None,
    head_sink: Tensor | None,
    *,
    num_heads: Count,
    kv_num_heads: Count,
    scale: float = 0.0,
    softcap: float = 0.0,
    causal: Flag = 1,
    local_window_size: Annotated[int, Meta(ge=-1, le=2**31)] = -1,
    do_rotary: Flag = 0,
    rotary_interleaved: Flag = 0,
    smooth_softmax: Literal[-1, 0, 1] = -1,
) -> list[Tensor]:
    if (k is None) != (v is None) or (past_key is None) != (past_value is None):
        raise OperandError("it has a key or a past key without its value", "Give both or neither.")
    if local_window_size >= 0 and not causal:
        raise OperandError("it has a local_window_size but is not causal", "Leave one of them out.")
    width, packed = q.dim(2), num_heads + (0 if k else 2 * kv_num_heads)
    depth = share(width, packed, "query") if isinstance(width, int) else None
    if not trace.is_concrete:
        out = trace.tensor(q.dtype, (q.dim(0), q.dim(1), depth and depth * num_heads))
        return [out, *[trace.tensor(q.dtype, (q.dim(0), kv_num_heads, None, depth))] * 2]
    batch, tokens, width = dims_of(q, "query", 3)
    depth = width // packed
    if k is None or v is None:
        q, k, v = q.split([depth * count for count in (num_heads, kv_num_heads, kv_num_heads)], 2)
    held = dims_of(past_key, "past_key", 4)[2] if past_key else 0
    check_single(trace.call, _TOTAL_LENGTH)
    (total,) = ints(trace.call, _TOTAL_LENGTH)
    if total < tokens:
        problem = f"total_sequence_length is {total}, but there are {tokens} new tokens"
        raise OperandError(problem, "Count the past and the new tokens together.")
    for role, new, past in (("key", k, past_key), ("value", v, past_value)):
        require(new, role, (batch, tokens, kv_num_heads * depth))
        require(past, f"past_{role}", (batch, kv_num_heads, held, depth))
        if {new.dtype, (past or new).dtype} != {q.dtype}:
            raise OperandError(
                f"{role} or its past is not {q.dtype}", "Give them the query's dtype."
            )
    require(last, "seqlens_k", (batch,), (batch, 1), kinds=INTEGERS)
    require(position_ids, "position_ids", (batch, tokens), kinds=INTEGERS)
    require(head_sink, "head_sink", (num_heads,))
    require_bias(attention_bias, batch, num_heads, tokens, total)

    starts = trace.fill(partial(_write_starts, tokens, total, held), INT64, (batch,), last)
    positions = _positions(starts, tokens)
    q = split_heads(q, num_heads, "query")
    k, v = split_heads(k, kv_num_heads, "key"), split_heads(v, kv_num_heads, "value")
    if do_rotary:
        if cos is None or sin is None:
            raise OperandError("do_rotary lacks cos_cache or sin_cache", "Give both.")
        turning = 2 * dims_of(cos, "cos_cache", 2)[1]
        attrs = {"interleaved": rotary_interleaved, "rotary_embedding_dim": turning}
        if position_ids and tokens == total:
            # Of a first prompt's positions, only the very first counts.
            first = trace.fill(lambda out, ids: out.fill(ids.item(0)), INT64, (1,), position_ids)
            position_ids = _positions(first, tokens)
        angles = cos, sin, position_ids or positions
        q, k = (trace.op("RotaryEmbedding", x, *angles, **attrs) for x in (q, k))
    cache = batch, kv_num_heads, max(total, held), depth
    k, v = present = [
        trace.fill(_write_cache, q.dtype, cache, past, new, starts)
        for past, new in ((past_key, k), (past_value, v))
    ]
    # The mask ends at `total`, and so hides the unused end of a longer cache.
    write_mask = partial(_write_mask, causal, local_window_size)
    bias = trace.fill(write_mask, q.dtype, (batch, 1, tokens, total), positions, last)
    bias += attention_bias
    if head_sink or smooth_softmax == 1:
        k, v, dims = _with_sink(k), _with_sink(v), (batch, num_heads, tokens, 1 + total)
        bias = trace.fill(_write_sink_bias, q.dtype, dims, bias, head_sink)
    out = trace.op("Attention", q, k, v, bias, scale=scale or None, softcap=softcap)
    return [join_heads(out), *present]
