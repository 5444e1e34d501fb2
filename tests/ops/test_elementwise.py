import math

import ml_dtypes
import numpy as np
import pytest
from onnx import helper

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid
HardSwish Identity IsInf IsNaN LeakyRelu Log Mish Neg Reciprocal Relu Round Selu Sigmoid Sign Sin
Sinh Softplus Softsign Sqrt Tan Tanh ThresholdedRelu"""


@pytest.mark.parametrize("op", UNARY.split())
def test_unary_functions(op, draws, compare):
    for draw in draws[:3]:
        compare(op, draw.tensor(draw.shape(smallest=0), draw.pick("float32", "float16")))


def test_activations_with_attributes(draws, compare):
    for draw in draws:
        x, alpha = draw.tensor(draw.shape()), draw.pick(0.25, 1.5)
        compare(draw.pick("Elu", "Celu", "Selu", "ThresholdedRelu"), x, alpha=alpha)
        compare("LeakyRelu", x, alpha=draw.pick(0.1, 2.0, -0.5))
        compare("HardSigmoid", x, alpha=alpha, beta=0.3)
        compare("Gelu", x, approximate="tanh")
        compare("Swish", x, alpha=alpha, opset=24)
        compare("PRelu", x, draw.tensor(draw.broadcastable(x.shape)))


@pytest.mark.parametrize("op", ["Relu", "Erf", "Gelu"])
def test_tensors_of_several_blocks(op, draws, compare):
    compare(op, draws[0].tensor((3, 50_001)))


def test_erf_is_accurate_from_tiny_to_infinite(run):
    x = np.concatenate([np.geomspace(1e-30, 10, 20_000), [0, np.inf, np.nan]]).astype(np.float32)
    exact = np.array([math.erf(value) for value in x])
    np.testing.assert_allclose(run("Erf", -x)[0], -exact, rtol=5e-7)
    np.testing.assert_allclose(run("Erf", x.astype(np.float64))[0], exact, rtol=1e-15)
    assert run("Erf", np.float32([4, 1e9]))[0].tolist() == [1, 1]


@pytest.mark.parametrize(
    "op", ["Add", "Sub", "Mul", "Div", "Max", "Min", "Equal", "Less", "GreaterOrEqual"]
)
def test_binary_operators_broadcast(op, draws, compare):
    for draw in draws:
        shape, dtype = draw.shape(smallest=0), draw.pick("float16", "float32", "int32", "int64")
        left, right = (draw.tensor(draw.broadcastable(shape), dtype, -9, 9) for _ in range(2))
        compare(op, left, np.where(right == 0, 3, right))


def test_remainders_and_powers(draws, compare):
    for draw in draws:
        x = draw.tensor(draw.shape(), draw.pick("int32", "int64", "float32"), -9, 9)
        fmod = 1 if x.dtype.kind == "f" else draw.pick(0, 1)
        compare("Mod", x, np.array(draw.pick(-4, 3), x.dtype), fmod=fmod)
        exponent = np.array(draw.pick(0, 2, 3, 4), draw.pick("float32", "int64"))
        compare("Pow", x, exponent, constants=draw.pick(False, True))
    compare("Pow", np.int64([-1, 1, 2, 5]), np.int64([-3, -2, -1, 2]))
    compare("Pow", np.int32([-1, 1, 2]), np.int32([-(2**31)] * 3))


def test_logic_and_selection(draws, compare):
    for draw in draws:
        shape = draw.shape(smallest=0)
        flags, others = (draw.tensor(draw.broadcastable(shape), "bool") for _ in range(2))
        compare(draw.pick("And", "Or", "Xor"), flags, others)
        compare("Not", flags)
        compare("Where", flags, draw.tensor(shape), draw.tensor(draw.broadcastable(shape)))
        bits = [draw.tensor(shape, "int32", -99, 99) for _ in range(2)]
        compare(draw.pick("BitwiseAnd", "BitwiseOr", "BitwiseXor"), *bits)
        terms = [draw.tensor(draw.broadcastable(shape)) for _ in range(draw.int(1, 4))]
        compare(draw.pick("Sum", "Mean", "Max"), *terms)


def test_infinities_by_sign(compare):
    x = np.float32([np.inf, -np.inf, np.nan, 1])
    for positive, negative in np.ndindex(2, 2):
        compare("IsInf", x, detect_positive=positive, detect_negative=negative)


def test_clip_takes_attributes_then_inputs(draws, compare):
    for draw in draws:
        x = draw.tensor(draw.shape(), draw.pick("float32", "int64"))
        compare("Clip", x, *(draw.pick(None, draw.tensor((), x.dtype)) for _ in range(2)))
        bounds = draw.pick({"min": -1.0}, {"max": 2.0}, {"min": 0.0, "max": 1.0})
        compare("Clip", x.astype(np.float32), opset=9, **bounds)


def test_casts(draws, compare):
    names = ("bool", "int8", "int32", "int64", "float16", "float32", "float64")
    for draw in draws:
        x, like = draw.tensor(draw.shape(), draw.pick(*names)), np.zeros(1, draw.pick(*names))
        compare("Cast", x, to=helper.np_dtype_to_tensor_dtype(like.dtype))
        compare("CastLike", x, like)


def test_bfloat16_is_summed_in_float32(run):
    (total,) = run("ReduceSum", np.ones(1024, ml_dtypes.bfloat16), keepdims=0)
    assert (total.dtype, total.item()) == (ml_dtypes.bfloat16, 1024)
