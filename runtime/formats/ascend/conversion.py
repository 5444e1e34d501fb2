"""Makes a `Sink` of a compiled model. Its kernels are machine code, so they are all opaque."""

from typing import Any

from runtime.formats.allowance import require_few_nodes
from runtime.formats.ascend.model import CompiledModel, Record, TaskType
from runtime.formats.ascend.operands import Operands, TensorTable
from runtime.ops.cost import PROFILES
from runtime.tasks import info
from runtime.tasks.sink import Sink, StreamInfo
from runtime.tasks.validation import validate

_WORK = {
    *(TaskType.KERNEL, TaskType.KERNEL_EX, TaskType.ALL_KERNEL),
    *(TaskType.MEMCPY_ASYNC, TaskType.MEMCPY_ADDR_ASYNC),
}
# They touch no tensor and order nothing. A barrier only waits for its own stream's cache tasks.
_MARKERS = {
    *(TaskType.FUSION_START, TaskType.FUSION_END, TaskType.CMO, TaskType.BARRIER, TaskType.MARKER),
    *(TaskType.PROFILER_TRACE, TaskType.PROFILER_TRACE_EX),
}
_RECORDS = (TaskType.EVENT_RECORD, TaskType.NOTIFY_RECORD)
_WAITS = (TaskType.EVENT_WAIT, TaskType.NOTIFY_WAIT)
_GOTOS = (TaskType.LABEL_GOTO, TaskType.STREAM_LABEL_GOTO)
_SWITCHES = (TaskType.LABEL_SWITCH, TaskType.STREAM_LABEL_SWITCH_BY_INDEX)
_CONDITIONS: dict[int, info.Condition] = {0: "==", 1: "!=", 2: ">", 3: ">=", 4: "<", 5: "<="}
# Notifies are numbered apart from events.
_FIRST_NOTIFY = 1 << 20
_FACTS = {
    "soc_version": "Chip",
    "atc_version": "ATC version",
    "memory_size": "Feature-map bytes",
    "weight_size": "Weight bytes",
    "zero_copy_memory_size": "Input and output bytes",
}


def sink_of(model: CompiledModel) -> Sink:
    require_few_nodes(len(model.records), f"Model {model.name!r}", "tasks")
    table = TensorTable(model)
    converter = _Converter(model, table)
    tasks = [converter.task(record) for record in model.records]
    written = {name for task in tasks for name in task.writes + task.scratch}
    used = written.union(table.inputs, table.outputs, *(task.reads for task in tasks))
    streams = {
        *range(min(_number(model.attrs.get("stream_num")) or 0, 2**16)),
        *(task.stream for task in tasks),
    }
    chip = str(model.attrs.get("soc_version", ""))
    sink = Sink(
        name=model.name,
        tensors=table.tensors(used, written),
        inputs=tuple(table.inputs),
        outputs=tuple(table.outputs),
        streams=tuple(StreamInfo(stream, stream in converter.asleep) for stream in sorted(streams)),
        tasks=tuple(tasks),
        profile=PROFILES["training" if "910" in chip else "inference"],
        facts={label: str(model.attrs[key]) for key, label in _FACTS.items() if key in model.attrs},
        notices=(*model.notices, *table.notices(used)),
    )
    validate(sink)
    return sink


def _number(value: Any) -> int | None:
    return value if isinstance(value, int) and 0 <= value < 2**32 else None


def _numbers(record: Record, attr: str) -> list[int]:
    given = record.op.attrs.get(attr) if record.op else None
    numbers = [_number(item) for item in (given if isinstance(given, list) else [given])]
    return [] if None in numbers else [number for number in numbers if number is not None]


