"""Convolutions and pooling, all in NCHW."""

from typing import Any

import numpy as np

from runtime.errors import OperandError
from runtime.readers.mindir.emitter import Emitter, Unavailable, Use, as_tuple, primitive, shape_of

_PAD_MODES = {0: "pad", 1: "same", 2: "valid"}


def require_channels_first(use: Use, position: int) -> None:
    layout = use.option(position, "format", use.attrs.get("data_format", 0))
    if layout in (1, "NHWC"):
        raise OperandError("its format is NHWC", "Export the model in NCHW.")


def require_fixed_image(*sizes: int | None) -> None:
    if None in sizes:
        cure = "Export it with a fixed height and width."
        raise OperandError("its image size is not fixed", cure)


def pair_of(given: Any) -> list[int]:
    """Sizes come as n, as (h, w) and as (1, 1, h, w)."""
    return list((as_tuple(given) * 2)[-2:])


def _padding(use: Use, position: int) -> dict[str, Any]:
    mode = use.option(position, "pad_mode", "valid")
    mode = _PAD_MODES.get(mode) or mode.lower()
    if mode == "same":
        return {"auto_pad": "SAME_UPPER"}
    top, bottom, left, right = (as_tuple(use.attrs.get("pad", 0) if mode == "pad" else 0) * 4)[:4]
    return {"pads": [top, left, bottom, right]}


def convolution_attrs(use: Use) -> dict[str, Any]:
    require_channels_first(use, 9)
    steps = {f"{name}s": pair_of(use.attrs.get(name, 1)) for name in ("stride", "dilation")}
    return {"group": use.attrs.get("group", 1), **steps, **_padding(use, 9)}


def explicit_attrs(
    use: Use, image: Any, weight: Any, small: Any
) -> tuple[dict[str, Any], list[int]]:
    """For a gradient: the pads as numbers, and the rows and columns that no window reaches."""
    attrs = convolution_attrs(use)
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
def convolution(emit: Emitter, use: Use) -> Any:
    return emit.op("Conv", *use.inputs[:2], **convolution_attrs(use))


@primitive("Conv2DTranspose", "Conv2DBackpropInput")
def transposed_convolution(emit: Emitter, use: Use) -> Any:
    x, weight = use.inputs[:2]
    attrs, unreached = explicit_attrs(use, use.type.shape, shape_of(weight), shape_of(x))
    return emit.op("ConvTranspose", x, weight, output_padding=unreached, **attrs)


def pooling_attrs(use: Use, first: int) -> dict[str, Any]:
    require_channels_first(use, first + 3)
    size, strides = use.option(first, "kernel_size"), use.option(first + 1, "strides")
    return {"kernel_shape": pair_of(size), "strides": pair_of(strides), **_padding(use, first + 2)}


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
def pool(emit: Emitter, use: Use) -> Any:
    if use.op == "AvgPool":
        return emit.op("AveragePool", use.inputs[0], **pooling_attrs(use, 1))
    maxima = emit.op("MaxPool", use.inputs[0], **pooling_attrs(use, 1))
    if use.dtype not in (np.float32, np.float64) or _is_rectified(emit, use.inputs[0]):
        return maxima
    # MindSpore starts each window at the lowest float32, so it never gives minus infinity.
    return emit.op("Max", maxima, emit.cast(float(np.finfo(np.float32).min), use.dtype))


@primitive("MaxPool3DWithArgmax")
def padded_max_pool(emit: Emitter, use: Use) -> Any:
    names = {"kernel_shape": "ksize", "strides": "strides", "pads": "pads", "dilations": "dilation"}
    attrs = {ours: list((as_tuple(use.attrs[theirs]) * 3)[-3:]) for ours, theirs in names.items()}
    attrs["pads"] *= 2
    ceil_mode = int(use.attrs.get("ceil_mode", 0))
    return emit.op("MaxPool", use.inputs[0], ceil_mode=ceil_mode, **attrs), Unavailable()
