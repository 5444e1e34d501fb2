"""Attention, and the operators around it in a transformer."""

import numpy as np
import pytest

from runtime.errors import OperandError, OutOfRangeError
from runtime.ops.bridge.reference import reference_kernel
from runtime.ops.dispatch import prepare
from runtime.ops.kernel import Buffers


def flat(heads):
    return heads.swapaxes(1, 2).reshape(len(heads), heads.shape[2], -1)


def attention_operands(draw, tokens, keys, dtype="float32"):
    """Queries, keys and values at rank 4."""
    (batch, key_heads, group), (depth, width) = draw.ints(3, 1, 3), draw.ints(2, 2, 8)
    shapes = (key_heads * group, tokens, depth), (key_heads, keys, depth), (key_heads, keys, width)
    return [draw.tensor((batch, *shape), dtype, -2, 2) for shape in shapes]


@pytest.mark.parametrize(("fewest", "most"), [(1, 6), (250, 330)])
def test_attention(fewest, most, draws, compare):
    for draw in draws if most < 100 else draws[:5]:
        tokens, past = draw.int(fewest, most), draw.pick(0, draw.int(1, most))
        q, k, v = attention_operands(draw, tokens, tokens)
        pasts = [draw.tensor((*x.shape[:2], past, x.shape[3])) if past else None for x in (k, v)]
        shape = (*draw.broadcastable(q.shape[:2]), tokens, past + tokens)
        allowed = draw.tensor(shape, "bool") | (np.arange(past + tokens) == 0)
        mask = draw.pick(None, allowed, draw.tensor(shape))
        attrs = {"is_causal": draw.int(0, 1), **draw.pick({}, {"scale": 0.3}, {"softcap": 2.0})}
        if draw.int(0, 1):
            attrs |= {"q_num_heads": q.shape[1], "kv_num_heads": k.shape[1]}
            q, k, v = map(flat, (q, k, v))
        compare("Attention", q, k, v, mask, *pasts, opset=23, outputs=3 if past else 1, **attrs)


def test_attention_over_windows_and_partly_filled_caches(draws, call_of, run):
    """onnxruntime lacks some of these forms, so ONNX's reference is the judge."""
    for draw in draws:
        tokens, keys = draw.pick(1, 5, 300), draw.pick(7, 400)
        q, k, v = attention_operands(draw, tokens, keys)
        mask = draw.pick(None, draw.tensor((tokens, draw.int(1, keys)), "bool"))
        inputs = q, k, v, mask, None, None, draw.pick(None, draw.tensor(len(q), "int64", 0, keys))
        attrs = {f"{side}_window_size": draw.pick(-1, 0, 3, 150) for side in ("left", "right")}
        attrs |= {"is_causal": draw.int(0, 1), "opset": 25}
        call, (found,) = call_of("Attention", *inputs, **attrs), run("Attention", *inputs, **attrs)
        assert prepare(call).engine == "aicore"
        expected = np.empty_like(found)
        reference_kernel(call).bind(Buffers(inputs, [expected], [], None))()
        np.testing.assert_allclose(found, expected, 0, 1e-5, err_msg=str(call))


def test_attention_never_reads_the_unfilled_part_of_a_cache(draws, run):
    q, k, v = attention_operands(draws[0], 2, 6)
    (expected,) = run("Attention", q, k[:, :, :4], v[:, :, :4], opset=24)
    k[:, :, 4:] = v[:, :, 4:] = np.nan
    (found,) = run("Attention", q, k, v, None, None, None, [4] * len(q), opset=24)
    np.testing.assert_allclose(found, expected, 0, 1e-6)


def test_rotary_embedding(draws, compare):
    for draw in draws:
        (batch, heads, tokens, pairs), spare = draw.ints(4, 1, 4), draw.pick(0, 2)
        x = draw.tensor((batch, heads, tokens, 2 * pairs + spare), draw.pick("float32", "float16"))
        ids = draw.pick(None, draw.tensor((batch, tokens), "int64", 0, 8))
        caches = draw.tensor((2, *((batch, tokens) if ids is None else (9,)), pairs), x.dtype)
        attrs = {"interleaved": draw.int(0, 1), "rotary_embedding_dim": 2 * pairs if spare else 0}
        x = draw.pick(x, flat(x))
        compare("RotaryEmbedding", x, *caches, ids, num_heads=heads, opset=23, **attrs)


