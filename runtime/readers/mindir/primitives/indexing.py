"""Slices, gathers and other indexing primitives."""

from typing import Any

import numpy as np

from runtime.errors import OperandError
from runtime.readers.mindir.emitter import Call, Emitter, Tensor, as_tuple, primitive, shape_of

_FAR = 2**62
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def entries_of(emit: Emitter, vector: Any) -> list[Any]:
    if isinstance(vector, Tensor):
        return [emit.op("Gather", vector, position) for position in range(shape_of(vector)[0])]
    return list(vector.tolist() if isinstance(vector, np.ndarray) else vector)


def _bounds(emit: Emitter, x: Any, axis: int, begin: Any, end: Any, stride: Any) -> tuple[Any, Any]:
    """Python's bounds of a slice, either of which may be None, as those of ONNX's Slice."""
    if isinstance(stride, int) and stride > 0:
        return -_FAR if begin is None else begin, _FAR if end is None else end
    is_backward = emit.op("Less", emit.cast(stride, np.int64), 0)
    far = emit.op("Where", is_backward, -_FAR, _FAR)
    end = far if end is None else emit.cast(end, np.int64)
    if begin is None:
        return emit.op("Neg", far), end
    # Going backwards from before the start gives nothing, where ONNX gives the first element.
    first = emit.op("Neg", emit.op("Gather", emit.op("Shape", x), axis))
    is_empty = emit.op("And", is_backward, emit.op("Less", emit.cast(begin, np.int64), first))
    return begin, emit.op("Where", is_empty, _FAR, end)


@primitive("StridedSlice")
def strided_slice(emit: Emitter, call: Call) -> Any:
    x = call.inputs[0]
    entries = list(zip(*(entries_of(emit, vector) for vector in call.inputs[1:4]), strict=True))
    masks = [call.option(position, name, 0) for position, name in enumerate(_MASKS, 4)]
    flags = [[mask >> entry & 1 for mask in masks] for entry in range(len(entries))]
    spare = len(shape_of(x)) - sum(not (ellipsis or new) for _, _, ellipsis, new, _ in flags)
    slices, axis = [], 0
    picks: list[tuple[int, Any]] = []
    new_axes: list[int] = []
    for (begin, end, stride), (no_begin, no_end, ellipsis, new, shrink) in zip(
        entries, flags, strict=True
    ):
        if ellipsis:
            axis += spare
            continue
        if new:
            new_axes.append(axis - len(picks) + len(new_axes))
            continue
        if shrink:
            picks.append((axis, begin))
        else:
            given = (None if no_begin else begin, None if no_end else end)
            slices.append((*_bounds(emit, x, axis, *given, stride), axis, stride))
        axis += 1
    if slices:
        x = emit.op("Slice", x, *zip(*slices, strict=True))
    for axis, index in reversed(picks):
        x = emit.op("Gather", x, emit.op("Reshape", index, ()), axis=axis)
    return emit.op("Unsqueeze", x, tuple(new_axes)) if new_axes else Tensor(emit.tensor(x).name)


@primitive("ReverseV2")
def reverse(emit: Emitter, call: Call) -> Any:
    axes = as_tuple(call.option(1, "axis"))
    minus_ones = (-1,) * len(axes)
    return emit.op("Slice", call.inputs[0], minus_ones, (-_FAR,) * len(axes), axes, minus_ones)


@primitive("Slice")
def slice_by_size(emit: Emitter, call: Call) -> Any:
    begin, size = (emit.cast(vector, np.int64) for vector in call.inputs[1:3])
    end = emit.op("Where", emit.op("Less", size, 0), _FAR, emit.op("Add", begin, size))
    return emit.op("Slice", call.inputs[0], begin, end)


@primitive("SliceExt", "SliceExtView")
def slice_of_axis(emit: Emitter, call: Call) -> Any:
    x, axis, begin, end, step = call.inputs
    return emit.op("Slice", x, (begin,), (end,), (axis,), (step,))


@primitive("Narrow", "NarrowView")
def narrow(emit: Emitter, call: Call) -> Any:
    x, axis, begin, length = call.inputs
    rest = emit.op("Slice", x, (begin,), (_FAR,), (axis,))
    return emit.op("Slice", rest, (0,), (length,), (axis,))


@primitive("SelectExt", "SelectExtView", "IndexSelect")
def select_along(emit: Emitter, call: Call) -> Any:
    return emit.op("Gather", call.inputs[0], call.inputs[2], axis=call.option(1, "dim"))


@primitive("Gather")
def gather(emit: Emitter, call: Call) -> Any:
    if call.option(3, "batch_dims", 0):
        raise OperandError("batch_dims is not supported", "Gather each batch by itself.")
    return emit.op("Gather", *call.inputs[:2], axis=int(np.ravel(call.option(2, "axis"))[0]))


@primitive("Embedding")
def embedding(emit: Emitter, call: Call) -> Any:
    if call.operand(3, "max_norm") is not None:
        raise OperandError("max_norm is not supported", "Export the model without it.")
    return emit.op("Gather", call.inputs[1], call.inputs[0])


@primitive("GatherD")
def gather_along(emit: Emitter, call: Call) -> Any:
    return emit.op("GatherElements", call.inputs[0], call.inputs[2], axis=call.option(1, "dim"))


@primitive("GatherNd")
def gather_by_coordinates(emit: Emitter, call: Call) -> Any:
    return emit.op("GatherND", call.inputs[0], emit.cast(call.inputs[1], np.int64))


@primitive("OneHot", "OneHotExt")
def one_hot(emit: Emitter, call: Call) -> Any:
    """Unlike ONNX's, it does not count a negative index from the end. Depth -1 fits all indices."""
    indices, depth, on, off = call.inputs[:4]
    rank = len(shape_of(indices)) + 1
    axis = call.option(4, "axis", -1) % rank
    if isinstance(depth, int) and depth == -1:
        depth = emit.op("Add", emit.op("ReduceMax", emit.cast(indices, np.int64), keepdims=0), 1)
    classes = emit.op("Range", 0, emit.cast(depth, np.int64), 1)
    along = emit.op("Reshape", classes, (-1,) + (1,) * (rank - 1 - axis))
    is_hot = emit.op("Equal", emit.op("Unsqueeze", emit.cast(indices, np.int64), (axis,)), along)
    return emit.op("Where", is_hot, emit.cast(on, call.dtype), emit.cast(off, call.dtype))


@primitive("Tril", "Triu", "TrilExt")
def triangle(emit: Emitter, call: Call) -> Any:
    return emit.op(
        "Trilu", call.inputs[0], call.operand(1, "diagonal", 0), upper=int(call.op == "Triu")
    )


@primitive("NonZero")
def non_zero(emit: Emitter, call: Call) -> Any:
    return emit.op("Transpose", emit.op("NonZero", call.inputs[0]), perm=[1, 0])


@primitive("Unique")
def unique(emit: Emitter, call: Call) -> Any:
    values, _, inverse = emit.multi("Unique", 3, call.inputs[0], sorted=0)
    return values, inverse


@primitive("MaskedSelect")
def masked_select(emit: Emitter, call: Call) -> Any:
    x, mask = call.inputs
    if shape_of(x) != shape_of(mask) or None in shape_of(x):
        x, mask = (
            emit.op("Expand", one, emit.op("Shape", other)) for one, other in ((x, mask), (mask, x))
        )
    return emit.op("Compress", x, emit.op("Reshape", mask, (-1,)))
