"""Data movement: Transpose, Concat, Split, Slice, Expand, Tile and the like."""

from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, Shape, ValueType, format_shape
from runtime.ops.kernel import Kernel, OpCall
from runtime.ops.operands import (
    axes_in,
    axis_in,
    broadcast,
    check_single,
    choice,
    input_of_rank,
    input_shapes,
    ints,
    optional_ints,
    resized,
    shared_dtype,
    sizes,
)
from runtime.ops.registry import ANY_KIND, operator
from runtime.ops.steps import Steps, along, copy, region, spans, stepped

_BAND_ROWS, _BAND_ELEMENTS = 32, 1 << 14


def _permuted(data: ValueType, split: Shape, order: Shape, shape: Shape) -> Kernel:
    def steps(x: Array, out: Array) -> Steps:
        source = x.reshape(split).transpose(order)
        target = out.reshape(source.shape)
        if order != (1, 0):
            yield copy(source, target)
            return
        # Each column of a matrix is read from a band of rows that stays in cache.
        for band in spans(split[0], max(_BAND_ROWS, _BAND_ELEMENTS // split[1])):
            yield copy(source[:, band], target[:, band])

    return stepped(steps, ValueType(data.dtype, shape))


@operator("Transpose", inputs=1, kinds=ANY_KIND)
def transpose(call: OpCall) -> Kernel:
    data = call.input(0)
    axes = list(range(len(data.dims)))
    order = tuple(call.attrs.get("perm", axes[::-1]))
    if sorted(order) != axes:
        raise OperandError(
            f"perm is {list(order)}, which is not an order of the axes of {data}",
            f"List each of {axes} once.",
        )
    return _permuted(data, data.dims, order, tuple(data.dims[axis] for axis in order))


@operator("DepthToSpace", "SpaceToDepth", inputs=1, kinds=ANY_KIND)
def move_blocks(call: OpCall) -> Kernel:
    data, side = input_of_rank(call, 0, 4, 4), call.required_attr("blocksize")
    batch, channels, height, width = data.dims
    to_space, depth_first = call.op == "DepthToSpace", choice(call, "mode", "DCR", "CRD") == "DCR"
    if side < 1 or (channels % side**2 if to_space else height % side or width % side):
        raise OperandError(
            f"{data} does not divide into blocks of {side} by {side}", "Change blocksize."
        )
    if to_space:
        depth = channels // side**2
        block = (side, side, depth) if depth_first else (depth, side, side)
        order = (0, 3, 4, 1, 5, 2) if depth_first else (0, 1, 4, 2, 5, 3)
        shape = (batch, depth, height * side, width * side)
        return _permuted(data, (batch, *block, height, width), order, shape)
    rows, columns = height // side, width // side
    order = (0, 3, 5, 1, 2, 4) if depth_first else (0, 1, 3, 5, 2, 4)
    shape = (batch, channels * side**2, rows, columns)
    return _permuted(data, (batch, channels, rows, side, columns, side), order, shape)


@operator("Concat", inputs=(1, None), kinds=ANY_KIND)
def concat(call: OpCall) -> Kernel:
    shapes = input_shapes(call)
    first = shapes[0]
    axis = axis_in(call.required_attr("axis"), len(first))
    for index, shape in enumerate(shapes):
        if len(shape) != len(first) or resized(shape, axis) != resized(first, axis):
            raise OperandError(
                f"input 0 is {format_shape(first)} but input {index} is {format_shape(shape)}",
                f"Make them agree on every axis but {axis}.",
            )
    result = ValueType(shared_dtype(call), resized(first, axis, sum(s[axis] for s in shapes)))

    def steps(*views: Array) -> Steps:
        yield partial(np.concatenate, views[:-1], axis, views[-1])

    return stepped(steps, result, reads=len(shapes))


@operator("Split", inputs=(1, 2), depends=(1,), kinds=ANY_KIND)
def split(call: OpCall) -> Kernel:
    data, count = call.input(0), max(1, len(call.wanted))
    axis = axis_in(call.attrs.get("axis", 0), len(data.dims))
    total, lengths = data.dims[axis], optional_ints(call, 1, "split")
    if not lengths:
        parts = max(1, call.attrs.get("num_outputs", count))
        # Since opset 18 the last part may be shorter.
        share = -(-total // parts)
        last = total - share * (parts - 1) if call.opset >= 18 else share
        lengths = [share] * (parts - 1) + [last]
    if len(lengths) != count or sum(lengths) != total or min(lengths) < 0:
        raise OperandError(
            f"axis {axis} of {data} does not split into {count} outputs of sizes {lengths}",
            f"Give one size for each output, adding up to {total}.",
        )

    def steps(x: Array, *outs: Array | None) -> Steps:
        for ends, out in zip(pairwise(accumulate(lengths, initial=0)), outs, strict=True):
            if out is not None:
                yield copy(along(x, axis, slice(*ends)), out)

    outputs = (
        ValueType(data.dtype, resized(data.dims, axis, length)) if call.wants(index) else None
        for index, length in enumerate(lengths)
    )
    return stepped(steps, *outputs)


@operator("Slice", inputs=(1, 5), depends=(1, 2, 3, 4), kinds=ANY_KIND)
def slice_(call: OpCall) -> Kernel:
    data, starts, ends = call.input(0), ints(call, 1, "starts"), ints(call, 2, "ends")
    axes = axes_in(optional_ints(call, 3, "axes") or range(len(starts)), len(data.dims))
    strides = optional_ints(call, 4) or [1] * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(strides) or 0 in strides:
        raise OperandError(
            f"starts {starts}, ends {ends}, axes {list(axes)} and steps {strides} make no slice",
            "Give lists of one length, and no step of 0.",
        )
    index = [slice(None)] * len(data.dims)
    for axis, start, end, stride in zip(axes, starts, ends, strides, strict=True):
        # Going backwards from before the first element, ONNX starts at it; Python takes nothing.
        index[axis] = slice(max(start, -data.dims[axis]), end, stride)
    shape = tuple(len(range(size)[span]) for size, span in zip(data.dims, index, strict=True))
    result = ValueType(data.dtype, shape)
    return stepped(
        lambda x, out: [copy(region(x, index), out)], result, bytes_moved=2 * result.nbytes
    )


@operator("Expand", inputs=2, depends=(1,), kinds=ANY_KIND)
def expand(call: OpCall) -> Kernel:
    data = call.input(0)
    result = ValueType(data.dtype, broadcast(data.dims, sizes(ints(call, 1), "shape")))
    return stepped(lambda x, out: [copy(x, out)], result)


@operator("Tile", inputs=2, depends=(1,), kinds=ANY_KIND)
def tile(call: OpCall) -> Kernel:
    data, repeats = call.input(0), sizes(ints(call, 1), "list of repeats")
    if len(repeats) != len(data.dims):
        raise OperandError(
            f"the repeats {list(repeats)} do not match the axes of {data}",
            "Give one for each axis.",
        )
    pairs = list(zip(repeats, data.dims, strict=True))

    def steps(x: Array, out: Array) -> Steps:
        once = x.reshape([size for _, length in pairs for size in (1, length)])
        yield copy(once, out.reshape([size for pair in pairs for size in pair]))

    return stepped(steps, ValueType(data.dtype, tuple(times * size for times, size in pairs)))


@operator("Trilu", inputs=(1, 2), kinds=ANY_KIND)
def triangle(call: OpCall) -> Kernel:
    data = input_of_rank(call, 0, 2)
    check_single(call, 1)
    is_kept = np.greater_equal if call.attrs.get("upper", 1) else np.less_equal

    def steps(x: Array, diagonal: Array | None, out: Array) -> Steps:
        rows, columns = np.ogrid[: x.shape[-2], : x.shape[-1]]
        offsets, first = columns - rows, 0 if diagonal is None else diagonal.reshape(())
        yield copy(0, out)
        yield lambda: np.copyto(out, x, where=is_kept(offsets, first))

    return stepped(steps, data, reads=2)
