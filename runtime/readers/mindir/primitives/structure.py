"""Tuples, tokens, parameters, and the shapes of tensors."""

from typing import Any

import numpy as np

from runtime.errors import OperandError
from runtime.graph.model import Graph, Node
from runtime.readers.mindir.emitter import Emitter, Tensor, Use, as_tuple, primitive, shape_of
from runtime.readers.mindir.structured_values import leaves
from runtime.readers.mindir.wire import Token


@primitive("MakeTuple", "make_list", "MakeList", "RealMakeTuple", "RealMakeList")
def make_tuple(emit: Emitter, use: Use) -> Any:
    return use.inputs


@primitive("TupleGetItem", "list_getitem", "ListGetItem", "RealTupleGetItem", "RealListGetItem")
def get_item(emit: Emitter, use: Use) -> Any:
    items, index = use.inputs
    if isinstance(items, tuple) and isinstance(index, int):
        return items[index]
    stacked = _stacked(emit, items, use.dtype, 0) if isinstance(items, tuple) else items
    return emit.op("Gather", stacked, index)


@primitive("UpdateState")
def update_state(emit: Emitter, use: Use) -> Any:
    return Token()


@primitive("Depend", "StopGradient", "identity", "ListToTuple", "TupleToList", "mutable")
def first_input(emit: Emitter, use: Use) -> Any:
    return use.inputs[0] if use.inputs else Token()


@primitive("Load")
def load(emit: Emitter, use: Use) -> Any:
    """It aliases its input. The exporter adds a TensorMove where a later write must not show."""
    source = use.inputs[0]
    return source if isinstance(source, Tensor) and not source.is_parameter else copy(emit, use)


@primitive("Identity")
def identity(emit: Emitter, use: Use) -> Any:
    return copy(emit, use) if isinstance(use.inputs[0], Tensor) else use.inputs[0]


@primitive("Print", "ScalarSummary", "TensorSummary", "ImageSummary", "HistogramSummary")
def report(emit: Emitter, use: Use) -> Any:
    """These change no value, and the simulated device has nowhere to write to."""
    return Token()


@primitive("Assert")
def require(emit: Emitter, use: Use) -> Any:
    attrs = {"problem": "the model's own Assert does not hold", "cure": "Give other inputs."}
    fail = Node(op="Fail", inputs=(), outputs=(), name=f"{emit.scope}/Fail", attrs=attrs)
    arms = {"then_branch": (), "else_branch": (fail,)}
    branches = {name: Graph(outputs=(), nodes=nodes) for name, nodes in arms.items()}
    emit.multi("If", 0, emit.cast(use.inputs[0], bool), **branches)
    return Token()


@primitive(
    "TensorMove", "Clone", "Contiguous", "Cast", "ScalarCast", "TupleToTensor", "ListToTensor"
)
def copy(emit: Emitter, use: Use) -> Any:
    """Every result is cast to its declared dtype, which also copies a variable."""
    return Tensor(emit.tensor(use.inputs[0]).name)


@primitive("Assign", "AssignAdd", "AssignSub")
def assign(emit: Emitter, use: Use) -> Any:
    return emit.assign(use.op, *use.inputs[:2])


@primitive("Shape", "TensorToTuple", "TensorToList")
def to_tuple(emit: Emitter, use: Use) -> Any:
    vector = emit.op("Shape", use.inputs[0]) if use.op == "Shape" else use.inputs[0]
    if not isinstance(use.result, tuple):
        return vector
    return tuple(emit.op("Gather", vector, position) for position in range(len(use.result)))


@primitive("TensorShape", "DynamicShape")
def tensor_shape(emit: Emitter, use: Use) -> Any:
    return emit.op("Shape", use.inputs[0])


@primitive("sequence_len", "SequenceLen", "Size")
def size(emit: Emitter, use: Use) -> Any:
    source = use.inputs[0]
    return len(source) if isinstance(source, tuple) else emit.op("Size", source)


@primitive("make_range", "Range", "Arange")
def make_range(emit: Emitter, use: Use) -> Any:
    given = use.inputs[:3]
    bounds = (0, *given, 1) if len(given) == 1 else (*given, 1)[:3]
    return emit.op(
        "Range", *(emit.op("Reshape", emit.cast(bound, use.dtype), ()) for bound in bounds)
    )


@primitive("TensorToScalar", "ScalarToTensor")
def to_scalar(emit: Emitter, use: Use) -> Any:
    return emit.op("Reshape", use.inputs[0], ())


@primitive("Reshape", "View")
def reshape(emit: Emitter, use: Use) -> Any:
    return emit.op("Reshape", use.inputs[0], emit.cast(use.inputs[1], np.int64), allowzero=1)


@primitive("Flatten")
def flatten(emit: Emitter, use: Use) -> Any:
    return emit.op("Flatten", use.inputs[0], axis=1)


