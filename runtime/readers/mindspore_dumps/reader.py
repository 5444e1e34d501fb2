"""Makes a `Sink` of a dump, which has the addresses, and a log, which has the ids."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from runtime.errors import InputError
from runtime.graph.op_traits import CLEAN_OPS
from runtime.readers.bundle import Bundle, File
from runtime.readers.limits import check_node_limit
from runtime.readers.mindspore_dumps.address_ranges import POOLED, name_of, tensors_at
from runtime.readers.mindspore_dumps.parsing import (
    LogEntry,
    is_order_log,
    parse_order_log,
    parse_task_info,
)
from runtime.sink import info
from runtime.sink.debug_info import AICPU_TYPE_NUMBER, TaskDebugInfo
from runtime.sink.sink import NonTask, Sink, StreamInfo
from runtime.sink.validation import validate

_CONTROL = (
    *(info.LabelSetTaskInfo, info.LabelSwitchTaskInfo, info.LabelGotoTaskInfo),
    *(info.EventRecordTaskInfo, info.EventWaitTaskInfo),
    *(info.StreamSwitchTaskInfo, info.StreamActiveTaskInfo),
)
_BY_NUMBER = {
    kind.type_number: kind.node_type
    for kind in (*_CONTROL, info.MemcpyAsyncTaskInfo, info.EndGraphTaskInfo)
}
_CONTROL_OPS = {kind.node_type for kind in _CONTROL}


def read_task_dump(dump: File, bundle: Bundle) -> Sink:
    log = _log_among(bundle, dump)
    records = parse_task_info(dump)
    check_node_limit(sum(record.task_num for record in records), dump.place, "tasks")
    named_id = re.search(r"graph_(\d{1,9})", dump.name)
    graph_id, entries = int(named_id[1]) if named_id else 0, None
    if log:
        graph_id, entries = _matching_listing(records, log, dump)
    pairs = list(zip(records, entries or [None] * len(records), strict=True))
    labels = {
        label
        for record, entry in pairs
        if entry and _op(record, entry) == "LabelSet"
        for label in entry.ids.get("label", ())
    }
    streams = {record.stream_id for record in records if record.task_num}
    tasks: list[info.TaskInfo] = []
    non_tasks = []
    for record, entry in pairs:
        if not record.task_num:
            non_tasks.append(NonTask(record.op_name.removesuffix("-NonTask"), len(tasks)))
        tasks += _tasks(record, entry, labels)
    wait_active = {task.target for task in tasks if isinstance(task, info.StreamActiveTaskInfo)}
    addresses = (a for r in records for a in (*r.input_addrs, *r.output_addrs, *r.workspace_addrs))
    sink = Sink(
        graph_id=graph_id,
        tensors=tensors_at(addresses),
        streams=tuple(
            StreamInfo(stream, stream in wait_active) for stream in sorted(streams | wait_active)
        ),
        tasks=tuple(tasks),
        non_tasks=tuple(non_tasks),
        omits=frozenset({"tensors", "values"}),
    )
    sink = replace(sink, uncheckable=_what_is_missing(sink, has_log=log is not None))
    if len({rank for entry in entries or () if entry for rank in entry.ids.get("rank", ())}) > 1:
        lack = "it lists several ranks, whose addresses repeat; give the job's own files"
        sink = replace(sink, uncheckable=lack)
    validate(sink)
    return sink


def _log_among(bundle: Bundle, dump: File) -> File | None:
    others = bundle.unused(dump)
    log = next(filter(is_order_log, others), None)
    if log is None and (given := [file for file in others if not file.is_found]):
        cure = "Give a log at level INFO (GLOG_v=1), or the dump alone."
        raise InputError(given[0].place, "it has no execution order in it", cure)
    return log


def _matching_listing(
    records: list[TaskDebugInfo], log: File, dump: File
) -> tuple[int, list[LogEntry | None]]:
    """The last listing that has the dump's nodes in order. A task's name may have a suffix."""
    for graph_id, listing in reversed(parse_order_log(log)):
        entries = iter(listing)
        matched = [next((e for e in entries if _is_same(record, e)), None) for record in records]
        if None not in matched:
            return graph_id, matched
    problem = f"it has no execution order with the nodes of {dump.name!r}"
    raise InputError(
        log.place, problem, "Give the log of the same run, at level INFO, or the dump alone."
    )


def _is_same(record: TaskDebugInfo, entry: LogEntry) -> bool:
    name = record.op_name.removesuffix("-NonTask")
    return entry.name.strip() in (name, name.rpartition("_")[0])


def _op(record: TaskDebugInfo, entry: LogEntry | None) -> str:
    in_name = re.search(r"([^/]+)-op\d+(_\d+)?$", record.op_name)
    return (
        _BY_NUMBER.get(record.type) or (entry and entry.op) or (in_name[1] if in_name else "Kernel")
    )


def _tasks(
    record: TaskDebugInfo, entry: LogEntry | None, labels: set[int]
) -> Iterator[info.TaskInfo]:
    op, ids = _op(record, entry), entry.ids if entry else {}
    common: dict[str, Any] = {
        "stream": record.stream_id,
        "name": record.op_name,
        "dump": record.dump_flag,
    }
    inputs, outputs, workspaces = (
        tuple(map(name_of, addresses))
        for addresses in (record.input_addrs, record.output_addrs, record.workspace_addrs)
    )
    for number in range(record.task_num):
        if control := _control(op, ids, number, labels, inputs, common):
            yield control
        elif op in CLEAN_OPS and not outputs and POOLED not in inputs:
            yield info.CleanTaskInfo(**common, tensors=inputs)
        elif (
            op == "MemCpyAsync"
            and len(inputs) == len(outputs) == 1
            and (outputs[0] == POOLED or record.input_addrs[0].size <= record.output_addrs[0].size)
        ):
            yield info.MemcpyAsyncTaskInfo(**common, src=inputs[0], dst=outputs[0])
        else:
            # An Assign has no output of its own: it copies its second input into its first.
            yield info.KernelTaskInfo(
                **common,
                op=op,
                inputs=inputs,
                outputs=outputs or (inputs[:1] if op.startswith("Assign") else ()),
                workspaces=tuple(name for name in workspaces if name != POOLED),
                opaque=True,
                on_cpu=record.type == AICPU_TYPE_NUMBER,
                suspect=op in _CONTROL_OPS
                or POOLED in inputs + outputs
                # Which queue it uses is in neither file.
                or op.startswith("TensorsQueue"),
            )


def _control(
    op: str,
    ids: dict[str, list[int]],
    number: int,
    labels: set[int],
    inputs: tuple[str, ...],
    common: dict[str, Any],
) -> info.TaskInfo | None:
    events, targets, jumps = ids.get("event"), ids.get("active", [])[number:], ids.get("label")
    if op == "EndGraph":
        return info.EndGraphTaskInfo(**common)
    if events and op in ("StreamSend", "StreamRecv", "Send", "Recv"):
        kind = info.EventRecordTaskInfo if op.endswith("Send") else info.EventWaitTaskInfo
        return kind(**common, event=events[0])
    if targets and op == "StreamActive":
        return info.StreamActiveTaskInfo(**common, target=targets[0])
    if not jumps or not labels >= set(jumps):
        return None
    if op == "LabelSwitch" and inputs:
        return info.LabelSwitchTaskInfo(**common, index=inputs[0], labels=tuple(jumps))
    single = {"LabelSet": info.LabelSetTaskInfo, "LabelGoto": info.LabelGotoTaskInfo}.get(op)
    return single(**common, label=jumps[0]) if single else None


def _what_is_missing(sink: Sink, *, has_log: bool) -> str:
    unlinked = {
        task.op_type
        for task in sink.tasks
        if task.type == "kernel" and task.op_type in _CONTROL_OPS
    }
    if not has_log and (unlinked or sink.counts.streams > 1):
        return (
            "the dump alone has no events, labels or activations; give its execution-order log too"
        )
    if unlinked:
        return f"neither file gives the target of a {min(unlinked)}"
    switching = {task.stream for task in sink.tasks if isinstance(task, info.LabelSwitchTaskInfo)}
    if len(switching) > 1:
        return (
            "several streams switch on values that depend on each other, and a dump has no values"
        )
    return ""