class _Converter:
    def __init__(self, model: CompiledModel, table: TensorTable) -> None:
        self._table = table
        self._streams = {record.stream for record in model.records}
        label_sets = (record for record in model.records if record.type == TaskType.LABEL_SET)
        self._labels = {
            label: record
            for record in label_sets
            for label in _numbers(record, "_label_switch_index")
        }
        # The stream numbers in the records themselves are not usable, so the ops' are taken.
        self.asleep = {
            stream
            for record in model.records
            if record.type in (TaskType.STREAM_SWITCH, TaskType.STREAM_SWITCH_N)
            or (
                record.op
                and record.type == TaskType.STREAM_ACTIVE
                and "_switch_branch_node_label" in record.op.attrs
            )
            for stream in _numbers(record, "active_stream_list")
        }
        self._activations: dict[str, int] = {}

    def task(self, record: Record) -> info.TaskInfo:
        op = record.op
        common: dict[str, Any] = {
            "stream": _number(record.stream) or 0,
            "name": op.name if op else record.name,
        }
        operands = self._table.of(op) if op else Operands()
        if record.type in _MARKERS:
            marker = TaskType(record.type).name.title().replace("_", "")
            return info.KernelTaskInfo(
                **common, op=marker, inputs=(), outputs=(), opaque=True, cost_us=0.0
            )
        if (
            control := self._synchronisation(record, common)
            or self._jump(record, operands, common)
            or self._start(record, operands, common)
        ):
            return control
        known = {kind.value: kind.name for kind in TaskType}
        is_work = record.type in _WORK and op is not None
        return info.KernelTaskInfo(
            **common,
            op=op.type if op else known.get(record.type, f"Unknown{record.type}"),
            inputs=operands.inputs,
            # The output of a model is listed on its NetOutput, which does not write it again.
            outputs=() if op and op.type == "NetOutput" else operands.outputs,
            workspaces=operands.workspaces,
            opaque=True,
            on_cpu=record.on_cpu,
            suspect=not is_work,
        )

    def _synchronisation(self, record: Record, common: dict[str, Any]) -> info.TaskInfo | None:
        if record.type == TaskType.END_GRAPH:
            return info.EndGraphTaskInfo(**common)
        event = _number(record.event)
        if event is None or record.type not in (*_RECORDS, *_WAITS):
            return None
        is_notify = record.type in (TaskType.NOTIFY_RECORD, TaskType.NOTIFY_WAIT)
        kind = info.EventRecordTaskInfo if record.type in _RECORDS else info.EventWaitTaskInfo
        return kind(**common, event=(event + _FIRST_NOTIFY * is_notify) % 2**32)

    def _jump(
        self, record: Record, operands: Operands, common: dict[str, Any]
    ) -> info.TaskInfo | None:
        labels = _numbers(
            record, "_label_switch_list" if record.type in _SWITCHES else "_label_switch_index"
        )
        if not labels or not self._labels.keys() >= set(labels):
            return None
        if record.type == TaskType.LABEL_SET and self._labels[labels[0]] is record:
            return info.LabelSetTaskInfo(**common, label=labels[0])
        if record.type in _GOTOS:
            return info.LabelGotoTaskInfo(**common, label=labels[0])
        if record.type in _SWITCHES and operands.inputs:
            return info.LabelSwitchTaskInfo(
                **common, index=operands.inputs[0], labels=tuple(labels)
            )
        return None

    def _start(
        self, record: Record, operands: Operands, common: dict[str, Any]
    ) -> info.TaskInfo | None:
        targets = _numbers(record, "active_stream_list")
        can_be_started = self._streams & self.asleep
        if not targets or not can_be_started.issuperset(targets):
            return None
        if record.type == TaskType.STREAM_ACTIVE:
            # An op with several targets has one record for each.
            turn = self._activations[common["name"]] = self._activations.get(common["name"], -1) + 1
            return info.StreamActiveTaskInfo(**common, target=targets[turn % len(targets)])
        if record.type == TaskType.STREAM_SWITCH_N and operands.inputs:
            return info.StreamSwitchNTaskInfo(
                **common, index=operands.inputs[0], targets=tuple(targets)
            )
        if record.type == TaskType.STREAM_SWITCH and len(operands.inputs) >= 2:
            cond = _CONDITIONS.get(next(iter(_numbers(record, "switch_condition")), 0), "==")
            left, right = operands.inputs[:2]
            return info.StreamSwitchTaskInfo(
                **common, left=left, cond=cond, right=right, target=targets[0]
            )
        return None
