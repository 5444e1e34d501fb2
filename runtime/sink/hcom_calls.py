"""Turns the HCCL tasks of `.om` files into calls, once they are ranks of a job.

In a file that is read alone they stay opaque kernels, so that a run can go past them.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from msgspec import ValidationError, convert

from runtime.sink.calls import CallTaskInfo, CollectiveTaskInfo, RecvTaskInfo, SendTaskInfo
from runtime.sink.info import KernelTaskInfo, TaskInfo
from runtime.sink.sink import Sink

# For each op: its call's `op` or `type`, and the field that each of its attributes gives.
HCOM_OPS: dict[str, tuple[str, dict[str, str]]] = {
    "HcomAllGather": ("all_gather", {}),
    "HcomAllReduce": ("all_reduce", {"reduction": "reduction"}),
    "HcomAllToAll": ("all_to_all", {}),
    "HcomBroadcast": ("broadcast", {"root_rank": "root"}),
    "HcomReceive": ("recv", {"src_rank": "peer", "sr_tag": "tag"}),
    "HcomReduce": ("reduce", {"root_rank": "root", "reduction": "reduction"}),
    "HcomReduceScatter": ("reduce_scatter", {"reduction": "reduction"}),
    "HcomSend": ("send", {"dest_rank": "peer", "sr_tag": "tag"}),
}
# The reader sets it on an op of which the file shows all that a call needs.
IS_CALL = "is_call"


def with_hcom_calls(sinks: Mapping[int, Sink]) -> dict[int, Sink]:
    """A group in which any task stays opaque is left whole: that task might match a call."""
    calls: dict[int, dict[int, CallTaskInfo]] = {rank: {} for rank in sinks}
    left_opaque = set()
    for rank, sink in sinks.items():
        for index, task in enumerate(sink.tasks):
            if isinstance(task, KernelTaskInfo) and task.is_collective:
                if call := _as_call(task):
                    calls[rank][index] = call
                else:
                    left_opaque.add(str(task.attrs.get("group")))

    def converted(sink: Sink, found: dict[int, CallTaskInfo]) -> Sink:
        tasks: list[TaskInfo] = list(sink.tasks)
        for index, call in found.items():
            if call.group not in left_opaque:
                tasks[index] = call
        return replace(sink, tasks=tuple(tasks)) if found else sink

    return {rank: converted(sink, calls[rank]) for rank, sink in sinks.items()}


def _as_call(task: KernelTaskInfo) -> CallTaskInfo | None:
    if task.op not in HCOM_OPS or not task.attrs.get(IS_CALL):
        return None
    operation, attrs = HCOM_OPS[task.op]
    fields: dict[str, Any] = {f: task.attrs[a] for a, f in attrs.items() if a in task.attrs}
    fields |= {"stream": task.stream, "name": task.name, "workspaces": task.workspaces}
    fields["group"] = task.attrs.get("group")
    try:
        if operation == "send":
            return convert(fields | {"inputs": task.reads}, SendTaskInfo)
        if operation == "recv":
            return convert(fields | {"outputs": task.writes}, RecvTaskInfo)
        fields |= {"op": operation, "inputs": task.reads, "outputs": task.writes}
        return convert(fields, CollectiveTaskInfo)
    except ValidationError:
        return None
