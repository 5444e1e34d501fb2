"""Reads the JSON of `atc --mode=1`. It has no task records, so they are rebuilt by name."""

from collections import Counter
from typing import Any

from runtime.errors import InputError
from runtime.graph.types import DTYPE_NAMES
from runtime.readers.ascend.container import no_task_list
from runtime.readers.ascend.model import (
    NOTIFIES,
    CompiledModel,
    Descriptor,
    Op,
    Record,
    TaskType,
    listed,
)
from runtime.readers.bundle import File

_DTYPES = {f"DT_{name.upper()}": name for name in DTYPE_NAMES}
_DTYPES |= {"DT_FLOAT": "float32", "DT_DOUBLE": "float64", "DT_BF16": "bfloat16"}
_TASK_TYPES = {
    "Send": TaskType.EVENT_RECORD,
    "Recv": TaskType.EVENT_WAIT,
    "SendNotify": TaskType.NOTIFY_RECORD,
    "RecvNotify": TaskType.NOTIFY_WAIT,
    "SendMem": TaskType.MEM_EVENT_RECORD,
    "RecvMem": TaskType.MEM_EVENT_WAIT,
    "StreamActive": TaskType.STREAM_ACTIVE,
    "StreamSwitch": TaskType.STREAM_SWITCH,
    "StreamSwitchN": TaskType.STREAM_SWITCH_N,
    "LabelSet": TaskType.LABEL_SET,
    "LabelGotoEx": TaskType.STREAM_LABEL_GOTO,
    "LabelSwitchByIndex": TaskType.STREAM_LABEL_SWITCH_BY_INDEX,
    "LabelGoto": TaskType.LABEL_GOTO,
    "LabelSwitch": TaskType.LABEL_SWITCH,
    "NetOutput": TaskType.END_GRAPH,
    "EndGraph": TaskType.END_GRAPH,
    "ModelExit": TaskType.MODEL_EXIT,
    "Cmo": TaskType.CMO_ADDR,
    "SuperKernel": TaskType.SUPER_KERNEL,
}
_NOTICE = (
    "This JSON has no task records: they are rebuilt from op names, and weights have no address."
)


def read_atc_json(raw: dict[str, Any], file: File) -> CompiledModel:
    try:
        attrs = _attrs(raw)
        ops = [
            _op(op, str(graph.get("name", "")) if number else None)
            for number, graph in enumerate(raw["graph"])
            for op in graph.get("op", ())
        ]
        names = list(map(str, listed(attrs, "task_index_op_name")))
    except (AttributeError, TypeError, ValueError, KeyError) as error:
        problem = f"it is not laid out as the JSON of atc --mode=1 is ({error!r})"
        raise InputError(file.place, problem, "Give the .om file itself.") from None
    if not names:
        raise no_task_list(file)
    by_name, left, records = {op.name: op for op in ops}, Counter(names), []
    for name in names:
        op = by_name.get(name)
        left[name] -= 1
        kind = _task_type(op) if op else TaskType.UNKNOWN
        # Markers and cache tasks borrow the name of an op nearby, so a name may come again.
        if op and left[name] >= _own_records(op):
            kind = TaskType.MARKER
        event = op.attrs.get("notify_id" if kind in NOTIFIES else "event_id") if op else None
        records.append(
            Record(type=kind, stream=op.stream if op else 0, name=name, op=op, event=event)
        )
    return CompiledModel(
        name=str(raw.get("name", "")),
        attrs=attrs,
        ops=ops,
        records=records,
        notices=[_NOTICE],
        has_workspaces=False,
    )


def _task_type(op: Op) -> TaskType:
    if op.type in _TASK_TYPES:
        return _TASK_TYPES[op.type]
    library = op.attrs.get("_ge_attr_op_kernel_lib_name")
    if library == "ops_kernel_info_hccl":
        return TaskType.HCCL
    # Those of the runtime's own ops that move no data are there to order or start streams.
    is_control = library == "DNN_VM_RTS_OP_STORE" or op.attrs.keys() & {"event_id", "notify_id"}
    # A nested schedule, or a tiling kernel on a stream of its own, leaves no trace in the JSON.
    has_hidden_tasks = op.subgraphs or op.attrs.get("_tiling_sink_op")
    if has_hidden_tasks or (is_control and not op.output_offsets):
        return TaskType.UNKNOWN
    return TaskType.KERNEL


def _own_records(op: Op) -> int:
    targets = listed(op.attrs, "active_stream_list") if op.type == "StreamActive" else []
    return len(targets) or 1


def _attrs(owner: dict[str, Any]) -> dict[str, Any]:
    def value(given: dict[str, Any]) -> Any:
        many = given.get("list")
        holder = given if many is None else many
        if "i" in holder:
            # Protobuf's JSON writes 64-bit integers as text.
            return int(holder["i"]) if many is None else list(map(int, holder["i"]))
        return next((holder[key] for key in "sfb" if key in holder), 0 if many is None else [])

    return {entry["key"]: value(entry.get("value") or {}) for entry in owner.get("attr", ())}


def _descriptor(tensor: dict[str, Any]) -> Descriptor:
    shape = tuple(map(int, tensor.get("shape", {}).get("dim", ())))
    return Descriptor(
        dtype=_DTYPES.get(tensor.get("dtype", ""), ""),
        shape=shape,
        size=int(tensor.get("size", 0)),
        attrs=_attrs(tensor),
    )


def _op(op: dict[str, Any], graph: str | None) -> Op:
    def numbers(key: str) -> list[int]:
        return list(map(int, op.get(key, ())))

    return Op(
        id=int(op.get("id", 0)),
        name=str(op["name"]),
        type=str(op["type"]),
        stream=int(op.get("stream_id", 0)),
        graph=graph,
        subgraphs=list(map(str, op.get("subgraph_name", ()))),
        attrs=_attrs(op),
        sources=list(map(str, op.get("input", ()))),
        input_descriptors=list(map(_descriptor, op.get("input_desc", ()))),
        input_offsets=numbers("input_i"),
        is_constant=list(map(bool, op.get("is_input_const", ()))),
        output_descriptors=list(map(_descriptor, op.get("output_desc", ()))),
        output_offsets=numbers("output_i"),
        workspaces=list(zip(numbers("workspace"), numbers("workspace_bytes"), strict=False)),
    )
