"""Convolutions of any rank, as matrix products."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, Shape, ValueType, format_shape
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.native.im2col import unfolding_of
from runtime.ops.operands import check_shape, input_of_rank, shared_dtype
from runtime.ops.registry import FLOATS, operator
from runtime.ops.steps import Steps, copy, front, region, spans, stepped
from runtime.ops.windows import (
    Window,
    auto_pad,
    counts,
    declared_windows,
    per_axis,
    sliding_windows,
    split_padding,
)

# The patches of one block should still be in cache when the product reads them.
_BLOCK_ELEMENTS = 1 << 17
# BLAS repacks the weights for each block, which pays only over this many output positions.
_FEWEST_POSITIONS = 768


def _checked_weights(call: OpCall) -> tuple[Shape, int]:
    """The weights' shape and the number of groups."""
    data = input_of_rank(call, 0, 3)
    weights = input_of_rank(call, 1, len(data.dims), len(data.dims))
    shared_dtype(call)
    groups, (first, second, *kernel) = call.attrs.get("group", 1), weights.dims
    channels = second * groups if call.op == "Conv" else first
    if groups < 1 or first % groups or channels != data.dims[1] or not weights.size:
        raise OperandError(
            f"the weights {weights} with group={groups} do not fit the {data.dims[1]} channels "
            f"of {data}",
            "Shape them [filters, channels / group, ...]; group must divide the filters."
            if call.op == "Conv"
            else "Shape them [channels, filters / group, ...]; group must divide the channels.",
        )
    if list(call.attrs.get("kernel_shape", kernel)) != kernel:
        raise OperandError(
            f"kernel_shape is {call.attrs['kernel_shape']}, but the weights are {weights}",
            "Leave kernel_shape out, or make it the weights' last sizes.",
        )
    return weights.dims, groups


def add_bias(bias: Array | None, out: Array) -> Steps:
    if bias is not None:
        planes = out.reshape(*out.shape[:2], -1)
        yield partial(np.add, planes, bias[:, None], planes)


class _Block(NamedTuple):
    """How many images, groups and rows of the output have their patches unfolded at once."""

    images: int
    groups: int
    rows: int

    @classmethod
    def choose(cls, images: int, groups: int, patch: int, positions: Shape) -> "_Block":
        rows, row = max(1, positions[0]), max(1, prod(positions[1:]))
        planes = _BLOCK_ELEMENTS // (patch * rows * row)
        if planes:
            return cls(max(1, min(images, planes // groups)), min(groups, planes), rows)
        blocks = max(1, rows * row // max(_FEWEST_POSITIONS, _BLOCK_ELEMENTS // patch))
        return cls(1, 1, -(-rows // blocks))


@operator("Conv", inputs=(2, 3), kinds=FLOATS)
def conv(call: OpCall) -> Kernel:
    (filters, depth, *kernel), groups = _checked_weights(call)
    check_shape(call, 2, "bias", (filters,))
    data, windows = call.input(0), sliding_windows(call, kernel)
    batch, positions, patch = data.dims[0], counts(windows), depth * prod(kernel)
    result = ValueType(data.dtype, (batch, filters, *positions))
    flops, row = 2 * result.size * patch, prod(positions[1:])
    padded_plane = tuple(window.before + window.size + window.after for window in windows)
    if all(window.taps == window.stride == 1 for window in windows) and positions == data.dims[2:]:
        return stepped(partial(_pointwise, groups), result, reads=3, flops=flops)
    block = _Block.choose(batch, groups, patch, positions)

    def steps(
        x: Array, w: Array, bias: Array | None, out: Array, columns: Array, padded: Array | None
    ) -> Steps:
        matrices = w.reshape(groups, -1, patch)
        planes = out.reshape(batch, groups, filters // groups, -1)
        if padded is not None:
            yield copy(0, padded)
        for images, group in product(spans(batch, block.images), spans(groups, block.groups)):
            source = x[images, group.start * depth : group.stop * depth]
            unfolding = unfolding_of(source, windows, padded)
            yield from unfolding.stage()
            for rows in spans(positions[0], block.rows):
                target = planes[images, group, :, rows.start * row : rows.stop * row]
                yield from unfolding.unfold(rows, columns)
                unfolded = front(columns, (*target.shape[:2], patch, target.shape[3]))
                yield partial(np.matmul, matrices[group], unfolded, target)
        yield from add_bias(bias, out)

    scratch = [
        ValueType(data.dtype, (block.images, block.groups, patch, block.rows * row)),
        ValueType(data.dtype, (block.images, block.groups * depth, *padded_plane))
        if padded_plane != data.dims[2:]
        else None,
    ]
    return stepped(steps, result, reads=3, scratch=scratch, flops=flops)


def _pointwise(groups: int, x: Array, w: Array, bias: Array | None, out: Array) -> Steps:
    """With a 1x1 kernel the image already is the matrix of patches."""
    grouped = (len(x), groups, -1, prod(x.shape[2:]))
    matrices = w.reshape(groups, -1, w.shape[1])
    yield partial(np.matmul, matrices, x.reshape(grouped), out.reshape(grouped))
    yield from add_bias(bias, out)


def _transposed_windows(call: OpCall, kernel: Sequence[int]) -> list[Window]:
    """The windows of the convolution that goes from this node's output back to its input."""
    rank, mode = len(kernel), auto_pad(call)
    extras = per_axis(call, "output_padding", rank, 0)
    asked = call.attrs.get("output_shape", [])[-rank:]
    if 0 < len(asked) < rank:
        per_axis(call, "output_shape", rank, 1)
    windows = []
    for axis, window in enumerate(declared_windows(call, kernel)):
        full = (window.size - 1) * window.stride + window.span + extras[axis]
        size, before = full - window.before - window.after, window.before
        if asked or mode.startswith("SAME"):
            size = asked[axis] if asked else min(full, window.size * window.stride)
            before, _ = split_padding(max(0, full - size), mode)
        windows.append(replace(window, size=size, count=window.size, before=before))
    shape = tuple(window.size for window in windows)
    if min(shape) < 1:
        raise OperandError(
            f"the output's planes would be {format_shape(shape)}", "Reduce the pads."
        )
    return windows


@operator("ConvTranspose", inputs=(2, 3), kinds=FLOATS)
def conv_transpose(call: OpCall) -> Kernel:
    (channels, depth, *kernel), groups = _checked_weights(call)
    data, windows, filters = call.input(0), _transposed_windows(call, kernel), depth * groups
    check_shape(call, 2, "bias", (filters,))
    batch, _, *plane = data.dims

    def steps(x: Array, w: Array, bias: Array | None, out: Array, columns: Array) -> Steps:
        matrices = w.reshape(groups, channels // groups, -1).mT
        grouped = x.reshape(batch, groups, channels // groups, prod(plane))
        products = columns.reshape(batch, groups, depth * prod(kernel), prod(plane))
        yield partial(np.matmul, matrices, grouped, products)
        yield copy(0 if bias is None else bias.reshape(-1, *[1] * len(plane)), out)
        for tap, overlaps in enumerate(product(*(window.overlaps() for window in windows))):
            positions, elements = zip(*overlaps, strict=True)
            target = region(out, elements)
            yield partial(np.add, target, region(columns[:, :, tap], positions), target)

    result = ValueType(data.dtype, (batch, filters, *(window.size for window in windows)))
    columns = ValueType(data.dtype, (batch, filters, prod(kernel), *plane))
    flops = 2 * data.size * depth * prod(kernel)
    return stepped(steps, result, reads=3, scratch=[columns], flops=flops)
