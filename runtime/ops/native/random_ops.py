"""Random operators. They draw only from the launch's generator, and ignore a `seed` attribute."""

from collections.abc import Callable
from typing import Any

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, DType, ValueType, is_float
from runtime.ops.kernel import Buffers, Kernel, Launch, OpCall
from runtime.ops.onnx_types import dtype_of
from runtime.ops.operands import BOOL, FLOAT32, check_single, input_of_rank, sizes
from runtime.ops.registry import ANY_KIND, FLOATS, operator
from runtime.ops.steps import padded


def _dtype(call: OpCall, default: DType) -> DType:
    return dtype_of(call.attrs["dtype"]) if "dtype" in call.attrs else default


def _drawing(result: ValueType, draw: Callable[..., Any]) -> Kernel:
    """`draw` gets the generator and the inputs, and returns the output's values."""

    def bind(buffers: Buffers) -> Launch:
        (out,) = buffers.outputs
        return lambda: np.copyto(out, draw(buffers.random(), *buffers.inputs), "unsafe")

    return Kernel(outputs=(result,), bind=bind, flops=result.size)


@operator("RandomNormalLike", "RandomUniformLike", inputs=1, kinds=ANY_KIND)
@operator("RandomNormal", "RandomUniform", inputs=0, kinds=ANY_KIND)
def random_tensor(call: OpCall) -> Kernel:
    if call.inputs:
        like = call.input(0)
    else:
        like = ValueType(FLOAT32, sizes(call.required_attr("shape"), "shape"))
    result, attrs = ValueType(_dtype(call, like.dtype), like.shape), call.attrs
    if not is_float(result.dtype):
        raise OperandError(f"it would make {result}", "Set the attribute 'dtype' to a float type.")

    def draw(generator: "np.random.Generator", *_: Array) -> Any:
        if "Normal" in call.op:
            normal = generator.standard_normal(result.dims)
            return attrs.get("mean", 0.0) + attrs.get("scale", 1.0) * normal
        low, high = attrs.get("low", 0.0), attrs.get("high", 1.0)
        return low + (high - low) * generator.random(result.dims)

    return _drawing(result, draw)


@operator("Bernoulli", inputs=1, kinds=FLOATS)
def bernoulli(call: OpCall) -> Kernel:
    chances = call.input(0)
    result = ValueType(_dtype(call, chances.dtype), chances.shape)
    return _drawing(result, lambda generator, x: generator.random(x.shape) < x)


@operator("Multinomial", inputs=1, kinds=FLOATS)
def multinomial(call: OpCall) -> Kernel:
    batch, classes = input_of_rank(call, 0, 2, 2).dims
    shape = sizes((batch, call.attrs.get("sample_size", 1)), "output shape")
    if not classes:
        raise OperandError(f"{call.input(0)} has no classes", "Give its last axis an element.")

    def draw(generator: "np.random.Generator", logits: Array) -> Any:
        bounds = np.exp(logits - logits.max(1, keepdims=True)).cumsum(1, np.float64)
        points = generator.random(shape) * bounds[:, -1:]
        picks = [row[:-1].searchsorted(at, "right") for row, at in zip(bounds, points, strict=True)]
        return np.reshape(picks, shape)

    return _drawing(ValueType(_dtype(call, np.dtype(np.int32)), shape), draw)


@operator("Dropout", inputs=(1, 3), kinds=ANY_KIND)
def dropout(call: OpCall) -> Kernel:
    data = call.input(0)
    check_single(call, 1, 2)

    def bind(buffers: Buffers) -> Launch:
        (x, ratio, training), (out, mask) = padded(buffers.inputs, 3), padded(buffers.outputs, 2)

        def launch() -> None:
            kept: Any = True
            if training is not None and training.item():
                share = 0.5 if ratio is None else ratio.item()
                if not 0 <= share < 1:
                    raise OperandError(f"the ratio is {share}", "Use 0 or more, and less than 1.")
                kept = buffers.random().random(x.shape) >= share
                np.multiply(x, kept / (1 - share), out, casting="unsafe")
            else:
                np.copyto(out, x)
            if mask is not None:
                np.copyto(mask, kept, "unsafe")

        return launch

    mask_type = ValueType(BOOL if call.opset >= 10 else data.dtype, data.shape)
    return Kernel(outputs=(data, mask_type if call.wants(1) else None), bind=bind, flops=data.size)
