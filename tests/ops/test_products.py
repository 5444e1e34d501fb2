"""Matrix products, convolutions, pooling and quantization."""

import numpy as np
import pytest

from runtime.ops.dispatch import evaluate
from runtime.ops.kernel import OpCall


def test_matmul_broadcasts_and_takes_vectors(draws, compare):
    for draw in draws:
        batch, dtype = draw.shape(0, 2), draw.pick("float32", "float16", "int64")
        rows, depth, columns = draw.ints(3, 1, 6)
        left = draw.pick((depth,), *[(*draw.broadcastable(batch), rows, depth)] * 3)
        right = draw.pick((depth,), *[(*draw.broadcastable(batch), depth, columns)] * 3)
        compare("MatMul", draw.tensor(left, dtype), draw.tensor(right, dtype))
    compare("MatMul", np.ones((2, 3, 0), np.float32), np.ones((0, 4), np.float32))


def test_gemm(draws, compare):
    for draw in draws:
        (rows, depth, columns), (flip_a, flip_b) = draw.ints(3, 1, 6), draw.ints(2, 0, 1)
        a = draw.tensor((depth, rows) if flip_a else (rows, depth))
        b = draw.tensor((columns, depth) if flip_b else (depth, columns))
        bias = draw.pick(None, *[draw.tensor(draw.broadcastable((rows, columns)))] * 2)
        factors = {"alpha": draw.pick(1.0, 0.5), "beta": draw.pick(0.0, 1.0, 2.0)}
        compare("Gemm", a, b, bias, transA=flip_a, transB=flip_b, **factors)


