"""Scaled dot-product attention, in blocks of queries whose scores stay in cache."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from runtime.errors import OperandError, OutOfRangeError
from runtime.graph.types import Array, Shape, ValueType, format_shape
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.native.normalization import exponentials
from runtime.ops.native.reductions import sum_over
from runtime.ops.operands import (
    BOOL,
    broadcast,
    check_shape,
    input_of_kind,
    input_of_rank,
    shared_dtype,
)
from runtime.ops.registry import FLOATS, INTEGERS, operator
from runtime.ops.steps import Steps, chain, constant, copy, front, scale, spans, stepped

_BLOCK_SCORES = 1 << 17
# BLAS repacks the keys and values for each block, which pays only over this many queries.
_FEWEST_ROWS = 128
_ONNX_FLOAT = 1


def heads_shape(call: OpCall, index: int, attr: str) -> Shape:
    """An input's [batch, head, token, feature] sizes. At rank 3, `attr` counts its heads."""
    given = input_of_rank(call, index, 3, 4)
    if len(given.dims) == 4:
        return given.dims
    (batch, tokens, hidden), heads = given.dims, call.required_attr(attr)
    if heads < 1 or hidden % heads:
        raise OperandError(
            f"{attr} is {heads}, but input {index} is {given}",
            f"Use a number that divides {hidden}.",
        )
    return batch, heads, tokens, hidden // heads


def by_head(array: Array, shape: Shape) -> Array:
    """A view of an operand of rank 3 or 4, in the `shape` that `heads_shape` gives."""
    batch, heads, tokens, features = shape
    if array.ndim == 4:
        return array
    return array.reshape(batch, tokens, heads, features).swapaxes(1, 2)


class _KeyWindow(NamedTuple):
    """How many keys before and after its own position a query may see."""

    before: int
    after: int

    @classmethod
    def of(cls, call: OpCall, unbounded: int) -> "_KeyWindow":
        sizes = [call.attrs.get(f"{side}_window_size", -1) for side in ("left", "right")]
        if min(sizes) < -1:
            raise OperandError(f"the window sizes are {sizes}", "Use 0 or more, or -1 for none.")
        before, after = (unbounded if size < 0 else min(size, unbounded) for size in sizes)
        return cls(before, 0 if call.attrs.get("is_causal") else after)

    def keys(self, positions: range, length: int) -> slice:
        """Those of `length` keys that a query at any of the `positions` sees."""
        start = max(0, positions.start - self.before)
        return slice(start, max(start, min(length, positions.stop + self.after)))

    def hide(self, scores: Array, positions: range, keys: slice) -> Steps:
        distances = np.arange(keys.start - positions[-1], keys.stop - positions[0])
        is_hidden = (distances < -self.before) | (distances > self.after)
        if is_hidden.any():
            # The bias depends only on the distance, so its rows are windows on one vector.
            ramp = np.where(is_hidden, -np.inf, 0).astype(scores.dtype)
            bias = np.lib.stride_tricks.sliding_window_view(ramp, scores.shape[-1])[::-1]
            yield partial(np.add, scores, bias, scores)


