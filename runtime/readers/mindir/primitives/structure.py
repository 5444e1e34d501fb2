"""Tuples, tokens, parameters, and the shapes of tensors."""

from typing import Any

import numpy as np

from runtime.errors import OperandError
from runtime.graph.model import Graph, Node
from runtime.readers.mindir.emitter import Call, Emitter, Tensor, as_tuple, primitive, shape_of
from runtime.readers.mindir.structured_values import leaf_types
from runtime.readers.mindir.wire import Token


@primitive("MakeTuple", "make_list", "MakeList", "RealMakeTuple", "RealMakeList")
def make_tuple(emit: Emitter, call: Call) -> Any:
    return call.inputs


@primitive("TupleGetItem", "list_getitem", "ListGetItem", "RealTupleGetItem", "RealListGetItem")
def get_item(emit: Emitter, call: Call) -> Any:
    items, index = call.inputs
    if isinstance(items, tuple) and isinstance(index, int):
        return items[index]
    stacked = _stacked(emit, items, call.dtype, 0) if isinstance(items, tuple) else items
    return emit.op("Gather", stacked, index)


@primitive("UpdateState")
def update_state(emit: Emitter, call: Call) -> Any:
    return Token()


@primitive("Depend", "StopGradient", "identity", "ListToTuple", "TupleToList", "mutable")
def first_input(emit: Emitter, call: Call) -> Any:
    return call.inputs[0] if call.inputs else Token()


@primitive("Load")
def load(emit: Emitter, call: Call) -> Any:
    """It aliases its input. The exporter adds a TensorMove where a later write must not show."""
    source = call.inputs[0]
    return source if isinstance(source, Tensor) and not source.is_parameter else copy(emit, call)


@primitive("Identity")
def identity(emit: Emitter, call: Call) -> Any:
    return copy(emit, call) if isinstance(call.inputs[0], Tensor) else call.inputs[0]


@primitive("Print", "ScalarSummary", "TensorSummary", "ImageSummary", "HistogramSummary")
def report(emit: Emitter, call: Call) -> Any:
    """These change no value, and the simulated device has nowhere to write to."""
    return Token()


@primitive("Assert")
def require(emit: Emitter, call: Call) -> Any:
    attrs = {"problem": "the model's own Assert does not hold", "cure": "Give other inputs."}
    fail = Node(op="Fail", inputs=(), outputs=(), name=f"{emit.scope}/Fail", attrs=attrs)
    arms = {"then_branch": (), "else_branch": (fail,)}
    branches = {name: Graph(outputs=(), nodes=nodes) for name, nodes in arms.items()}
    emit.multi("If", 0, emit.cast(call.inputs[0], bool), **branches)
    return Token()


@primitive(
    "TensorMove", "Clone", "Contiguous", "Cast", "ScalarCast", "TupleToTensor", "ListToTensor"
)
def copy(emit: Emitter, call: Call) -> Any:
    """Every result is cast to its declared dtype, which also copies a variable."""
    return Tensor(emit.tensor(call.inputs[0]).name)


@primitive("Assign", "AssignAdd", "AssignSub")
def assign(emit: Emitter, call: Call) -> Any:
    return emit.assign(call.op, *call.inputs[:2])


@primitive("Shape", "TensorToTuple", "TensorToList")
def to_tuple(emit: Emitter, call: Call) -> Any:
    vector = emit.op("Shape", call.inputs[0]) if call.op == "Shape" else call.inputs[0]
    if not isinstance(call.result, tuple):
        return vector
    return tuple(emit.op("Gather", vector, position) for position in range(len(call.result)))


@primitive("TensorShape", "DynamicShape")
def tensor_shape(emit: Emitter, call: Call) -> Any:
    return emit.op("Shape", call.inputs[0])


@primitive("sequence_len", "SequenceLen", "Size")
def size(emit: Emitter, call: Call) -> Any:
    source = call.inputs[0]
    return len(source) if isinstance(source, tuple) else emit.op("Size", source)


@primitive("make_range", "Range", "Arange")
def make_range(emit: Emitter, call: Call) -> Any:
    given = call.inputs[:3]
    bounds = (0, *given, 1) if len(given) == 1 else (*given, 1)[:3]
    return emit.op(
        "Range", *(emit.op("Reshape", emit.cast(bound, call.dtype), ()) for bound in bounds)
    )


@primitive("TensorToScalar", "ScalarToTensor")
def to_scalar(emit: Emitter, call: Call) -> Any:
    return emit.op("Reshape", call.inputs[0], ())


@primitive("Reshape", "View")
def reshape(emit: Emitter, call: Call) -> Any:
    return emit.op("Reshape", call.inputs[0], emit.cast(call.inputs[1], np.int64), allowzero=1)


