"""Joins the sinks of a job's ranks into one sink, with a device for each rank."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from msgspec.structs import replace as with_fields

from runtime.errors import InputError
from runtime.graph.groups import on_rank
from runtime.graph.model import Graph
from runtime.sink.capture import Capture
from runtime.sink.hcom_calls import with_hcom_calls
from runtime.sink.info import MAX_ID, KernelTaskInfo, TaskInfo
from runtime.sink.job_groups import job_groups
from runtime.sink.layout import Region, padded_size
from runtime.sink.sink import NonTask, Sink, StreamInfo
from runtime.sink.tensor import Tensor
from runtime.sink.validation import validate

# The fields of tasks that name a tensor or a queue, and those that number a stream, event or label.
_NAME_FIELDS = frozenset(
    {"inputs", "outputs", "output", "workspaces", "tensors", "frees", "src", "dst"}
    | {"index", "left", "right", "queue", "tensor"}
)
_ID_FIELDS = frozenset({"stream", "target", "targets", "event", "label", "labels", "current"})


@dataclass(frozen=True, slots=True, kw_only=True)
class Job:
    """The model of each rank, before those that are graphs are compiled."""

    name: str = ""
    ranks: Mapping[int, Graph | Sink]


def join_ranks(sinks: Mapping[int, Sink], name: str = "") -> Sink:
    """Rank K's names get the prefix `rank_K/`, and its ids K times a power of ten."""
    sinks = with_hcom_calls(dict(sorted(sinks.items())))
    first, stride = next(iter(sinks.values())), _id_stride(sinks)
    tensors: dict[str, Tensor] = {}
    tasks: list[TaskInfo] = []
    streams: list[StreamInfo] = []
    non_tasks: list[NonTask] = []
    offset = 0
    for rank, sink in sinks.items():
        if sink.ranks:
            raise InputError(f"Rank {rank}", "its file is a whole job", "Give that file alone.")
        named, base = partial(_named, rank), rank * stride
        tensors |= {named(own): _moved_tensor(sink, own, named, offset) for own in sink.tensors}
        non_tasks += (NonTask(node.name, node.before + len(tasks)) for node in sink.non_tasks)
        tasks += (_moved_task(_with_opset(task, sink, first), named, base) for task in sink.tasks)
        streams += (StreamInfo(base + s, s in sink.wait_active, rank) for s in sink.stream_tasks)
        offset += padded_size(sink.layout.sizes[Region.DYNAMIC])
    omits = frozenset().union(*(sink.omits for sink in sinks.values()))
    has_values = any("values" not in sink.omits for sink in sinks.values())
    groups, unlisted, guesses = job_groups(sinks)
    notices = (*(notice for sink in sinks.values() for notice in sink.notices), *guesses)
    job = replace(
        first,
        name=name or first.name,
        tensors=tensors,
        inputs=tuple(on_rank(rank, own) for rank, sink in sinks.items() for own in sink.inputs),
        outputs=tuple(on_rank(rank, own) for rank, sink in sinks.items() for own in sink.outputs),
        queues={on_rank(r, own): q for r, sink in sinks.items() for own, q in sink.queues.items()},
        streams=tuple(streams),
        tasks=tuple(tasks),
        non_tasks=tuple(non_tasks),
        loop=first.loop
        and with_fields(first.loop, counter=on_rank(min(sinks), first.loop.counter)),
        notices=tuple(dict.fromkeys(notices)),
        default_dims={k: v for sink in sinks.values() for k, v in sink.default_dims.items()},
        omits=omits - {"values"} if has_values else omits,
        uncheckable=next((sink.uncheckable for sink in sinks.values() if sink.uncheckable), ""),
        has_unread_arrays=any(sink.has_unread_arrays for sink in sinks.values()),
        ranks=tuple(sinks),
        groups=groups,
        unlisted_groups=unlisted,
        capture=_joined_capture(sinks, stride),
    )
    validate(job)
    return job


def _joined_capture(sinks: Mapping[int, Sink], stride: int) -> Capture | None:
    captures = {rank: sink.capture for rank, sink in sinks.items() if sink.capture}
    if not captures:
        return None
    if others := sinks.keys() - captures.keys():
        problem = f"it is no capture, and that of rank {min(captures)} is"
        raise InputError(f"The file of rank {min(others)}", problem, "Record all ranks together.")
    return Capture(
        module=captures[min(captures)].module,
        streams={r * stride + s: own for r, c in captures.items() for s, own in c.streams.items()},
        lines={source: line for c in captures.values() for source, line in c.lines.items()},
        gaps=tuple(dict.fromkeys(gap for c in captures.values() for gap in c.gaps)),
        cut_ranks=tuple(rank for rank, capture in captures.items() if capture.cut_ranks),
    )


def _named(rank: int, name: str) -> str:
    return name and on_rank(rank, name)


def _id_stride(sinks: Mapping[int, Sink]) -> int:
    """With 100, stream 3 of rank 2 is stream 203."""
    groups = (g for s in sinks.values() for g in (s.stream_tasks, s.event_tasks, s.label_tasks))
    largest = max(max(ids, default=0) for ids in groups)
    stride: int = 10 ** max(2, len(str(largest)))
    if max(sinks) * stride + largest > MAX_ID:
        problem = f"its ids go up to {largest:,}, which leaves no room for {max(sinks) + 1:,} ranks"
        raise InputError("The job", problem, "Number its streams, events and labels from 0.")
    return stride


def _moved_tensor(sink: Sink, name: str, named: Callable[[str], str], offset: int) -> Tensor:
    """All ranks share one dynamic region, but each tensor still shows its rank's own address."""
    tensor, place = sink.tensors[name], sink.layout.placements.get(name)
    is_shifted = place and place.region is Region.DYNAMIC and tensor.offset is not None
    return replace(
        tensor,
        offset=place.offset + offset if place and is_shifted else tensor.offset,
        address=place.address if place and tensor.alias_of is None else tensor.address,
        alias_of=tensor.alias_of and named(tensor.alias_of),
        view=tensor.view and replace(tensor.view, inputs=tuple(map(named, tensor.view.inputs))),
    )


def _with_opset(task: TaskInfo, sink: Sink, first: Sink) -> TaskInfo:
    is_other = sink.opset != first.opset and isinstance(task, KernelTaskInfo) and not task.opset
    return with_fields(task, opset=sink.opset) if is_other else task


def _moved_task(task: TaskInfo, named: Callable[[str], str], base: int) -> TaskInfo:
    changes: dict[str, Any] = {}
    for fields, move in (_NAME_FIELDS, named), (_ID_FIELDS, base.__add__):
        for field in fields.intersection(task.__struct_fields__):
            value = getattr(task, field)
            changes[field] = tuple(map(move, value)) if isinstance(value, tuple) else move(value)
    return with_fields(task, **changes)
