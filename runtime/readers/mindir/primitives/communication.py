"""Collectives, sends and receives."""

from typing import Any

import numpy as np

from runtime.errors import OperandError
from runtime.readers.mindir.emitter import Call, Emitter, Tensor, primitive, shape_of
from runtime.sink.info import MAX_ID

# The graph's operators know them by these names too.
_ATTRS = (
    *("op", "rank_size", "root_rank", "dest_rank", "src_rank", "sr_tag"),
    *("split_count", "split_dim", "concat_dim"),
)
# Keeps the transfers of a gather or a scatter apart from the model's own.
_RESERVED_TAG = MAX_ID


def _attrs(call: Call, names: tuple[str, ...] = _ATTRS) -> dict[str, Any]:
    group = call.attrs.get("group")
    if not isinstance(group, str):
        raise OperandError("it names no group", "Export it after mindspore.communication.init().")
    return {"group": group} | {name: call.attrs[name] for name in names if name in call.attrs}


def _zeros(call: Call) -> Any:
    """For a result that MindSpore gives no meaning."""
    if call.type.shape not in ((), (1,)):
        raise OperandError(f"its result is declared as {call.type}", "Export the model again.")
    return np.zeros(call.type.dims, call.dtype)


@primitive("AllReduce", "AllGather", "ReduceScatter", "Broadcast", "AlltoAll", "Send")
def communicate(emit: Emitter, call: Call) -> Any:
    """Broadcast takes a tuple, and a fused call has several inputs."""
    operands = call.inputs[0] if isinstance(call.inputs[0], tuple) else call.inputs
    if not isinstance(call.result, tuple):
        return emit.op(call.op, operands[0], **_attrs(call))
    return emit.multi(call.op, len(operands), *operands, **_attrs(call))


@primitive("Reduce")
def reduce(emit: Emitter, call: Call) -> Any:
    result = emit.op("Reduce", call.inputs[0], **_attrs(call))
    return result if call.type.shape == shape_of(call.inputs[0]) else _zeros(call)


@primitive("Receive")
def receive(emit: Emitter, call: Call) -> Any:
    return _received(emit, call, shape_of(Tensor("", call.type)), **_attrs(call))


def _received(emit: Emitter, call: Call, shape: tuple[Any, ...], **attrs: Any) -> Tensor:
    sizes = [-1 if size is None else size for size in shape]
    return emit.op("Receive", dtype=call.dtype.name, shape=sizes, **attrs)


@primitive("Barrier")
def barrier(emit: Emitter, call: Call) -> Any:
    emit.multi("Barrier", 0, **_attrs(call))
    return _zeros(call)


@primitive("CollectiveGather", "CollectiveScatter")
def gather_or_scatter(emit: Emitter, call: Call) -> Any:
    """Transfers to or from the root, behind a barrier that makes every member wait for all."""
    x, own, size = call.inputs[0], call.attrs["rank_id"], call.attrs["rank_size"]
    is_gather = call.op == "CollectiveGather"
    root = call.attrs["dest_rank" if is_gather else "src_rank"]
    if not 0 <= root < size <= 4096:
        raise OperandError(f"its root is {root} of {size} ranks", "Use up to 4,096 ranks.")
    emit.multi("Barrier", 0, **_attrs(call, ("rank_size",)))
    route = _attrs(call, ()) | {"tag": _RESERVED_TAG}
    if own != root and is_gather:
        emit.multi("Send", 0, x, peer=root, **route)
        return _zeros(call)
    if own != root:
        return _received(emit, call, shape_of(Tensor("", call.type)), peer=root, **route)
    if is_gather:
        parts = [
            x if peer == root else _received(emit, call, shape_of(x), peer=peer, **route)
            for peer in range(size)
        ]
        return emit.op("Concat", *parts, axis=0)
    slices = emit.multi("Split", size, x, axis=0, num_outputs=size)
    for peer, part in enumerate(slices):
        if peer != root:
            emit.multi("Send", 0, part, peer=peer, **route)
    return slices[root]
