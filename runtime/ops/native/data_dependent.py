"""Operators with data-dependent output shapes: NonZero, Compress, Unique and NonMaxSuppression."""

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, Dim, Shape, ValueType
from runtime.ops.kernel import Buffers, ComputeDependentKernel, OpCall
from runtime.ops.operands import (
    ARRAY_OVERHEAD_BYTES,
    INT64,
    axis_in,
    check_single,
    input_of_kind,
    input_of_rank,
    resized,
)
from runtime.ops.registry import ANY_KIND, BOOLS, FLOATS, operator
from runtime.ops.steps import padded

# How many times a sort holds its keys and their positions at once.
_COPIES = 4


@operator("NonZero", inputs=1, kinds=ANY_KIND)
def non_zero(call: OpCall) -> ComputeDependentKernel:
    data = call.input(0)
    rank = len(data.dims)
    return ComputeDependentKernel(
        outputs=(ValueType(INT64, (rank, None)),),
        compute=lambda buffers: [np.array(np.argwhere(buffers.inputs[0]).T, INT64, order="C")],
        largest=((rank, data.size),),
        flops=data.size,
    )


def _selection_axis(call: OpCall) -> tuple[Shape, int, tuple[Dim, ...]]:
    """The input's shape, flat if no axis is named; the axis; and the shape of a selection."""
    data = call.input(0)
    shape = data.dims if "axis" in call.attrs else (data.size,)
    axis = axis_in(call.attrs.get("axis", 0), len(shape))
    return shape, axis, (*shape[:axis], None, *shape[axis + 1 :])


@operator("Compress", inputs=2, kinds=ANY_KIND)
def compress(call: OpCall) -> ComputeDependentKernel:
    input_of_kind(call, 1, BOOLS)
    data, flags = call.input(0), input_of_rank(call, 1, 1, 1).size
    shape, axis, selected = _selection_axis(call)

    def compute(buffers: Buffers) -> list[Array]:
        x, condition = buffers.inputs
        return [np.compress(condition[: shape[axis]], x.reshape(shape), axis)]

    return ComputeDependentKernel(
        outputs=(ValueType(data.dtype, selected),),
        compute=compute,
        largest=(resized(shape, axis, min(flags, shape[axis])),),
        flops=flags,
    )


@operator("Unique", inputs=1, kinds=ANY_KIND)
def unique(call: OpCall) -> ComputeDependentKernel:
    data, (shape, axis, selected) = call.input(0), _selection_axis(call)
    length = shape[axis]

    def compute(buffers: Buffers) -> list[Array]:
        x = buffers.inputs[0].reshape(shape)
        # Empty slices are all equal, like a list of one value.
        keys = x if x.size else np.broadcast_to(False, length)
        # NumPy compares slices as records, and describes each of their fields with objects.
        fields = keys.size // max(length, 1)
        buffers.require_room(_COPIES * (keys.nbytes + 16 * length + fields * ARRAY_OVERHEAD_BYTES))
        along = axis if keys.ndim > 1 else None
        _, first, inverse, counts = np.unique(keys, True, True, True, along)
        if not call.attrs.get("sorted", 1):
            order = first.argsort()
            first, inverse, counts = first[order], order.argsort()[inverse], counts[order]
        lists = (np.array(found, INT64).reshape(-1) for found in (first, inverse, counts))
        kept = (
            x.take(first, axis)
            if x.size
            else np.empty_like(x, shape=resized(shape, axis, first.size))
        )
        return [kept, *lists]

    unknown = ValueType(INT64, (None,))
    return ComputeDependentKernel(
        outputs=(ValueType(data.dtype, selected), unknown, ValueType(INT64, (length,)), unknown),
        compute=compute,
        largest=(shape, (length,), (length,), (length,)),
        flops=data.size * length.bit_length(),
    )


def _corners(boxes: Array, is_centred: bool) -> tuple[Array, Array]:
    first, second = boxes[:, :2], boxes[:, 2:]
    if is_centred:
        return first - second / 2, first + second / 2
    return np.minimum(first, second), np.maximum(first, second)


def _survivors(low: Array, high: Array, ranked: Array, most: int, overlap: float) -> list[int]:
    """Takes the best box, drops those that overlap it too much, and repeats."""
    areas = (high - low).prod(1)
    kept: list[int] = []
    while ranked.size and len(kept) < most:
        best, ranked = ranked[0], ranked[1:]
        kept.append(best)
        sides = np.minimum(high[ranked], high[best]) - np.maximum(low[ranked], low[best])
        shared = sides.clip(0).prod(1)
        ranked = ranked[~(shared / (areas[ranked] + areas[best] - shared) > overlap)]
    return kept


@operator("NonMaxSuppression", inputs=(2, 5), kinds=FLOATS)
def non_max_suppression(call: OpCall) -> ComputeDependentKernel:
    batch, classes, count = input_of_rank(call, 1, 3, 3).dims
    if call.input(0).shape != (batch, count, 4):
        raise OperandError(
            f"the boxes {call.input(0)} do not match the scores {call.input(1)}",
            f"Give the boxes the shape [{batch}, {count}, 4].",
        )
    check_single(call, 2, 3, 4)

    def compute(buffers: Buffers) -> list[Array]:
        boxes, scores, *options = padded(buffers.inputs, 5)
        most, overlap, floor = (None if option is None else option.item() for option in options)
        buffers.require_room(batch * classes * min(count, max(most or 0, 0)) * ARRAY_OVERHEAD_BYTES)
        selected: list[tuple[int, int, int]] = []
        for image, label in np.ndindex(batch, classes) if count else ():
            ranked = (-scores[image, label]).argsort(kind="stable")
            if floor is not None:
                ranked = ranked[scores[image, label, ranked] > floor]
            low, high = _corners(boxes[image], call.attrs.get("center_point_box", 0))
            kept = _survivors(low, high, ranked, most or 0, overlap or 0)
            selected.extend((image, label, box) for box in kept)
        return [np.array(selected, INT64).reshape(-1, 3)]

    limit = call.value(2)
    each = count if limit is None else min(count, max(0, limit.item()))
    return ComputeDependentKernel(
        outputs=(ValueType(INT64, (None, 3)),),
        compute=compute,
        largest=((batch * classes * each, 3),),
        flops=10 * batch * classes * each * count,
    )