@dataclass(frozen=True, slots=True, kw_only=True)
class _Block:
    """Some queries, as [batch, key head, query head of that key head, token, feature]."""

    queries: Array
    # These two lack the axis of query heads.
    keys: Array
    values: Array
    bias: Array | None
    out: Array
    scratch: tuple[Array, ...]
    window: _KeyWindow
    factor: float
    softcap: float

    def steps(self, position: int, length: int) -> Steps:
        """Attends to the first `length` keys, among which the first query is at `position`."""
        *outer, group, tokens, _ = self.queries.shape
        positions = range(position, position + tokens)
        seen = self.window.keys(positions, length)
        if seen.start == seen.stop:
            yield copy(0, self.out)
            return
        widths = self.queries.shape[-1], seen.stop - seen.start, self.out.shape[-1], 1
        scaled, scores, mixed, statistic = (
            front(buffer, (*outer, group * tokens, width))
            for buffer, width in zip(self.scratch, widths, strict=True)
        )

        def ungrouped(array: Array) -> Array:
            return array.reshape(*outer, group, tokens, array.shape[-1])

        yield scale(self.queries, self.factor / (self.softcap or 1), ungrouped(scaled))
        yield partial(np.matmul, scaled, self.keys[:, :, seen].mT, scores)
        if self.softcap:
            yield partial(np.tanh, scores, scores)
            yield scale(scores, self.softcap, scores)
        if self.bias is not None:
            yield partial(np.add, ungrouped(scores), self.bias[..., seen], ungrouped(scores))
        yield from self.window.hide(ungrouped(scores), positions, seen)
        yield from exponentials(scores, 3, statistic, scores)
        yield sum_over(scores, (3,), statistic)
        # Only a query that sees no key has a total below 1, and its result is 0.
        yield partial(np.maximum, statistic, constant(1, statistic), out=statistic)
        yield partial(np.matmul, scores, self.values[:, :, seen], mixed)
        yield partial(np.divide, ungrouped(mixed), ungrouped(statistic), self.out)

    def attend_to_filled(self, filled: Array, from_end: int, length: int) -> None:
        """For a cache that is only partly filled, so the keys to read are known only at launch."""
        count, capacity = filled.item(), self.keys.shape[2]
        if not 0 <= count <= capacity:
            raise OutOfRangeError(
                f"nonpad_kv_seqlen holds {count}, but there are {capacity} keys",
                f"Keep it from 0 to {capacity}.",
            )
        chain(self.steps(count - from_end, min(count, length)))()


def _checked_shapes(call: OpCall) -> tuple[Shape, Shape, Shape]:
    query = heads_shape(call, 0, "q_num_heads")
    key, value = (heads_shape(call, index, "kv_num_heads") for index in (1, 2))
    is_same_rank = len({len(call.input(index).dims) for index in range(3)}) == 1
    is_grouped = key[1] > 0 and query[1] % key[1] == 0
    sizes_agree = key == (query[0], *value[1:3], query[3]) and value[0] == query[0]
    if not (is_same_rank and is_grouped and sizes_agree):
        raise OperandError(
            f"the queries {call.input(0)}, keys {call.input(1)} and values {call.input(2)} "
            "do not fit together",
            "Give them one rank and batch size, the keys the queries' head size, and the values "
            "the keys' heads and length. The keys' heads must divide the queries'.",
        )
    return query, key, value


def _past_length(call: OpCall, key: Shape, value: Shape) -> int:
    if call.optional_input(4) is None and call.optional_input(5) is None:
        return 0
    if call.optional_input(6) is not None:
        raise OperandError("it has both a past and nonpad_kv_seqlen", "Leave one of them out.")
    past = input_of_rank(call, 4, 4, 4).dims[2]
    call.input(5)
    check_shape(call, 4, "past key", (*key[:2], past, key[3]))
    check_shape(call, 5, "past value", (*value[:2], past, value[3]))
    return past


def _mask_length(call: OpCall, rows: Shape, total: int) -> int:
    """How many keys the mask covers. It hides those beyond its end."""
    if call.optional_input(3) is None:
        return total
    mask = input_of_rank(call, 3, 1, 4)
    if mask.dims[-1] > total or broadcast(rows, mask.dims[:-1]) != rows:
        raise OperandError(
            f"the mask {mask} does not broadcast to {format_shape((*rows, total))}",
            "Shape it [batch, heads, queries, keys], with 1 on the leading axes where it repeats.",
        )
    return mask.dims[-1]


