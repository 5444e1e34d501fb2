"""RoiAlign: pooling over regions of interest."""

import math
from functools import partial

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
from runtime.ops.steps import constant, front, stepped

_WIDEST_BOX = 1 << 20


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
