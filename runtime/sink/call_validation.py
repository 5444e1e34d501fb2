"""Refuses a call that its own rank could not make. A mismatch between ranks is a finding."""

from dataclasses import replace

from runtime.errors import OperandError, listing
from runtime.graph.types import ValueType
from runtime.sink.calls import ROOTED_OPS, CallTaskInfo, CollectiveTaskInfo, PeerTaskInfo
from runtime.sink.sink import Sink


def check_call(sink: Sink, index: int, task: CallTaskInfo) -> None:
    types = [sink.tensors[name].type for name in task.reads + task.writes]
    if any(operand.sequence for operand in types):
        raise OperandError("an operand is a sequence", "Give it tensors.")
    if not sink.capture and (task.operation in ("gather", "scatter") or task.count or task.dtype):
        problem = "a gather, a scatter, a count and a dtype are only for captures"
        raise OperandError(problem, "Use sends and receives, with typed operands.")
    if not sink.ranks or task.group in sink.unlisted_groups:
        return
    members, rank = sink.members(task.group), sink.rank_of(index)
    if rank not in members:
        problem = f"rank {rank} is not in group {task.group!r}, which has {listing(members)}"
        raise OperandError(problem, "Add it to the group, or name another group.")
    if isinstance(task, PeerTaskInfo):
        _check_position("peer", task.peer, task, sink)
        if members[task.peer] == rank:
            raise OperandError(f"its peer is its own rank, {rank}", "Name another peer.")
    elif isinstance(task, CollectiveTaskInfo):
        if task.op in ROOTED_OPS:
            _check_position("root", task.root, task, sink)
        if sink.capture:
            return
        _check_counts(task, is_root=task.op in ROOTED_OPS and members[task.root :][:1] == (rank,))
        # A real file gives sizes with padding, and in the chip's own layouts.
        if "values" not in sink.omits and not sink.lack_of_peers(index):
            for given, made in zip(task.inputs, task.outputs, strict=False):
                _check_result(sink, task, given, made, len(members))


def _check_position(role: str, position: int, task: CallTaskInfo, sink: Sink) -> None:
    if position >= (size := len(sink.members(task.group))):
        problem = f"its {role} is {position}, and group {task.group!r} has {size} ranks"
        raise OperandError(problem, f"Count the {role} within the group, from 0.")


def _check_counts(task: CollectiveTaskInfo, *, is_root: bool) -> None:
    inputs, outputs = len(task.inputs), len(task.outputs)
    if task.op == "barrier":
        fits, cure = not inputs and not outputs, "Give a barrier none."
    else:
        may_lack = {"broadcast": outputs if is_root else inputs, "reduce": is_root or outputs}
        fits = inputs + outputs > 0 and (inputs == outputs or not may_lack.get(task.op, True))
        cure = "Give it one output for each input."
    if not fits:
        raise OperandError(f"it has {inputs} inputs and {outputs} outputs", cure)


def _check_result(sink: Sink, task: CollectiveTaskInfo, given: str, made: str, size: int) -> None:
    source, declared = sink.tensors[given].type, sink.tensors[made].type
    result = result_type(task.op, source, size) if source.is_static else replace(source, shape=None)
    is_same_size = not (result.is_static and declared.is_static) or result.size == declared.size
    if declared.dtype != result.dtype or not is_same_size:
        problem = f"among {size} ranks it makes {result}, but {made!r} is {declared}"
        raise OperandError(problem, f"Declare {made!r} so, or give the job its number of ranks.")


def result_type(op: str, source: ValueType, size: int) -> ValueType:
    """What a collective among `size` ranks makes of a static input. They all work on axis 0."""
    rows, *rest = source.dims or (1,)
    if op in ("reduce_scatter", "all_to_all") and rows % size:
        problem = f"axis 0 of its input, {source}, cannot be split among {size} ranks"
        raise OperandError(problem, f"Make that axis a multiple of {size}.")
    if op == "all_gather":
        return replace(source, shape=(rows * size, *rest))
    return replace(source, shape=(rows // size, *rest)) if op == "reduce_scatter" else source
