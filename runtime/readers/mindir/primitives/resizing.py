"""Primitives that change an image's size: resizing, adaptive pooling and padding."""

from typing import Any

import numpy as np

from runtime.ops.operands import FLOAT32
from runtime.readers.mindir.emitter import Call, Emitter, Tensor, primitive, shape_of
from runtime.readers.mindir.formulas import Term, in_float32
from runtime.readers.mindir.primitives.indexing import entries_of
from runtime.readers.mindir.primitives.windows import pair_of, require_fixed_image


def _sources(emit: Emitter, call: Call, axis: int, *, centres: bool) -> tuple[Term, Term]:
    """Where on `axis` each result lies in the input, and the input's last position.

    The arithmetic is MindSpore's, in float32, whose rounding decides which neighbour is taken.
    """
    sizes = emit.cast(call.operand(1, "size"), np.int64)
    old = Term.of(emit, emit.op("Gather", emit.op("Shape", call.inputs[0]), axis), FLOAT32)
    new = Term.of(emit, emit.op("Gather", sizes, axis - 2), FLOAT32)
    scale = old / new
    if call.option(2, "align_corners", False):
        scale = (old - 1) / (new - 1).op("Max", 1)
    steps = new.like(0).op("Range", new, 1)
    return (steps + 0.5 if centres else steps) * scale, old - 1


def _taken(emit: Emitter, x: Any, axis: int, positions: Term, last: Term) -> Tensor:
    inside = positions.op("Max", 0).op("Min", last)
    return emit.op("Gather", x, emit.cast(inside.tensor, np.int64), axis=axis)


@primitive("ResizeNearestNeighborV2", "ResizeNearestNeighbor")
def resize_nearest(emit: Emitter, call: Call) -> Any:
    """MindSpore on the CPU ignores `half_pixel_centers` in the older of the two."""
    x, corners = call.inputs[0], call.option(2, "align_corners", False)
    centres = call.op.endswith("V2") and call.option(3, "half_pixel_centers", False)
    for axis in (2, 3):
        at, last = _sources(emit, call, axis, centres=centres)
        x = _taken(emit, x, axis, (at + 0.5 if corners else at).op("Floor"), last)
    return x


@primitive("ResizeBilinearV2")
@in_float32
def resize_bilinear(emit: Emitter, call: Call) -> Any:
    x, centres = call.inputs[0], call.option(3, "half_pixel_centers", False)
    for axis in (3, 2):
        at, last = _sources(emit, call, axis, centres=centres)
        at = at - 0.5 if centres else at
        low, high = (
            Term(emit, _taken(emit, x, axis, at.op(rounding), last), call.dtype)
            for rounding in ("Floor", "Ceil")
        )
        share = emit.op("Reshape", (at - at.op("Floor")).tensor, (-1,) + (1,) * (3 - axis))
        x = (low + (high - low) * share).tensor
    return x


@primitive("AdaptiveAvgPool2D", "AdaptiveAvgPool2DExt")
@in_float32
def adaptive_average_pool(emit: Emitter, call: Call) -> Any:
    x, wanted = call.inputs[0], pair_of(call.option(1, "output_size"))
    if wanted == [1, 1]:
        return emit.op("ReduceMean", x, (-2, -1))
    sizes = shape_of(x)[-2:]
    require_fixed_image(*sizes)
    for axis, size, count in zip((-2, -1), sizes, wanted, strict=True):
        if count is not None and count >= 0:
            x = _window_means(Term.of(emit, x, call.dtype), axis, size, count)
    return Tensor(emit.tensor(x).name)


def _window_means(x: Term, axis: int, size: int, count: int) -> Tensor:
    """Short windows are filled up with zeros. Weights of zero would turn infinities into NaN."""
    emit, windows = x.emit, np.arange(count)[:, None]
    starts, ends = windows * size // count, -(-(windows + 1) * size // count)
    cells = starts + np.arange((ends - starts).max())
    padded = emit.op("Pad", x.tensor, (0, 1), None, (axis,))
    taken = emit.op("Gather", padded, np.where(cells < ends, cells, size), axis=axis)
    sums = Term(emit, emit.op("ReduceSum", taken, (axis,), keepdims=0), x.dtype)
    return (sums / (ends - starts).reshape(-1, *[1] * (-1 - axis))).tensor


@primitive("Pad")
def pad(emit: Emitter, call: Call) -> Any:
    before, after = zip(*call.attrs["paddings"], strict=True)
    return emit.op("Pad", call.inputs[0], before + after)


@primitive("PadV3", "ConstantPadND")
def pad_from_last_axis(emit: Emitter, call: Call) -> Any:
    """The amounts come in pairs, or without `paddings_contiguous` as all starts, then all ends."""
    x, fill = call.inputs[0], call.operand(2, "value")
    amounts = entries_of(emit, call.operand(1, "paddings"))
    if call.attrs.get("paddings_contiguous", True):
        amounts = amounts[::2] + amounts[1::2]
    pads, axes = emit.tensor(amounts), tuple(range(-1, -1 - len(amounts) // 2, -1))
    mode = call.attrs.get("mode", "constant").replace("circular", "wrap")
    if mode == "constant":
        value = None if fill is None else emit.cast(fill, call.dtype)
        return emit.op("Pad", x, pads, value, axes)
    if mode == "wrap" or all(isinstance(amount, int) and amount >= 0 for amount in amounts):
        return emit.op("Pad", x, pads, None, axes, mode=mode)
    # A border may repeat elements that a negative amount at the other end cuts off.
    grown = emit.op("Pad", x, emit.op("Max", pads, 0), None, axes, mode=mode)
    return emit.op("Pad", grown, emit.op("Min", pads, 0), None, axes)