def window_attrs(draw, kernel):
    rank = len(kernel)
    if draw.int(0, 3) == 0:
        strides = [draw.int(1, taps) for taps in kernel]
        return {"strides": strides, "auto_pad": draw.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
    return {
        "strides": draw.ints(rank, 1, 3),
        "dilations": draw.ints(rank, 1, 2),
        "pads": [draw.int(0, taps - 1) for taps in kernel * 2],
    }


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_convolutions(op, rank, draws, compare):
    for draw in draws:
        (groups, depth, filters), kernel = draw.ints(3, 1, 3), draw.ints(rank, 1, 3)
        x = draw.tensor((draw.int(1, 3), groups * depth, *draw.ints(rank, 5, 8)))
        leading = (groups * filters, depth) if op == "Conv" else (groups * depth, filters)
        weights, bias = draw.tensor((*leading, *kernel)), draw.tensor(groups * filters)
        compare(op, x, weights, draw.pick(bias, None), group=groups, **window_attrs(draw, kernel))


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_convolutions_that_keep_their_rows(rank, draws, compare):
    for draw in draws:
        kernel, dilations = draw.ints(rank, 1, 4), draw.ints(rank, 1, 3)
        reach = [(taps - 1) * gap for taps, gap in zip(kernel, dilations, strict=True)]
        before = [draw.int(0, total) for total in reach]
        after = [total - first for total, first in zip(reach, before, strict=True)]
        after[0] += draw.int(0, 2)
        x, weights = draw.tensor((2, 4, *draw.ints(rank, 1, 6))), draw.tensor((6, 2, *kernel))
        compare("Conv", x, weights, group=2, dilations=dilations, pads=before + after)


@pytest.mark.parametrize(
    ("image", "weights", "groups"),
    [
        pytest.param((2, 6, 5, 5), (4, 3, 1, 1), 2, id="pointwise"),
        pytest.param((2, 16, 61, 50), (4, 16, 3, 3), 1, id="blocks of rows"),
        pytest.param((2, 50, 30, 30), (50, 1, 3, 3), 50, id="blocks of groups"),
        pytest.param((75, 4, 9, 9), (3, 4, 3, 3), 1, id="blocks of images"),
        pytest.param((0, 4, 9, 9), (3, 4, 3, 3), 1, id="no images"),
    ],
)
def test_conv_paths(image, weights, groups, draws, compare):
    operands = (draws[0].tensor(shape) for shape in (image, weights, weights[:1]))
    compare("Conv", *operands, group=groups, pads=[weights[2] // 2] * 4)


def test_conv_transpose_sets_its_output_size(draws, compare):
    x, weights = draws[0].tensor((1, 2, 4, 5)), draws[0].tensor((2, 3, 3, 3))
    compare("ConvTranspose", x, weights, strides=[2, 3], output_padding=[1, 2])
    compare("ConvTranspose", x, weights, strides=[2, 2], output_shape=[8, 10])


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_pooling(rank, draws, compare):
    for draw in draws:
        x, kernel = draw.tensor((2, 3, *draw.ints(rank, 5, 9))), draw.ints(rank, 1, 3)
        attrs = {"kernel_shape": kernel, "ceil_mode": draw.int(0, 1), **window_attrs(draw, kernel)}
        compare("AveragePool", x, count_include_pad=draw.int(0, 1), **attrs)
        compare("MaxPool", x.astype(draw.pick("float32", "int8")), opset=12, **attrs)
        compare("MaxPool", x.round(), outputs=2, storage_order=draw.int(0, 1), **attrs)
        compare(draw.pick("GlobalAveragePool", "GlobalMaxPool"), x)
        compare("AveragePool", x, kernel_shape=list(x.shape[2:]), opset=9)


def test_linear_quantization(draws, compare):
    for draw in draws:
        x, dtype = draw.tensor(draw.shape(1), low=-50, high=50), draw.pick("int8", "uint8")
        axis = draw.axis(x.ndim)
        shape = draw.pick((), (x.shape[axis],))
        step, zero = draw.tensor(shape, low=0.1, high=1), draw.pick(draw.tensor(shape, dtype), None)
        compare("QuantizeLinear", x, step, zero, axis=axis)
        compare("DequantizeLinear", draw.tensor(x.shape, dtype, -128, 127), step, zero, axis=axis)
        compare("DynamicQuantizeLinear", draw.pick(x, abs(x), x * 0), outputs=3)


def test_integer_products(draws, compare):
    for draw in draws:
        depth, columns = draw.pick(3, 258, 700), draw.int(1, 5)
        a = draw.tensor((*draw.shape(1, 2), depth), "uint8", 0, 255)
        b = draw.tensor((depth, columns), "uint8", 0, 255)
        b_zero = draw.tensor(draw.pick((), (columns,)), "uint8", 0, 255)
        compare("MatMulInteger", a, b, *draw.pick((), (draw.tensor((), "uint8"), b_zero)))


def test_integer_products_are_exact_beyond_float32(run):
    a, b = np.full((1, 3001), 255, np.uint8), np.full((3001, 1), -128, np.int8)
    assert run("MatMulInteger", a, b, None, np.int8(127))[0].item() == -3001 * 255 * 255


@pytest.mark.parametrize(("a_zero", "b_zero"), [(None, None), (128, 0), (3, -9), (200, [0, 127])])
def test_integer_products_with_constant_zero_points_are_exact_at_the_extremes(a_zero, b_zero):
    zeros = [z if z is None else np.array(z, t) for z, t in ((a_zero, "uint8"), (b_zero, "int8"))]
    # Odd products, whose sums float32 rounds as soon as they pass 2**24.
    a = np.tile(np.uint8([[0], [1], [254], [255]]), 3001)
    for ends in [-128, 127], [-127, 126], [127, -128], [126, -127]:
        b = np.tile(np.int8(ends), (3001, 1))
        values = None, None, *zeros
        call = OpCall(
            op="MatMulInteger", opset=21, attrs={}, inputs=(), values=values, wanted=(True,)
        )
        expected = (a.astype(int) - (a_zero or 0)) @ (b.astype(int) - (b_zero or 0))
        np.testing.assert_array_equal(*evaluate(call, [a, b, *zeros]), expected)


def quantized(draw, shape, dtype):
    limits = np.iinfo(dtype)
    return draw.tensor(shape, dtype, limits.min, limits.max)


def steps(draw, shape=(), around=0.02):
    return draw.tensor(shape, low=around / 2, high=around * 2)


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_quantized_convolutions(rank, draws, compare):
    # Mixed signs are left out: on some processors onnxruntime saturates their sums.
    for draw in draws:
        (groups, filters), kernel = draw.ints(2, 1, 3), draw.ints(rank, 1, 3)
        depth, dtype = draw.pick(1, 3, 67, 131), draw.pick("uint8", "int8")
        x = quantized(draw, (draw.int(1, 2), groups * depth, *draw.ints(rank, 5, 7)), dtype)
        w = quantized(draw, (groups * filters, depth, *kernel), dtype)
        x_zero, w_zero, zero = (quantized(draw, (), dtype) for _ in range(3))
        attrs = {"group": groups, **window_attrs(draw, kernel)}
        compare("ConvInteger", x, w, *(x_zero, w_zero)[: draw.int(0, 2)], **attrs)
        w_zero = w_zero if dtype == "uint8" else np.zeros_like(w_zero)
        weights = w, steps(draw, draw.pick((), len(w))), w_zero
        bias = draw.pick(None, draw.tensor(len(w), "int32", -9000, 9000))
        result = steps(draw, around=0.05 * w[0].size ** 0.5), zero
        compare("QLinearConv", x, steps(draw), x_zero, *weights, *result, bias, **attrs)


@pytest.mark.parametrize("shape", [(301, 3, 3), (2, 19, 19)])
def test_integer_convolutions_are_exact_beyond_float32(shape, run):
    x, w = np.full((1, *shape), 255, np.uint8), np.full((2, *shape), -128, np.int8)
    (sums,) = run("ConvInteger", x, w, None, np.int8([127, 125]))
    assert sums.ravel().tolist() == [-x.size * 255 * 255, -x.size * 255 * 253]


def test_quantized_matmul(draws, compare):
    for draw in draws:
        depth, columns = draw.pick(3, 258, 700), draw.int(1, 5)
        a = quantized(draw, (*draw.shape(1, 3), depth), "uint8")
        b, per_column = quantized(draw, (depth, columns), "uint8"), draw.pick((), (columns,))
        left = a, steps(draw), quantized(draw, (), "uint8")
        right = b, steps(draw, per_column), quantized(draw, per_column, "uint8")
        result = steps(draw, around=0.05 * depth**0.5), quantized(draw, (), "uint8")
        compare("QLinearMatMul", *left, *right, *result)


@pytest.mark.parametrize(
    "equation",
    [
        "bhid,bhjd->bhij",
        "bihd,bjhd->bhij",
        "bqc,bchw->bqhw",
        "bhwc,hkc->bhwk",
        "...ij,...jk",
        "b...i, ij -> j...b",
        "ij,jk,kl,l->i",
        "iij,jk->ki",
        "ba",
        "bA->Ab",
        "ij->",
        "i,j->ij",
        "bi,bi->b",
    ],
)
def test_einsum(equation, draws, compare):
    for draw in draws[:4]:
        terms = equation.replace("...", "XY").replace(" ", "").split("->")[0].split(",")
        sizes = {label: draw.int(1, 4) for label in "".join(terms)}
        dtype = draw.pick("float32", "float64", "int64")
        operands = [draw.tensor([sizes[label] for label in term], dtype) for term in terms]
        compare("Einsum", *operands, equation=equation)


def test_einsum_agrees_with_numpy_on_random_equations(draws, run):
    for draw in draws * 20:
        sizes = {label: draw.pick(0, 1, *[2, 3, 4] * 4) for label in "abcde"}
        terms = [[draw.pick(*sizes) for _ in draw.shape()] for _ in range(draw.int(1, 4))]
        labels = draw.generator.permutation(sorted({label for term in terms for label in term}))
        equation = f"{','.join(map(''.join, terms))}->{''.join(labels[: draw.int(0, 4)])}"
        operands = []
        for term in terms:
            own = {**sizes, draw.pick(*"abcdefghij"): 1}
            operands.append(draw.tensor([own[label] for label in term], "float64"))
        (found,) = run("Einsum", *operands, equation=equation)
        expected = np.einsum(equation, *operands)
        np.testing.assert_allclose(found, expected, 1e-9, 1e-9, err_msg=equation, strict=True)
