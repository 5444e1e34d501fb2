"""GridSample and DeformConv, which sample an image at coordinates given as input."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from runtime.graph.types import Array, DType, Shape, ValueType
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.native.convolution import add_bias
from runtime.ops.native.nesting import inner_kernel
from runtime.ops.operands import (
    INT64,
    check_divides_channels,
    check_shape,
    choice,
    input_of_rank,
    shared_dtype,
)
from runtime.ops.registry import FLOATS, operator
from runtime.ops.steps import (
    BLOCK,
    Steps,
    constant,
    copy,
    folded,
    front,
    scale,
    shift,
    spans,
    stepped,
)
from runtime.ops.windows import counts, sliding_windows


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


class _Sampler(NamedTuple):
    """Reads every channel of each image at the same points, with zeros outside the image."""

    images: int
    channels: int
    plane: Shape
    points: int
    # The pixels read along each axis: 1 for the nearest, or 2 to interpolate.
    taps: int

    @property
    def corners(self) -> int:
        return math.prod([self.taps] * len(self.plane))

    @property
    def flops(self) -> int:
        return 2 * self.corners * self.images * self.channels * self.points

    def scratch(self, dtype: DType) -> list[ValueType]:
        per_point = [
            ValueType(held, (*leading, self.images, self.points))
            for leading in ((len(self.plane), self.taps), (self.corners,))
            for held in (INT64, dtype)
        ]
        block = max(1, min(self.channels, BLOCK // max(1, self.points)))
        coordinates = ValueType(dtype, (2, self.images, self.points))
        return [*per_point, coordinates, ValueType(dtype, (block, self.points))]

    def steps(
        self,
        x: Array,
        locate: Callable[[int, Array], Steps],
        gains: Array | None,
        out: Array,
        scratch: Sequence[Array],
    ) -> Steps:
        """`locate` fills an array with the points' coordinates along one axis, in pixels."""
        axis_offsets, axis_weights, offsets, weights, (at, pixel), picked = scratch
        x, out = (array.reshape(self.images, self.channels, -1) for array in (x, out))
        for axis, size in enumerate(self.plane):
            yield from locate(axis, at)
            stride = math.prod(self.plane[axis + 1 :])
            yield from _taps(at, size, stride, axis_offsets[axis], axis_weights[axis], pixel)
        for corner, sides in enumerate(product(range(self.taps), repeat=len(self.plane))):
            chosen = list(enumerate(sides))
            yield from folded(np.add, [axis_offsets[tap] for tap in chosen], offsets[corner])
            yield from folded(np.multiply, [axis_weights[tap] for tap in chosen], weights[corner])
        if gains is not None:
            yield partial(np.multiply, weights, gains.reshape(at.shape), weights)
        blocks = spans(self.channels, len(picked))
        for image, some, corner in product(range(self.images), blocks, range(self.corners)):
            target = out[image, some]
            term = front(picked, target.shape) if corner else target
            yield partial(x[image, some].take, offsets[corner, image], 1, term, "wrap")
            yield partial(np.multiply, term, weights[corner, image], term)
            if corner:
                yield partial(np.add, target, term, target)


@operator("GridSample", inputs=2, kinds=FLOATS)
def grid_sample(call: OpCall) -> Kernel | None:
    mode = choice(call, "mode", "linear", "nearest", "cubic", "bilinear", "bicubic")
    choice(call, "padding_mode", "zeros", "border", "reflection")
    data = input_of_rank(call, 0, 3)
    if mode.endswith("cubic") or call.input(1).dtype != data.dtype or not data.size:
        return None
    (batch, channels), plane = data.dims[:2], data.dims[2:]
    positions = input_of_rank(call, 1, len(data.dims), len(data.dims)).dims[1:-1]
    check_shape(call, 1, "grid", (batch, *positions, len(plane)))
    sampler = _Sampler(batch, channels, plane, math.prod(positions), 1 if mode == "nearest" else 2)

    def steps(x: Array, grid: Array, out: Array, *scratch: Array) -> Steps:
        def locate(axis: int, at: Array) -> Steps:
            # A grid lists its coordinates from the last axis to the first.
            return _pixel_coordinates(call, grid[..., -1 - axis].reshape(at.shape), plane[axis], at)

        return sampler.steps(x, locate, None, out, scratch)

    result = ValueType(data.dtype, (batch, channels, *positions))
    return stepped(steps, result, reads=2, scratch=sampler.scratch(data.dtype), flops=sampler.flops)


@operator("DeformConv", inputs=(3, 5), kinds=FLOATS)
def deform_conv(call: OpCall) -> Kernel | None:
    data, dtype = input_of_rank(call, 0, 3), shared_dtype(call)
    if not data.size:
        return None
    filters, depth, *kernel = input_of_rank(call, 1, len(data.dims), len(data.dims)).dims
    (batch, channels), plane = data.dims[:2], data.dims[2:]
    # The plain convolution checks the weights, and has the same output and products.
    plain = inner_kernel(call, "Conv", data, call.input(1))
    windows, groups = sliding_windows(call, kernel), call.attrs.get("offset_group", 1)
    check_divides_channels(data, "offset_group", groups)
    positions, taps = counts(windows), math.prod(kernel)
    call.input(2)
    check_shape(call, 2, "tensor of offsets", (batch, groups * taps * len(plane), *positions))
    check_shape(call, 3, "bias", (filters,))
    check_shape(call, 4, "mask", (batch, groups * taps, *positions))
    sampler = _Sampler(batch * groups, channels // groups, plane, taps * math.prod(positions), 2)

    def steps(x: Array, w: Array, shifts: Array, bias: Array | None, *rest: Array) -> Steps:
        mask, out, columns, *scratch = rest
        shifts = shifts.reshape(-1, *kernel, len(plane), *positions)
        ranges = np.indices((*kernel, *positions), dtype, sparse=True)

        def locate(axis: int, at: Array) -> Steps:
            window, at = windows[axis], at.reshape(-1, *kernel, *positions)
            tap, position = ranges[axis], ranges[len(plane) + axis]
            unshifted = tap * window.dilation + position * window.stride - window.before
            yield partial(np.add, np.moveaxis(shifts, 1 + len(plane), 0)[axis], unshifted, at)
            yield from _clip(at, -2, window.size + 1, at)

        yield from sampler.steps(x, locate, mask, columns, scratch)
        matrices = w.reshape(channels // depth, -1, depth * taps)
        patches = columns.reshape(batch, len(matrices), depth * taps, -1)
        yield partial(np.matmul, matrices, patches, out.reshape(batch, *matrices.shape[:2], -1))
        yield from add_bias(bias, out)

    result = ValueType(dtype, (batch, filters, *positions))
    scratch = [ValueType(dtype, (batch, channels, sampler.points)), *sampler.scratch(dtype)]
    return stepped(steps, result, reads=5, scratch=scratch, flops=plain.flops + sampler.flops)
