"""onnxruntime's attention operators."""

import numpy as np
import pytest

from runtime.errors import OperandError
from tests.ops.test_contrib import MS, floats, levels, quantized, scale


def small(draw, *shape, dtype="float32"):
    return draw.tensor(shape, dtype, -1, 1)


def masks(draw, batch, tokens, keys):
    """Each form, with the first key seen by every query."""
    ends, flags = (
        draw.tensor((batch,), "int32", 1, keys),
        draw.tensor((batch, tokens, keys), "int32", 0, 1),
    )
    flags[..., 0] = 1
    return [None, ends, flags[:, 0].copy(), flags]


def scoring(draw):
    attrs = draw.pick({}, {"scale": 0.7}, {"mask_filter_value": -2.0})
    return attrs | {"unidirectional": draw.int(0, 1)}


def test_attention(draws, compare):
    for draw in draws:
        (batch, tokens, heads, depth), held = draw.ints(4, 1, 4), draw.pick(0, 0, 3)
        width, keys, dtype = draw.pick(depth, depth if held else 5), held + tokens, floats(draw)
        sizes = [heads * depth, heads * depth, heads * width]
        attrs = scoring(draw) | {"num_heads": heads, "outputs": 2 if held else 1}
        attrs |= {} if width == depth else {"qkv_hidden_sizes": sizes}
        shapes = (batch, tokens, 6), (6, sum(sizes)), (sum(sizes),)
        operands = [small(draw, *shape, dtype=dtype) for shape in shapes]
        past = small(draw, 2, batch, heads, held, depth, dtype=dtype) if held else None
        extra = small(draw, draw.pick(1, batch), draw.pick(1, heads), tokens, keys, dtype=dtype)
        forms = masks(draw, batch, tokens, keys)
        if not attrs["unidirectional"]:
            forms.append(np.concatenate([forms[1], forms[1] // 2]))
        for mask in forms:
            bias = None if held else draw.pick(None, extra)
            compare(MS + "Attention", *operands, mask, past, bias, **attrs)


def test_quantized_attention(draws, compare):
    for draw in draws[:6]:
        (x, x_scale, x_zero), each = quantized(draw, (2, 3, 8), "uint8"), draw.pick((), (24,))
        held = draw.pick(0, 2)
        compare(
            MS + "QAttention",
            *(x, levels(draw, (8, 24), "int8", 9), small(draw, 24), x_scale, scale(draw, each)),
            *(draw.pick(*masks(draw, 2, 3, 3 + held)), x_zero, levels(draw, each, "int8", 2)),
            small(draw, 2, 2, 2, held, 4) if held else None,
            outputs=2 if held else 1,
            num_heads=2,
            **scoring(draw),
        )


def test_multi_head_attention(draws, compare):
    for draw in draws:
        (batch, tokens, heads, depth), held = draw.ints(4, 1, 4), draw.pick(0, 0, 3)
        new, width = (tokens, depth) if held else (draw.int(1, 5), draw.pick(depth, 5))
        dtype = floats(draw)
        shapes = (tokens, depth), (new, depth), (new, width)
        q, k, v = (small(draw, batch, n, heads * size, dtype=dtype) for n, size in shapes)
        bias = draw.pick(None, small(draw, heads * (2 * depth + width), dtype=dtype))
        past = small(draw, 2, batch, heads, held, depth, dtype=dtype) if held else (None, None)
        extra = small(draw, draw.pick(1, batch), heads, tokens, held + new, dtype=dtype)
        attrs = scoring(draw) | {"num_heads": heads, "outputs": 3 if width == depth else 1}
        attrs["unidirectional"] &= tokens in (1, new)
        for mask in masks(draw, batch, tokens, held + new):
            optional = bias, mask, draw.pick(None, extra), *past
            compare(MS + "MultiHeadAttention", q, k, v, *optional, **attrs)


def test_multi_head_attention_on_cached_and_packed_operands(draws, compare):
    draw, op = draws[0], MS + "MultiHeadAttention"
    q, bias = small(draw, 2, 3, 8), small(draw, 24)
    compare(op, q, *small(draw, 2, 2, 2, 5, 4), bias, num_heads=2)
    packed = small(draw, 2, 3, 2, 3, 4)
    parts = [packed[:, :, :, part].reshape(2, 3, 8) for part in range(3)]
    compare(op, packed, None, None, bias, like=[*parts, bias], num_heads=2)
    compare(op, parts[0], packed[:, :, :, 1:].copy(), like=parts, num_heads=2)


def test_rotary_embedding(draws, compare):
    for draw in draws:
        (batch, tokens, heads), dtype, turning = draw.ints(3, 1, 4), floats(draw), draw.pick(4, 8)
        shape = draw.pick((batch, tokens, heads * 8), (batch, heads, tokens, 8))
        ids = draw.pick([draw.int(0, 5)], draw.tensor((batch, tokens), "int64", 0, 9))
        attrs = {"num_heads": heads, "rotary_embedding_dim": 4} if turning == 4 else {}
        operands = draw.tensor(shape, dtype), ids, *small(draw, 2, 10, turning // 2, dtype=dtype)
        compare(MS + "RotaryEmbedding", *operands, interleaved=draw.int(0, 1), **attrs)


@pytest.mark.parametrize("phase", ["prompt", "token", "chunk"])
@pytest.mark.parametrize(
    "feature", ["plain", "rotary", "position_ids", "window", "softcap", "sink", "bidirectional"]
)
def test_group_query_attention(draws, compare, phase, feature):
    for draw in draws[:3]:
        batch, tokens = 1 if phase == "chunk" else draw.int(1, 3), 1 if phase == "token" else 4
        kv_heads, held, dtype = draw.int(1, 2), 0 if phase == "prompt" else 5, floats(draw)
        heads, total = kv_heads * draw.int(1, 3), held + tokens
        counts = heads, kv_heads, kv_heads
        qkv = [small(draw, batch, tokens, count * 32, dtype=dtype) for count in counts]
        qkv = draw.pick(qkv, [np.concatenate(qkv, 2), None, None])
        # A cache is either as long as its contents, or has room to spare.
        past = small(draw, 2, batch, kv_heads, draw.pick(held, 12), 32, dtype=dtype)
        last = np.full(batch, total - 1, "int32")
        if phase != "chunk" and feature != "window":
            last[1:] -= 2
        if phase == "prompt":
            past = draw.pick(past, (None, None))
        cos = sin = ids = sinks = None
        attrs = {
            "window": {"local_window_size": draw.int(1, 3)},
            "softcap": {"softcap": 0.8, "scale": 0.5},
            "sink": {"smooth_softmax": 1},
            "bidirectional": {"causal": 0},
        }.get(feature, {})
        if feature in ("rotary", "position_ids"):
            cos, sin = small(draw, 2, 16, draw.pick(8, 16), dtype=dtype)
            attrs = {"do_rotary": 1, "rotary_interleaved": draw.int(0, 1)}
        if feature == "position_ids":
            ids = draw.tensor((batch, tokens), "int64", 0, 11)
        if feature == "sink":
            sinks = draw.pick(None, small(draw, heads, dtype=dtype))
        bias = draw.pick(None, small(draw, batch, draw.pick(1, heads), tokens, total, dtype=dtype))
        compare(
            MS + "GroupQueryAttention",
            *(*qkv, *past, last, np.array(total, "int32"), cos, sin, ids, bias, sinks),
            outputs=3,
            num_heads=heads,
            kv_num_heads=kv_heads,
            **attrs,
        )


X, LENGTH = np.ones((1, 2, 8), "float32"), np.array([2], "int32")
GROUPED = "GroupQueryAttention", X, X, X, None, None
CAUSAL = {"num_heads": 1, "unidirectional": 1}
HEADS = {"num_heads": 1, "kv_num_heads": 1}


@pytest.mark.parametrize(
    ("node", "attrs", "message"),
    [
        (("Attention", X, X), {"num_heads": 1, "do_rotary": 1}, "do_rotary=1 is not supported"),
        (("Attention", X, X), {}, "'num_heads' is missing"),
        (("Attention", X, X), {"num_heads": 0}, "'num_heads' is 0"),
        (("Attention", X, X), {"num_heads": 1, "heads": 1}, "unknown attribute 'heads'"),
        (("MultiHeadAttention", X, X, X), {"num_heads": 3}, "3 equal parts"),
        (("MultiHeadAttention", X, X, X), {"num_heads": 1, "outputs": 4}, "output 'qk'"),
        (("MultiHeadAttention", X, X, X, None, [1] * 5), {"num_heads": 1}, "the mask is int64"),
        (("MultiHeadAttention", X, *[None] * 7, LENGTH), {"num_heads": 1}, "past_sequence_length"),
        ((*GROUPED, LENGTH, LENGTH), HEADS, r"seqlens_k is \[2\]"),
        ((*GROUPED, LENGTH, LENGTH + 1), HEADS, "a past of 0"),
        ((*GROUPED, LENGTH, LENGTH, *[None] * 5, X), HEADS, "input 'k_scale'"),
        ((*GROUPED, LENGTH, LENGTH), HEADS | {"k_quant_type": "PER_TENSOR"}, "k_quant_type"),
        (("MatMulNBits", X, X, X, None, LENGTH), {"K": 8, "N": 1, "block_size": 16}, "g_idx"),
        (("FusedGemm", X[0], X[0]), {"activation": "ScaledTanh"}, "'ScaledTanh' is not supported"),
        (("MultiHeadAttention", X, X[:, :1], X[:, :1]), CAUSAL, "2 queries and 1 new keys"),
        (("BiasGelu", X, X[0, :, 0]), {}, "in its Add step"),
        (("BiasGelu", X, X.astype("complex64")), {}, "cannot run on"),
    ],
)
def test_what_is_not_computed_is_refused_by_name(run, node, attrs, message):
    with pytest.raises(OperandError, match=message):
        run(MS + node[0], *node[1:], **attrs)
