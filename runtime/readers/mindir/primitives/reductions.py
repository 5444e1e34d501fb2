"""Reductions, ArgMax, TopK, CumSum and Softmax."""

from typing import Any

import numpy as np

from runtime.graph.types import ValueType
from runtime.readers.mindir.emitter import Call, Emitter, as_tuple, dtype_of, primitive, shape_of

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
def reduce(emit: Emitter, call: Call) -> Any:
    x, axes = emit.cast(call.inputs[0], call.dtype), call.operand(1, "axis", ())
    if emit.tensor(call.inputs[0]).declared == ValueType(dtype_of(call.inputs[0]), ()):
        # MindSpore lets a scalar be reduced over axis 0 or -1.
        axes = ()
    skips = call.op == "ReduceSum" and call.option(3, "skip_mode", False)
    return emit.op(
        _REDUCTIONS[call.op],
        emit.cast(x, np.uint8) if call.dtype.kind == "b" else x,
        emit.op("Reshape", emit.cast(axes, np.int64), (-1,)),
        keepdims=int(call.option(2, "keep_dims", False)),
        noop_with_empty_axes=int(skips),
    )


@primitive("Argmax", "Argmin")
def position_of_extreme(emit: Emitter, call: Call) -> Any:
    op = "ArgMax" if call.op == "Argmax" else "ArgMin"
    return emit.op(op, call.inputs[0], axis=call.option(1, "axis", -1), keepdims=0)


@primitive("ArgMaxExt", "ArgMinExt")
def position_over_axis_or_all(emit: Emitter, call: Call) -> Any:
    x, axis = call.inputs[0], call.option(1, "dim")
    keep = call.option(2, "keepdim", False)
    if axis is not None:
        return emit.op(call.op[:6], x, axis=axis, keepdims=int(keep))
    position = emit.op(call.op[:6], emit.op("Reshape", x, (-1,)), keepdims=0)
    return emit.op("Reshape", position, (1,) * len(call.type.dims)) if keep else position


@primitive("ArgMaxWithValue", "ArgMinWithValue", "MaxDim", "MinDim")
def extreme_with_position(emit: Emitter, call: Call) -> Any:
    x, axis, keep = (
        call.inputs[0],
        call.option(1, "axis", 0),
        int(call.option(2, "keep_dims", False)),
    )
    end = "Max" if "Max" in call.op else "Min"
    pair = (
        emit.op(f"Arg{end}", x, axis=axis, keepdims=keep),
        emit.op(f"Reduce{end}", x, (axis,), keepdims=keep),
    )
    return pair if call.op.startswith("Arg") else pair[::-1]


@primitive("TopK", "TopkExt")
def top_k(emit: Emitter, call: Call) -> Any:
    options = {"axis": call.option(2, "dim", -1), "largest": int(call.option(3, "largest", True))}
    return emit.multi("TopK", 2, call.inputs[0], (call.inputs[1],), **options)


@primitive("CumSum")
def cumulative_sum(emit: Emitter, call: Call) -> Any:
    flags = {
        name: int(call.option(at, name, False)) for at, name in ((2, "exclusive"), (3, "reverse"))
    }
    return emit.op("CumSum", *call.inputs[:2], **flags)


@primitive("Softmax", "LogSoftmax", "LogSoftmaxExt")
def softmax(emit: Emitter, call: Call) -> Any:
    default = -1
    if call.op == "LogSoftmaxExt":
        default = 0 if len(shape_of(call.inputs[0])) in (0, 1, 3) else 1
    (axis,) = as_tuple(call.option(1, "axis", default))
    return emit.op(call.op.removesuffix("Ext"), emit.cast(call.inputs[0], call.dtype), axis=axis)
