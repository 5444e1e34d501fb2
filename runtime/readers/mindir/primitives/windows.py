"""Convolutions and pooling, all in NCHW."""

from typing import Any

import numpy as np

from runtime.errors import OperandError
from runtime.readers.mindir.emitter import Call, Emitter, Unavailable, as_tuple, primitive, shape_of

_PAD_MODES = {0: "pad", 1: "same", 2: "valid"}


def require_channels_first(call: Call, position: int) -> None:
    layout = call.option(position, "format", call.attrs.get("data_format", 0))
    if layout in (1, "NHWC"):
        raise OperandError("its format is NHWC", "Export the model in NCHW.")


def require_fixed_image(*sizes: int | None) -> None:
    if None in sizes:
        cure = "Export it with a fixed height and width."
        raise OperandError("its image size is not fixed", cure)


def pair_of(given: Any) -> list[int]:
    """Sizes come as n, as (h, w) and as (1, 1, h, w)."""
    return list((as_tuple(given) * 2)[-2:])


def _padding(call: Call, position: int) -> dict[str, Any]:
    mode = call.option(position, "pad_mode", "valid")
    mode = _PAD_MODES.get(mode) or mode.lower()
    if mode == "same":
        return {"auto_pad": "SAME_UPPER"}
    top, bottom, left, right = (as_tuple(call.attrs.get("pad", 0) if mode == "pad" else 0) * 4)[:4]
    return {"pads": [top, left, bottom, right]}


def convolution_attrs(call: Call) -> dict[str, Any]:
    require_channels_first(call, 9)
    steps = {f"{name}s": pair_of(call.attrs.get(name, 1)) for name in ("stride", "dilation")}
    return {"group": call.attrs.get("group", 1), **steps, **_padding(call, 9)}


def explicit_attrs(
    call: Call, image: Any, weight: Any, small: Any
) -> tuple[dict[str, Any], list[int]]:
    """For a gradient: the pads as numbers, and the rows and columns that no window reaches."""
    attrs = convolution_attrs(call)
    require_fixed_image(*image[2:], *small[2:])
    sizes = zip(image[2:], weight[2:], small[2:], attrs["strides"], attrs["dilations"], strict=True)
    excess = [
        (out - 1) * stride + (size - 1) * gap + 1 - full for full, size, out, stride, gap in sizes
    ]
    if attrs.pop("auto_pad", None):
        totals = [max(total, 0) for total in excess]
        attrs["pads"] = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    pads = attrs["pads"]
    return attrs, [pads[axis] + pads[axis + 2] - excess[axis] for axis in (0, 1)]


@primitive("Conv2D")
def convolution(emit: Emitter, call: Call) -> Any:
    return emit.op("Conv", *call.inputs[:2], **convolution_attrs(call))


@primitive("Conv2DTranspose", "Conv2DBackpropInput")
def transposed_convolution(emit: Emitter, call: Call) -> Any:
    x, weight = call.inputs[:2]
    attrs, unreached = explicit_attrs(call, call.type.shape, shape_of(weight), shape_of(x))
    return emit.op("ConvTranspose", x, weight, output_padding=unreached, **attrs)


def pooling_attrs(call: Call, first: int) -> dict[str, Any]:
    require_channels_first(call, first + 3)
    size, strides = call.option(first, "kernel_size"), call.option(first + 1, "strides")
    return {"kernel_shape": pair_of(size), "strides": pair_of(strides), **_padding(call, first + 2)}


def _is_rectified(emit: Emitter, x: Any) -> bool:
    """Whether `x` comes straight from a ReLU, as it does in most networks."""
    name = emit.tensor(x).name
    for node in reversed(emit.nodes):
        if name in node.outputs:
            if node.op != "Cast":
                return node.op == "Relu"
            (name,) = node.inputs
    return False


@primitive("MaxPool", "AvgPool")
def pool(emit: Emitter, call: Call) -> Any:
    if call.op == "AvgPool":
        return emit.op("AveragePool", call.inputs[0], **pooling_attrs(call, 1))
    maxima = emit.op("MaxPool", call.inputs[0], **pooling_attrs(call, 1))
    if call.dtype not in (np.float32, np.float64) or _is_rectified(emit, call.inputs[0]):
        return maxima
    # MindSpore starts each window at the lowest float32, so it never gives minus infinity.
    return emit.op("Max", maxima, emit.cast(float(np.finfo(np.float32).min), call.dtype))


@primitive("MaxPool3DWithArgmax")
def padded_max_pool(emit: Emitter, call: Call) -> Any:
    names = {"kernel_shape": "ksize", "strides": "strides", "pads": "pads", "dilations": "dilation"}
    attrs = {ours: list((as_tuple(call.attrs[theirs]) * 3)[-3:]) for ours, theirs in names.items()}
    attrs["pads"] *= 2
    ceil_mode = int(call.attrs.get("ceil_mode", 0))
    return emit.op("MaxPool", call.inputs[0], ceil_mode=ceil_mode, **attrs), Unavailable()