def _block_sizes(batch: int, heads: int, group: int, tokens: int, keys: int) -> Shape:
    """How many of the batch, of the key heads and of the tokens go in one block."""
    per_token = max(1, group * keys)
    rows = max(1, min(tokens, max(_FEWEST_ROWS // max(1, group), _BLOCK_SCORES // per_token // 2)))
    planes = max(1, _BLOCK_SCORES // (per_token * rows))
    return max(1, min(batch, planes // heads)), min(heads, planes), rows


def _as_bias(mask: Array, bias: Array) -> Steps:
    yield copy(mask, bias)
    if mask.dtype == BOOL:
        # 1 - 1 / x takes 1 to 0, and 0 to minus infinity.
        yield partial(np.divide, constant(1, bias), bias, bias)
        yield partial(np.subtract, constant(1, bias), bias, bias)


@operator("Attention", inputs=(3, 7), kinds=FLOATS)
def attention(call: OpCall) -> Kernel | None:
    is_special = call.wants(3) or call.attrs.get("softmax_precision", _ONNX_FLOAT) != _ONNX_FLOAT
    if is_special or call.input(2).dtype != call.input(0).dtype:
        return None
    dtype, (query, key, value) = shared_dtype(call, (0, 1, 2, 4, 5)), _checked_shapes(call)
    (batch, heads, tokens, depth), key_heads, width = query, key[1], value[3]
    past, group = _past_length(call, key, value), heads // key_heads
    total = past + key[2]
    length = _mask_length(call, query[:3], total)
    if is_partly_filled := call.optional_input(6) is not None:
        input_of_kind(call, 6, INTEGERS)
        check_shape(call, 6, "nonpad_kv_seqlen", (batch,))
    sizes = _block_sizes(1 if is_partly_filled else batch, key_heads, group, tokens, length)
    block_of = partial(
        _Block,
        window=_KeyWindow.of(call, total + tokens),
        factor=call.attrs.get("scale", max(1, depth) ** -0.5),
        softcap=max(0, call.attrs.get("softcap", 0)),
    )

    def grouped(array: Array) -> Array:
        return array.reshape(batch, key_heads, group, *array.shape[2:])

    def steps(q: Array, k: Array, v: Array, mask: Array | None, *rest: Array) -> Steps:
        past_k, past_v, filled, out, present_k, present_v, _, converted, *scratch = rest
        k, v = by_head(k, key), by_head(v, value)
        for old, new, present in ((past_k, k, present_k), (past_v, v, present_v)):
            if present is not None:
                yield partial(np.concatenate, (old, new) if past else (new,), 2, present)
        if past:
            k, v = present_k, present_v
        if mask is not None and converted is not None:
            yield from _as_bias(mask, converted)
            mask = converted
        bias = None if mask is None else grouped(np.broadcast_to(mask, (*query[:3], length)))
        q, out = grouped(by_head(q, query)), grouped(by_head(out, (*query[:3], width)))
        for items, some_heads, rows in product(*map(spans, (batch, key_heads, tokens), sizes)):
            block = block_of(
                queries=q[items, some_heads, :, rows],
                keys=k[items, some_heads],
                values=v[items, some_heads],
                bias=None if bias is None else bias[items, some_heads, :, rows],
                out=out[items, some_heads, :, rows],
                scratch=tuple(scratch),
            )
            if is_partly_filled:
                yield partial(block.attend_to_filled, filled[items], tokens - rows.start, length)
            else:
                yield from block.steps(past + rows.start, length)

    is_flat, mask_type = len(call.input(0).dims) == 3, call.optional_input(3)
    result = ValueType(dtype, (batch, tokens, heads * width) if is_flat else (*query[:3], width))
    presents = [
        ValueType(dtype, (batch, key_heads, total, size)) if past or call.wants(index) else None
        for index, size in ((1, depth), (2, width))
    ]
    scratch = [
        ValueType(dtype, mask_type.shape) if mask_type and mask_type.dtype != dtype else None,
        *(ValueType(dtype, (*sizes, group, size)) for size in (depth, length, width, 1)),
    ]
    flops = batch * heads * tokens * length * (2 * depth + 2 * width + 5)
    return stepped(steps, result, *presents, None, reads=7, scratch=scratch, flops=flops)