@primitive("Flatten")
def flatten(emit: Emitter, call: Call) -> Any:
    return emit.op("Flatten", call.inputs[0], axis=1)


@primitive("FlattenExt")
def flatten_between(emit: Emitter, call: Call) -> Any:
    x, rank = call.inputs[0], max(len(shape_of(call.inputs[0])), 1)
    first, last = call.option(1, "start_dim", 0) % rank, call.option(2, "end_dim", -1) % rank
    parts = emit.op("Shape", x, end=first), (-1,), emit.op("Shape", x, start=last + 1)
    return emit.op("Reshape", x, emit.op("Concat", *parts, axis=0))


@primitive("ExpandDims", "ExpandDimsView")
def expand_dims(emit: Emitter, call: Call) -> Any:
    return emit.op("Unsqueeze", call.inputs[0], (call.option(1, "axis"),))


@primitive("Squeeze")
def squeeze(emit: Emitter, call: Call) -> Any:
    return emit.op("Squeeze", call.inputs[0], as_tuple(call.option(1, "axis", ())) or None)


@primitive("Transpose", "TransposeView")
def transpose(emit: Emitter, call: Call) -> Any:
    order = call.option(1, "perm")
    return emit.op("Transpose", call.inputs[0], perm=[axis % len(order) for axis in order])


@primitive("TransposeExt", "TransposeExtView")
def swap(emit: Emitter, call: Call) -> Any:
    return swapped(emit, call.inputs[0], call.option(1, "dim0"), call.option(2, "dim1"))


def swapped(emit: Emitter, x: Any, one: int, other: int) -> Tensor:
    order = list(range(len(shape_of(x))))
    order[one], order[other] = order[other], order[one]
    return emit.op("Transpose", x, perm=order)


@primitive("Concat")
def concat(emit: Emitter, call: Call) -> Any:
    parts = (emit.cast(part, call.dtype) for part in call.inputs[0])
    return emit.op("Concat", *parts, axis=call.option(1, "axis", 0))


@primitive("Stack", "StackExt")
def stack(emit: Emitter, call: Call) -> Any:
    return _stacked(emit, call.inputs[0], call.dtype, call.option(1, "axis", 0))


def _stacked(emit: Emitter, items: tuple[Any, ...], dtype: Any, axis: int) -> Tensor:
    rows = (emit.op("Unsqueeze", emit.cast(item, dtype), (axis,)) for item in items)
    return emit.op("Concat", *rows, axis=axis)


@primitive("Split", "Unstack", "UnstackExtView")
def split(emit: Emitter, call: Call) -> Any:
    if not isinstance(call.result, tuple):
        raise OperandError("its number of parts is unknown", "Export it with that axis fixed.")
    axis, count = call.option(1, "axis", 0), len(call.result)
    parts = emit.multi("Split", count, call.inputs[0], axis=axis, num_outputs=count)
    return (
        parts if call.op == "Split" else tuple(emit.op("Squeeze", part, (axis,)) for part in parts)
    )


@primitive(
    "SplitTensor", "SplitTensorView", "SplitWithSize", "SplitWithSizeView", "Chunk", "ChunkView"
)
def split_as_declared(emit: Emitter, call: Call) -> Any:
    axis, parts = call.option(2, "dim", 0), leaf_types(call.result)
    sizes = tuple(part.shape[axis] if part.shape else None for part in parts)
    if not isinstance(call.result, tuple) or None in sizes:
        raise OperandError("the sizes of its parts are unknown", "Export it with that axis fixed.")
    return emit.multi("Split", len(sizes), call.inputs[0], sizes, axis=axis)


@primitive("Tile")
def tile(emit: Emitter, call: Call) -> Any:
    x, repeats = call.inputs
    spare = len(repeats) - len(shape_of(x))
    lifted = emit.op("Unsqueeze", x, tuple(range(spare))) if spare > 0 else x
    return emit.op("Tile", lifted, (1,) * -spare + repeats)


@primitive("BroadcastTo", "BroadcastToView", "DynamicBroadcastTo")
def broadcast_to(emit: Emitter, call: Call) -> Any:
    # A size of -1 keeps the axis as it is, and so does 1 in Expand.
    return emit.op("Expand", call.inputs[0], emit.op("Abs", call.operand(1, "shape")))


@primitive(
    "Zeros", "Ones", "ZerosLike", "OnesLike", "ZerosLikeExt", "OnesLikeExt", "FillV2", "FillScalar"
)
def filled(emit: Emitter, call: Call) -> Any:
    source = call.inputs[0]
    if "Like" in call.op:
        shape = emit.op("Shape", source)
    else:
        shape = emit.op("Reshape", emit.cast(source, np.int64), (-1,))
    value = call.inputs[1] if call.op.startswith("Fill") else int(call.op.startswith("Ones"))
    return emit.op("Expand", emit.cast(value, call.dtype), shape)