def test_tensor_scatter(draws, compare):
    for draw in draws:
        shape, mode = list(draw.shape(2)), draw.pick("linear", "circular")
        cache, axis = draw.tensor(shape), draw.int(1, len(shape) - 1)
        shape[axis] = draw.int(1, shape[axis])
        last = cache.shape[axis] - shape[axis] if mode == "linear" else 12
        starts = draw.pick(None, *[draw.tensor(shape[0], "int64", 0, last)] * 3)
        compare("TensorScatter", cache, draw.tensor(shape), starts, axis=axis, mode=mode, opset=24)


def test_gated_units(draws, run):
    gate, linear = draws[0].tensor((2, 3, 50))
    swish = gate / (1 + np.exp(-0.5 * gate))
    gelu = gate / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (gate + 0.044715 * gate**3)))
    (found,) = run("SwiGLU", gate, linear, alpha=0.5, opset=28)
    np.testing.assert_allclose(found, swish * linear, 0, 1e-5)
    (found,) = run("GeGLU", gate, linear, approximate="tanh", opset=29)
    np.testing.assert_allclose(found, gelu * linear, 0, 1e-5)


def test_one_hot(draws, compare):
    for draw in draws:
        indices, depth = draw.tensor(draw.shape(1, 3), "int64", -7, 7), np.array(draw.int(1, 6))
        values = draw.tensor(2, draw.pick("float32", "int64"))
        compare("OneHot", indices, depth, values, axis=draw.axis(indices.ndim + 1))


def test_lp_normalization(draws, compare, run):
    for draw in draws:
        x = draw.tensor(draw.shape(1), draw.pick("float32", "float64"))
        x[0] *= draw.int(0, 1)
        compare("LpNormalization", x, axis=draw.axis(x.ndim), p=draw.int(1, 2))
    for magnitude in (1e-30, 1e30):
        (found,) = run("LpNormalization", np.float32([3, -4]) * magnitude)
        np.testing.assert_allclose(found, [0.6, -0.8], 1e-6)


def ones(*shape):
    return np.ones(shape, np.float32)


HEADS = ones(1, 2, 3, 4)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("Attention", [HEADS, ones(1, 2, 3, 5), HEADS], {}, "do not fit together"),
        ("Attention", [ones(1, 3, 3, 4), HEADS, HEADS], {}, "must divide"),
        ("Attention", [ones(1, 3, 8)] * 3, {}, "'q_num_heads' is missing"),
        ("Attention", [HEADS] * 3 + [ones(3, 4)], {}, "the mask"),
        ("Attention", [HEADS] * 3 + [None, HEADS], {}, "input 5 is missing"),
        ("Attention", [HEADS] * 3 + [None] * 3 + [[4]], {}, "there are 3 keys"),
        ("RotaryEmbedding", [HEADS, ones(5, 3), ones(5, 3), [[0, 1, 2]]], {}, "cosine cache"),
        ("RotaryEmbedding", [HEADS, ones(5, 2), ones(5, 2), [[0, 1, 5]]], {}, "index 5"),
        ("TensorScatter", [HEADS, ones(1, 2, 2, 4), [2]], {}, "do not fit in a cache of 3"),
        ("Einsum", [ones(2, 3)] * 2, {"equation": "ij,jk"}, "axis 0 of input 1"),
        ("Einsum", [ones(2, 3)], {"equation": "ij->k"}, "in no input"),
        ("Einsum", [ones(2, 3)], {"equation": "i"}, "has rank 2"),
        ("OneHot", [[0], np.array(-1), ones(2)], {}, "the depth is -1"),
    ],
)
def test_misfits_are_explained(op, inputs, attrs, message, run):
    with pytest.raises((OperandError, OutOfRangeError), match=message):
        run(op, *inputs, opset=24, **attrs)
