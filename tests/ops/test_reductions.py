import numpy as np
import pytest

REDUCTIONS = "Sum Mean Max Min Prod L1 L2 SumSquare LogSum LogSumExp"


@pytest.mark.parametrize("name", REDUCTIONS.split())
def test_axes_come_from_an_attribute_or_an_input(name, draws, compare):
    for draw in draws[:8]:
        dtypes = ("float32", "float64") if "Log" in name else ("float32", "int32")
        x = draw.tensor(draw.shape(1, 3), draw.pick(*dtypes), 1 if "Log" in name else -1, 2)
        axes, keepdims = draw.axes(x.ndim), draw.pick(0, 1)
        compare(f"Reduce{name}", x, opset=11, axes=axes, keepdims=keepdims)
        compare(f"Reduce{name}", x, draw.pick(axes, axes, None), keepdims=keepdims)


@pytest.mark.parametrize("name", ["Sum", "Max", "Min", "Prod", "L2"])
def test_reducing_nothing(name, compare):
    compare(f"Reduce{name}", np.zeros((2, 0, 3), np.float32), [1])
    compare(f"Reduce{name}", np.array(2, np.float32))
    compare(f"Reduce{name}", np.float32([[1, 2]]), [], noop_with_empty_axes=1)


def test_searches_break_ties_by_position(draws, compare):
    for draw in draws:
        x = draw.tensor(draw.shape(1), "int32", 0, 2).astype(draw.pick("float32", "int32"))
        axis, (first, second) = draw.axis(x.ndim), draw.ints(2, 0, 1)
        op = draw.pick("ArgMax", "ArgMin")
        compare(op, x, axis=axis, keepdims=first, select_last_index=second)
        compare("TopK", x, [draw.int(1, x.shape[axis])], axis=axis, largest=first, outputs=2)
        compare("CumSum", x, np.array(axis), exclusive=first, reverse=second)
    compare("TopK", np.float32([[1, 3, 2]]), k=2, opset=9, outputs=2)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
def test_softmax_flattens_before_opset_13(op, draws, compare):
    for draw in draws:
        x = draw.tensor(draw.shape(2), draw.pick("float32", "float16"), -30, 30)
        compare(op, x, opset=draw.pick(11, 13), **draw.pick({}, {"axis": draw.axis(x.ndim)}))


def test_layer_normalisations(draws, compare):
    for draw in draws:
        x = draw.tensor((*draw.shape(0, 3), 6), draw.pick("float32", "float16"))
        axis = draw.axis(x.ndim)
        gain, bias = (draw.tensor(x.shape[axis:], x.dtype) for _ in range(2))
        outputs = draw.pick(1, 3, (True, False, True))
        compare("LayerNormalization", x, gain, draw.pick(bias, None), axis=axis, outputs=outputs)
        compare("RMSNormalization", x, gain, axis=axis, epsilon=0.1, opset=23)


def test_channel_normalisations(draws, compare):
    for draw in draws:
        x = draw.tensor((draw.int(1, 3), 6, *draw.shape(1, 3, smallest=2)))
        gain, bias, mean, variance = (draw.tensor(6, low=0.5) for _ in range(4))
        compare("BatchNormalization", x, gain, bias, mean, variance, opset=draw.pick(9, 15))
        compare("InstanceNormalization", x, gain, bias, epsilon=0.01)
        compare("GroupNormalization", x, gain, bias, num_groups=draw.pick(1, 2, 3))
        image = draw.tensor((2, draw.int(1, 7), 3, 4))
        compare("LRN", image, size=draw.pick(1, 3, 5), alpha=0.3, beta=draw.pick(0.75, 0.6))
