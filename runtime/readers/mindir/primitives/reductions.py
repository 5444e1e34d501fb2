"""Primitives that work along axes."""

from typing import Any

import numpy as np

from runtime.graph.types import ValueType
from runtime.readers.mindir.emitter import Emitter, Use, as_tuple, dtype_of, primitive, shape_of

_REDUCTIONS = {
    **{name: name for name in ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd")},
    "SumExt": "ReduceSum",
    "MeanExt": "ReduceMean",
    "Max": "ReduceMax",
    "Min": "ReduceMin",
    "ReduceAll": "ReduceMin",
    "ReduceAny": "ReduceMax",
}


@primitive(*_REDUCTIONS)
def reduce(emit: Emitter, use: Use) -> Any:
    x, axes = emit.cast(use.inputs[0], use.dtype), use.operand(1, "axis", ())
    if emit.tensor(use.inputs[0]).declared == ValueType(dtype_of(use.inputs[0]), ()):
        # MindSpore lets a scalar be reduced over axis 0 or -1.
        axes = ()
    skips = use.op == "ReduceSum" and use.option(3, "skip_mode", False)
    return emit.op(
        _REDUCTIONS[use.op],
        emit.cast(x, np.uint8) if use.dtype.kind == "b" else x,
        emit.op("Reshape", emit.cast(axes, np.int64), (-1,)),
        keepdims=int(use.option(2, "keep_dims", False)),
        noop_with_empty_axes=int(skips),
    )


@primitive("Argmax", "Argmin")
def position_of_extreme(emit: Emitter, use: Use) -> Any:
    op = "ArgMax" if use.op == "Argmax" else "ArgMin"
    return emit.op(op, use.inputs[0], axis=use.option(1, "axis", -1), keepdims=0)


@primitive("ArgMaxExt", "ArgMinExt")
def position_over_axis_or_all(emit: Emitter, use: Use) -> Any:
    x, axis = use.inputs[0], use.option(1, "dim")
    keep = use.option(2, "keepdim", False)
    if axis is not None:
        return emit.op(use.op[:6], x, axis=axis, keepdims=int(keep))
    position = emit.op(use.op[:6], emit.op("Reshape", x, (-1,)), keepdims=0)
    return emit.op("Reshape", position, (1,) * len(use.type.dims)) if keep else position


@primitive("ArgMaxWithValue", "ArgMinWithValue", "MaxDim", "MinDim")
def extreme_with_position(emit: Emitter, use: Use) -> Any:
    x, axis, keep = use.inputs[0], use.option(1, "axis", 0), int(use.option(2, "keep_dims", False))
    end = "Max" if "Max" in use.op else "Min"
    pair = (
        emit.op(f"Arg{end}", x, axis=axis, keepdims=keep),
        emit.op(f"Reduce{end}", x, (axis,), keepdims=keep),
    )
    return pair if use.op.startswith("Arg") else pair[::-1]


@primitive("TopK", "TopkExt")
def top_k(emit: Emitter, use: Use) -> Any:
    options = {"axis": use.option(2, "dim", -1), "largest": int(use.option(3, "largest", True))}
    return emit.multi("TopK", 2, use.inputs[0], (use.inputs[1],), **options)


@primitive("CumSum")
def cumulative_sum(emit: Emitter, use: Use) -> Any:
    flags = {
        name: int(use.option(at, name, False)) for at, name in ((2, "exclusive"), (3, "reverse"))
    }
    return emit.op("CumSum", *use.inputs[:2], **flags)


@primitive("Softmax", "LogSoftmax", "LogSoftmaxExt")
def softmax(emit: Emitter, use: Use) -> Any:
    default = -1
    if use.op == "LogSoftmaxExt":
        default = 0 if len(shape_of(use.inputs[0])) in (0, 1, 3) else 1
    (axis,) = as_tuple(use.option(1, "axis", default))
    return emit.op(use.op.removesuffix("Ext"), emit.cast(use.inputs[0], use.dtype), axis=axis)
