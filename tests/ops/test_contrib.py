"""onnxruntime's fused and quantized operators."""

import numpy as np
import pytest

MS = "com.microsoft."


def floats(draw):
    return draw.pick("float32", "float32", "float16")


def levels(draw, shape, dtype, reach=127):
    # onnxruntime's 8-bit products saturate on some processors if the weights use all their bits.
    return draw.tensor(shape, dtype, -reach, reach)


def scale(draw, shape=()):
    return draw.tensor(shape, low=0.01, high=0.05)


def quantized(draw, shape, dtype):
    return levels(draw, shape, dtype), scale(draw), levels(draw, (), dtype, 20)


def test_the_gelu_family(draws, compare):
    for draw in draws[:6]:
        x = draw.tensor(draw.shape(1), floats(draw))
        bias = draw.tensor(x.shape[-1:], x.dtype)
        compare(MS + "Gelu", x)
        compare(MS + "BiasGelu", x, bias)
        compare(MS + "FastGelu", x, draw.pick(bias, None))
        compare(MS + "QuickGelu", x, **draw.pick({}, {"alpha": 1.0}, {"alpha": -0.5}))


def test_layer_norms(draws, compare):
    for draw in draws:
        x = draw.tensor(draw.shape(2, 3, smallest=2), floats(draw))
        skip = draw.tensor(draw.pick(x.shape, x.shape[-2:]), x.dtype)
        gamma, beta, bias = (draw.tensor(x.shape[-1:], x.dtype) for _ in range(3))
        beta, bias = draw.pick(beta, None), draw.pick(bias, None)
        attrs = draw.pick({}, {"epsilon": 0.5})
        attrs["outputs"] = draw.pick(1, 4, (True, False, False, True))
        compare(MS + "SkipLayerNormalization", x, skip, gamma, beta, bias, **attrs)
        compare(MS + "SkipSimplifiedLayerNormalization", x, skip, gamma, bias, **attrs)
        axis, attrs["outputs"] = draw.axis(x.ndim), draw.int(1, 2)
        gain = draw.tensor(x.shape[axis:], x.dtype)
        compare("SimplifiedLayerNormalization", x, gain, axis=axis, **attrs)
        compare("LayerNormalization", x, gamma, beta, opset=14)


def test_embed_layer_norm(draws, compare):
    for draw in draws:
        shape, dtype = draw.shape(2, 2), floats(draw)
        ids, kinds, mask = (draw.tensor(shape, "int32", 0, most) for most in (8, 1, 1))
        words, positions, segments = (draw.tensor((rows, 6), dtype) for rows in (9, 7, 2))
        kinds, segments = draw.pick((kinds, segments), (None, None))
        places = draw.tensor((draw.pick(1, shape[0]), shape[1]), "int32", 0, 6)
        compare(
            MS + "EmbedLayerNormalization",
            *(ids, kinds, words, positions, segments, *draw.tensor((2, 6), dtype)),
            *(draw.pick(mask, None), draw.pick(places, None)),
            outputs=draw.int(2, 3),
            **draw.pick({}, {"epsilon": 0.5, "mask_index_type": 1}),
        )


def test_fused_matmul(draws, compare):
    for draw in draws:
        batch, (rows, depth, columns), attrs = draw.shape(0, 2), draw.shape(3, 3), {}
        operands = []
        for side, matrix in (("A", (rows, depth)), ("B", (depth, columns))):
            flipped = attrs[f"trans{side}"] = draw.int(0, 1)
            moved = attrs[f"transBatch{side}"] = draw.int(0, 1) if batch else 0
            first, last = matrix[::-1] if flipped else matrix
            operands.append(draw.tensor((first, *batch, last) if moved else (*batch, first, last)))
        compare(MS + "FusedMatMul", *operands, alpha=draw.pick(1.0, 0.3), **attrs)
    compare(MS + "FusedMatMul", draw.tensor((3,)), draw.tensor((4, 3)), transA=1, transB=1)


@pytest.mark.parametrize(
    ("activation", "parameters"),
    [
        *((name, {}) for name in ("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign")),
        *((name, {"alpha": 0.3}) for name in ("LeakyRelu", "Elu", "ThresholdedRelu")),
        ("HardSigmoid", {"alpha": 0.3, "beta": 0.4}),
        ("Selu", {"alpha": 0.3, "gamma": 2.0}),
    ],
)
def test_fused_gemm(draws, compare, activation, parameters):
    draw = draws[0]
    attrs = {f"activation_{name}": value for name, value in parameters.items()}
    attrs |= {"transA": draw.int(0, 1), "transB": draw.int(0, 1), "alpha": 0.1, "beta": 0.5}
    bias = draw.pick(draw.tensor((4,)), None)
    compare(MS + "FusedGemm", *draw.tensor((2, 4, 4)), bias, activation=activation, **attrs)


