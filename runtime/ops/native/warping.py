"""Operators that read an image at coordinates which are themselves data."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np

from runtime.errors import OperandError, OutOfRangeError
from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.operands import (
    INT64,
    check_shape,
    choice,
    input_of_kind,
    input_of_rank,
    shared_dtype,
    sizes,
)
from runtime.ops.registry import FLOATS, INTEGERS, operator
from runtime.ops.steps import BLOCK, Steps, constant, copy, front, scale, shift, spans, stepped

_WIDEST_BOX = 1 << 20


def _clip(x: Array, low: float, high: float, out: Array) -> Steps:
    # Unlike `clip`, these two turn NaN into a bound.
    yield partial(np.fmax, x, constant(low, x), out)
    yield partial(np.fmin, out, constant(high, x), out)


def _pixel_coordinates(call: OpCall, given: Array, size: int, out: Array) -> Steps:
    """Takes coordinates from [-1, 1] to pixels, and folds them back as `padding_mode` asks."""
    padding = call.attrs.get("padding_mode", "zeros")
    low, extent = (0, size - 1) if call.attrs.get("align_corners") else (-0.5, size)
    yield shift(given, 1, out)
    yield scale(out, extent / 2, out)
    if padding == "reflection" and extent:
        yield shift(out, extent, out)
        yield partial(np.mod, out, constant(2 * extent, out), out)
        yield shift(out, -extent, out)
        yield partial(np.absolute, out, out)
    yield shift(out, low, out)
    yield from _clip(out, *((-2, size + 1) if padding == "zeros" else (0, size - 1)), out)


def _taps(at: Array, size: int, stride: int, offsets: Array, weights: Array, pixel: Array) -> Steps:
    """For one axis, the offset and weight of the nearest pixel or of the two around `at`."""
    if len(weights) == 1:
        yield partial(np.rint, at, pixel)
        yield copy(1, weights)
    else:
        yield partial(np.floor, at, pixel)
        yield partial(np.subtract, at, pixel, weights[1])
        yield partial(np.subtract, constant(1, at), weights[1], weights[0])
    for offset, weight in zip(offsets, weights, strict=True):
        yield partial(pixel.clip, constant(0, at), constant(size - 1, at), at)
        yield copy(at, offset)
        yield scale(offset, stride, offset)
        yield partial(np.equal, at, pixel, at)
        yield partial(np.multiply, weight, at, weight)
        yield shift(pixel, 1, pixel)


def _fold(ufunc: np.ufunc, terms: Sequence[Array], out: Array) -> Steps:
    yield copy(terms[0], out)
    for term in terms[1:]:
        yield partial(ufunc, out, term, out)


@operator("GridSample", inputs=2, kinds=FLOATS)
def grid_sample(call: OpCall) -> Kernel | None:
    mode = choice(call, "mode", "linear", "nearest", "cubic", "bilinear", "bicubic")
    choice(call, "padding_mode", "zeros", "border", "reflection")
    data = input_of_rank(call, 0, 3)
    if mode.endswith("cubic") or call.input(1).dtype != data.dtype or not data.size:
        return None
    batch, channels, *plane = data.dims
    rank, taps = len(plane), 1 if mode == "nearest" else 2
    positions = input_of_rank(call, 1, rank + 2, rank + 2).dims[1:-1]
    check_shape(call, 1, "grid", (batch, *positions, rank))
    points = math.prod(positions)
    block = max(1, min(channels, BLOCK // max(1, points)))

    def steps(x: Array, grid: Array, out: Array, *scratch: Array) -> Steps:
        axis_offsets, axis_weights, offsets, weights, (at, pixel), picked = scratch
        x, out = x.reshape(batch, channels, -1), out.reshape(batch, channels, points)
        for axis, size in enumerate(plane):
            # A grid lists its coordinates from the last axis to the first.
            yield from _pixel_coordinates(call, grid[..., -1 - axis].reshape(at.shape), size, at)
            stride = math.prod(plane[axis + 1 :])
            yield from _taps(at, size, stride, axis_offsets[axis], axis_weights[axis], pixel)
        for corner, sides in enumerate(product(range(taps), repeat=rank)):
            chosen = list(enumerate(sides))
            yield from _fold(np.add, [axis_offsets[tap] for tap in chosen], offsets[corner])
            yield from _fold(np.multiply, [axis_weights[tap] for tap in chosen], weights[corner])
        for item, some, corner in product(range(batch), spans(channels, block), range(taps**rank)):
            target = out[item, some]
            term = front(picked, target.shape) if corner else target
            yield partial(x[item, some].take, offsets[corner, item], 1, term, "wrap")
            yield partial(np.multiply, term, weights[corner, item], term)
            if corner:
                yield partial(np.add, target, term, target)

    result = ValueType(data.dtype, (batch, channels, *positions))
    scratch = [
        *(
            ValueType(dtype, (*leading, batch, points))
            for leading in ((rank, taps), (taps**rank,))
            for dtype in (INT64, data.dtype)
        ),
        ValueType(data.dtype, (2, batch, points)),
        ValueType(data.dtype, (block, points)),
    ]
    return stepped(steps, result, reads=2, scratch=scratch, flops=2 * taps**rank * result.size)


def _bin_weights(
    start: float, extent: float, bins: int, samples: int, size: int
) -> tuple[slice, Array]:
    """Along one axis of a box: the pixels that it meets, and their [bin, pixel] weights."""
    samples = samples or max(0, math.ceil(extent / bins))
    at = start + (np.arange(bins * samples) + 0.5) * (extent / max(1, bins * samples))
    (inside,) = ((at >= -1) & (at <= size)).nonzero()
    if not inside.size:
        return slice(0, 0), np.zeros((bins, 0))
    at = at[inside].clip(0, size - 1)
    first = int(at.min())
    count = math.ceil(at.max()) + 1 - first
    below = at.astype(INT64)
    fraction, places = at - below, inside // samples * (count + 1) + below - first
    weights = np.bincount(places, 1 - fraction, bins * (count + 1))
    weights += np.bincount(places + 1, fraction, len(weights))
    return slice(first, first + count), weights.reshape(bins, -1)[:, :count] / samples


@operator("RoiAlign", inputs=3, kinds=FLOATS)
def roi_align(call: OpCall) -> Kernel | None:
    data = input_of_rank(call, 0, 4, 4)
    if choice(call, "mode", "avg", "max") == "max" or not data.size:
        return None
    batch, channels, height, width = data.dims
    dtype, count = shared_dtype(call, (0, 1)), input_of_rank(call, 1, 2, 2).dims[0]
    input_of_kind(call, 2, INTEGERS)
    check_shape(call, 1, "list of boxes", (count, 4))
    check_shape(call, 2, "list of batch indices", (count,))
    bins = sizes([call.attrs.get(f"output_{side}", 1) for side in ("height", "width")], "output")
    samples = max(0, call.attrs.get("sampling_ratio", 0))
    mode = choice(call, "coordinate_transformation_mode", "half_pixel", "output_half_pixel")
    is_centred = mode == "half_pixel" and call.opset >= 16

    def pool(x: Array, boxes: Array, items: Array, out: Array, strips: Array) -> None:
        corners = boxes[:, ::-1] * constant(call.attrs.get("spatial_scale", 1), boxes)
        corners -= is_centred / 2
        starts, extents = corners[:, 2:], corners[:, :2] - corners[:, 2:]
        extents = extents if is_centred else np.maximum(extents, 1)
        _check_boxes(extents, items, batch, samples)
        for item, start, extent, target in zip(items, starts, extents, out, strict=True):
            (rows, down), (columns, across) = map(
                _bin_weights, start, extent, bins, (samples, samples), (height, width)
            )
            # Averaging bilinear samples is separable, so it is a product on either side.
            strip = front(strips, (channels, bins[0], across.shape[1]))
            np.matmul(down.astype(dtype), x[item, :, rows, columns], strip)
            flat = strip.reshape(channels * bins[0], across.shape[1])
            np.matmul(flat, across.T.astype(dtype), target.reshape(-1, bins[1]))

    result = ValueType(dtype, (count, channels, *bins))
    scratch = [ValueType(dtype, (channels, bins[0], width))]
    flops = 8 * (samples or 2) ** 2 * result.size
    return stepped(
        lambda *views: [partial(pool, *views)], result, reads=3, scratch=scratch, flops=flops
    )


def _check_boxes(extents: Array, items: Array, batch: int, samples: int) -> None:
    if not 0 <= items.min() <= items.max() < batch:
        raise OutOfRangeError(
            f"the batch indices go from {items.min()} to {items.max()}, for {batch} images",
            f"Keep them from 0 to {batch - 1}.",
        )
    # With no sampling_ratio, a box takes one sample for each pixel of its extent.
    if not np.isfinite(extents).all() or (not samples and extents.max() > _WIDEST_BOX):
        raise OperandError(
            f"a box spans {abs(extents).max()} pixels", "Clip the boxes to the image."
        )
