"""Primitives that change an image's size: resizing, adaptive pooling and padding."""

from typing import Any

import numpy as np

from runtime.ops.operands import FLOAT32
from runtime.readers.mindir.emitter import Emitter, Tensor, Use, primitive, shape_of
from runtime.readers.mindir.formulas import Term, in_float32
from runtime.readers.mindir.primitives.indexing import entries_of
from runtime.readers.mindir.primitives.windows import pair_of, require_fixed_image


def _sources(emit: Emitter, use: Use, axis: int, *, centres: bool) -> tuple[Term, Term]:
    """Where on `axis` each result lies in the input, and the input's last position.

    The arithmetic is MindSpore's, in float32, whose rounding decides which neighbour is taken.
    """
    sizes = emit.cast(use.operand(1, "size"), np.int64)
    old = Term.of(emit, emit.op("Gather", emit.op("Shape", use.inputs[0]), axis), FLOAT32)
    new = Term.of(emit, emit.op("Gather", sizes, axis - 2), FLOAT32)
    scale = old / new
    if use.option(2, "align_corners", False):
        scale = (old - 1) / (new - 1).op("Max", 1)
    steps = new.like(0).op("Range", new, 1)
    return (steps + 0.5 if centres else steps) * scale, old - 1


def _taken(emit: Emitter, x: Any, axis: int, positions: Term, last: Term) -> Tensor:
    inside = positions.op("Max", 0).op("Min", last)
    return emit.op("Gather", x, emit.cast(inside.tensor, np.int64), axis=axis)


@primitive("ResizeNearestNeighborV2", "ResizeNearestNeighbor")
def resize_nearest(emit: Emitter, use: Use) -> Any:
    """MindSpore on the CPU ignores `half_pixel_centers` in the older of the two."""
    x, corners = use.inputs[0], use.option(2, "align_corners", False)
    centres = use.op.endswith("V2") and use.option(3, "half_pixel_centers", False)
    for axis in (2, 3):
        at, last = _sources(emit, use, axis, centres=centres)
        x = _taken(emit, x, axis, (at + 0.5 if corners else at).op("Floor"), last)
    return x


@primitive("ResizeBilinearV2")
@in_float32
def resize_bilinear(emit: Emitter, use: Use) -> Any:
    x, centres = use.inputs[0], use.option(3, "half_pixel_centers", False)
    for axis in (3, 2):
        at, last = _sources(emit, use, axis, centres=centres)
        at = at - 0.5 if centres else at
        low, high = (
            Term(emit, _taken(emit, x, axis, at.op(rounding), last), use.dtype)
            for rounding in ("Floor", "Ceil")
        )
        share = emit.op("Reshape", (at - at.op("Floor")).tensor, (-1,) + (1,) * (3 - axis))
        x = (low + (high - low) * share).tensor
    return x


@primitive("AdaptiveAvgPool2D", "AdaptiveAvgPool2DExt")
@in_float32
def adaptive_average_pool(emit: Emitter, use: Use) -> Any:
    x, wanted = use.inputs[0], pair_of(use.option(1, "output_size"))
    if wanted == [1, 1]:
        return emit.op("ReduceMean", x, (-2, -1))
    sizes = shape_of(x)[-2:]
    require_fixed_image(*sizes)
    for axis, size, count in zip((-2, -1), sizes, wanted, strict=True):
        if count is not None and count >= 0:
            x = _window_means(Term.of(emit, x, use.dtype), axis, size, count)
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
def pad(emit: Emitter, use: Use) -> Any:
    before, after = zip(*use.attrs["paddings"], strict=True)
    return emit.op("Pad", use.inputs[0], before + after)


@primitive("PadV3", "ConstantPadND")
def pad_from_last_axis(emit: Emitter, use: Use) -> Any:
    """The amounts come in pairs, or without `paddings_contiguous` as all starts, then all ends."""
    x, fill = use.inputs[0], use.operand(2, "value")
    amounts = entries_of(emit, use.operand(1, "paddings"))
    if use.attrs.get("paddings_contiguous", True):
        amounts = amounts[::2] + amounts[1::2]
    pads, axes = emit.tensor(amounts), tuple(range(-1, -1 - len(amounts) // 2, -1))
    mode = use.attrs.get("mode", "constant").replace("circular", "wrap")
    if mode == "constant":
        value = None if fill is None else emit.cast(fill, use.dtype)
        return emit.op("Pad", x, pads, value, axes)
    if mode == "wrap" or all(isinstance(amount, int) and amount >= 0 for amount in amounts):
        return emit.op("Pad", x, pads, None, axes, mode=mode)
    # A border may repeat elements that a negative amount at the other end cuts off.
    grown = emit.op("Pad", x, emit.op("Max", pads, 0), None, axes, mode=mode)
    return emit.op("Pad", grown, emit.op("Min", pads, 0), None, axes)