@pytest.mark.parametrize(
    "attrs",
    [
        *({"activation": name} for name in ("Relu", "Sigmoid", "Tanh", "HardSwish")),
        {"activation": "LeakyRelu", "activation_params": [0.3], "auto_pad": "SAME_UPPER"},
        {"activation": "Clip", "activation_params": [-1.0, 6.0], "strides": [2, 1]},
        {"activation": "HardSigmoid", "activation_params": [0.1, 0.4], "dilations": [1, 2]},
        {"pads": [1, 0, 2, 1], "kernel_shape": [3, 3]},
    ],
)
def test_fused_conv(draws, compare, run, attrs):
    draw = draws[0]
    operands = draw.tensor((2, 4, 6, 6)), draw.tensor((6, 2, 3, 3), low=-0.3, high=0.3)
    compare(MS + "FusedConv", *operands, group=2, **attrs)
    residual = draw.tensor(run(MS + "FusedConv", *operands, group=2, **attrs)[0].shape)
    compare(MS + "FusedConv", *operands, draw.tensor((6,)), residual, group=2, **attrs)


def test_matmul_nbits(draws, compare):
    for draw in draws:
        bits, block, dtype = draw.pick(2, 4, 4, 8), draw.pick(16, 32, 128), floats(draw)
        depth, columns = draw.pick(16, 40, 96, 257), draw.int(1, 9)
        blocks = -(-depth // block)
        packed = draw.tensor((columns, -(-blocks * bits // 8)), "uint8", 0, 255)
        unpacked = draw.tensor((columns, blocks), dtype, 0, 2**bits)
        compare(
            MS + "MatMulNBits",
            draw.tensor((*draw.shape(1, 2), depth), dtype),
            draw.tensor((columns, blocks, block * bits // 8), "uint8", 0, 255),
            scale(draw, draw.pick((columns, blocks), (columns * blocks,))).astype(dtype),
            draw.pick(None, packed, packed.ravel(), unpacked if bits == 4 else packed),
            None,
            draw.pick(None, draw.tensor((columns,), dtype)),
            K=depth,
            N=columns,
            bits=bits,
            block_size=block,
        )
    # More weights than are expanded at once.
    weights, zeros = (draw.tensor((700, *n), "uint8", 0, 255) for n in ((16, 16), (8,)))
    operands = draw.tensor((3, 512)), weights, scale(draw, (700, 16)), zeros
    compare(MS + "MatMulNBits", *operands, K=512, N=700, block_size=32, accuracy_level=1)


def test_gather_block_quantized(draws, compare):
    for draw in draws:
        bits, block, width = draw.pick(2, 4, 8), draw.pick(16, 32), draw.pick(16, 48, 96)
        blocks = -(-width // block)
        zeros = draw.tensor((7, -(-blocks * bits // 8)), "uint8", 0, 255)
        compare(
            MS + "GatherBlockQuantized",
            draw.tensor((7, width * bits // 8), "uint8", 0, 255),
            draw.tensor(draw.shape(0, 2), draw.pick("int32", "int64"), -7, 6),
            scale(draw, (7, blocks)).astype(floats(draw)),
            draw.pick(None, zeros),
            bits=bits,
            block_size=block,
        )


def test_integer_products(draws, compare):
    for draw in draws:
        (depth, columns), dtype = draw.ints(2, 2, 9), draw.pick("int8", "uint8")
        shape, each = (*draw.shape(1, 2), depth), draw.pick((), (columns,))
        b, b_scale = levels(draw, (depth, columns), dtype, 63), scale(draw, each)
        b_zero, bias = levels(draw, each, dtype, 9), draw.pick(None, draw.tensor((columns,)))
        optional = draw.pick(b_zero, None), bias
        compare(MS + "DynamicQuantizeMatMul", draw.tensor(shape), b, b_scale, *optional)
        a, a_scale, a_zero = quantized(draw, shape, "uint8")
        operands = a, b, a_scale, b_scale, draw.pick(a_zero, None), *optional
        compare(MS + "MatMulIntegerToFloat", *operands)
        flips = {"transA": draw.int(0, 1), "transB": draw.int(0, 1)}
        a = a.reshape(-1, depth)
        a, b = (x.T.copy() if flip else x for x, flip in zip((a, b), flips.values(), strict=True))
        c = draw.pick(None, draw.tensor((columns,), "int32", -999, 999))
        operands = a, a_scale, a_zero, b, b_scale, b_zero, c
        compare(MS + "QGemm", *operands, alpha=0.5, **flips)
        compare(MS + "QGemm", *operands, *quantized(draw, (), "uint8")[1:], within=1, **flips)


def test_dynamic_quantize_lstm(draws, compare):
    for draw in draws:
        direction = draw.pick("forward", "reverse", "bidirectional")
        sides, (length, batch, features, size) = 1 + (direction[0] == "b"), draw.ints(4, 1, 5)
        dtype, each = draw.pick("int8", "uint8"), draw.pick((sides,), (sides, 4 * size))
        weights = [levels(draw, (sides, n, 4 * size), dtype, 30) for n in (features, size)]
        zero = np.full(each, 0 if dtype == "int8" else 15, dtype)
        lengths = draw.pick(None, None, draw.tensor((batch,), "int32", 1, length))
        shapes = (sides, 8 * size), *[(sides, batch, size)] * 2, (sides, 3 * size)
        bias, *rest = (draw.pick(None, draw.tensor(shape, low=-1, high=1)) for shape in shapes)
        compare(
            MS + "DynamicQuantizeLSTM",
            *(draw.tensor((length, batch, features)), *weights, bias, lengths, *rest),
            *(scale(draw, each), zero, scale(draw, each), zero),
            outputs=3,
            hidden_size=size,
            direction=direction,
            # Which rows share a scale differs once some sequences have ended.
            within=0 if lengths is None else 0.03,
            **draw.pick(
                {}, {"input_forget": 1}, {"activations": ["Sigmoid", "Relu", "Tanh"] * sides}
            ),
        )


def test_qlinear_operators(draws, compare):
    for draw in draws[:6]:
        dtype, shape = draw.pick("int8", "uint8"), draw.shape(4, 4, smallest=3)
        x, y = quantized(draw, shape, dtype), quantized(draw, draw.broadcastable(shape), dtype)
        out = quantized(draw, (), dtype)[1:]
        bare_x, bare_out = draw.pick((x, out), ((*x[:2], None), (out[0], None)))
        last = {"channels_last": draw.int(0, 1)}
        window = {"kernel_shape": [2, 3], "strides": [2, 1]}
        padded = {"pads": [1, 1, 0, 1], "count_include_pad": draw.int(0, 1)}
        window |= draw.pick(padded, {"auto_pad": "SAME_UPPER"}, {"ceil_mode": 1})
        shares = np.array(1 / 256, "float32"), np.array(np.iinfo(dtype).min, dtype)
        for op, inputs, attrs in (
            ("Add", (*bare_x, *y, *bare_out), {}),
            ("Mul", (*bare_x, *y, *bare_out), {}),
            ("Sigmoid", (*bare_x, *bare_out), {}),
            ("LeakyRelu", (*bare_x, *bare_out), {"alpha": 0.2}),
            ("Softmax", (*x, *shares), {"axis": draw.axis(4)}),
            ("GlobalAveragePool", (*x, *out), last),
            ("AveragePool", (*x, *out), window | last),
            ("Concat", (*out, *x, *quantized(draw, shape, dtype)), {"axis": draw.axis(4)}),
            ("Where", (draw.tensor(shape, "bool"), *x, *y, *out), {}),
        ):
            if op == "Softmax":
                attrs = {"attrs": attrs | {"opset": draw.pick(11, 13)}}
            # onnxruntime crashes on some nodes that leave a zero point out.
            explicit = [np.zeros((), dtype) if given is None else given for given in inputs]
            compare(f"{MS}QLinear{op}", *inputs, like=explicit, within=1, **attrs)
        axis, wide = draw.axis(4), draw.pick(dtype, "int16", "uint16")
        each = scale(draw, (shape[axis],)), levels(draw, (shape[axis],), wide)
        compare(MS + "QuantizeLinear", draw.tensor(shape), *each, axis=axis)
        compare(MS + "DequantizeLinear", levels(draw, shape, wide), *each, axis=axis)