@primitive("FlattenExt")
def flatten_between(emit: Emitter, use: Use) -> Any:
    x, rank = use.inputs[0], max(len(shape_of(use.inputs[0])), 1)
    first, last = use.option(1, "start_dim", 0) % rank, use.option(2, "end_dim", -1) % rank
    parts = emit.op("Shape", x, end=first), (-1,), emit.op("Shape", x, start=last + 1)
    return emit.op("Reshape", x, emit.op("Concat", *parts, axis=0))


@primitive("ExpandDims", "ExpandDimsView")
def expand_dims(emit: Emitter, use: Use) -> Any:
    return emit.op("Unsqueeze", use.inputs[0], (use.option(1, "axis"),))


@primitive("Squeeze")
def squeeze(emit: Emitter, use: Use) -> Any:
    return emit.op("Squeeze", use.inputs[0], as_tuple(use.option(1, "axis", ())) or None)


@primitive("Transpose", "TransposeView")
def transpose(emit: Emitter, use: Use) -> Any:
    order = use.option(1, "perm")
    return emit.op("Transpose", use.inputs[0], perm=[axis % len(order) for axis in order])


@primitive("TransposeExt", "TransposeExtView")
def swap(emit: Emitter, use: Use) -> Any:
    return swapped(emit, use.inputs[0], use.option(1, "dim0"), use.option(2, "dim1"))


def swapped(emit: Emitter, x: Any, one: int, other: int) -> Tensor:
    order = list(range(len(shape_of(x))))
    order[one], order[other] = order[other], order[one]
    return emit.op("Transpose", x, perm=order)


@primitive("Concat")
def concat(emit: Emitter, use: Use) -> Any:
    parts = (emit.cast(part, use.dtype) for part in use.inputs[0])
    return emit.op("Concat", *parts, axis=use.option(1, "axis", 0))


@primitive("Stack", "StackExt")
def stack(emit: Emitter, use: Use) -> Any:
    return _stacked(emit, use.inputs[0], use.dtype, use.option(1, "axis", 0))


def _stacked(emit: Emitter, items: tuple[Any, ...], dtype: Any, axis: int) -> Tensor:
    rows = (emit.op("Unsqueeze", emit.cast(item, dtype), (axis,)) for item in items)
    return emit.op("Concat", *rows, axis=axis)


@primitive("Split", "Unstack", "UnstackExtView")
def split(emit: Emitter, use: Use) -> Any:
    if not isinstance(use.result, tuple):
        raise OperandError("its number of parts is unknown", "Export it with that axis fixed.")
    axis, count = use.option(1, "axis", 0), len(use.result)
    parts = emit.multi("Split", count, use.inputs[0], axis=axis, num_outputs=count)
    return (
        parts if use.op == "Split" else tuple(emit.op("Squeeze", part, (axis,)) for part in parts)
    )


@primitive(
    "SplitTensor", "SplitTensorView", "SplitWithSize", "SplitWithSizeView", "Chunk", "ChunkView"
)
def split_as_declared(emit: Emitter, use: Use) -> Any:
    axis, parts = use.option(2, "dim", 0), leaves(use.result)
    sizes = tuple(part.shape[axis] if part.shape else None for part in parts)
    if not isinstance(use.result, tuple) or None in sizes:
        raise OperandError("the sizes of its parts are unknown", "Export it with that axis fixed.")
    return emit.multi("Split", len(sizes), use.inputs[0], sizes, axis=axis)


@primitive("Tile")
def tile(emit: Emitter, use: Use) -> Any:
    x, repeats = use.inputs
    spare = len(repeats) - len(shape_of(x))
    lifted = emit.op("Unsqueeze", x, tuple(range(spare))) if spare > 0 else x
    return emit.op("Tile", lifted, (1,) * -spare + repeats)


@primitive("BroadcastTo", "BroadcastToView", "DynamicBroadcastTo")
def broadcast_to(emit: Emitter, use: Use) -> Any:
    # A size of -1 keeps the axis as it is, and so does 1 in Expand.
    return emit.op("Expand", use.inputs[0], emit.op("Abs", use.operand(1, "shape")))


@primitive(
    "Zeros", "Ones", "ZerosLike", "OnesLike", "ZerosLikeExt", "OnesLikeExt", "FillV2", "FillScalar"
)
def filled(emit: Emitter, use: Use) -> Any:
    source = use.inputs[0]
    if "Like" in use.op:
        shape = emit.op("Shape", source)
    else:
        shape = emit.op("Reshape", emit.cast(source, np.int64), (-1,))
    value = use.inputs[1] if use.op.startswith("Fill") else int(use.op.startswith("Ones"))
    return emit.op("Expand", emit.cast(value, use.dtype), shape)
