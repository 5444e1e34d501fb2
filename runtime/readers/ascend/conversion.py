"""Makes a `Sink` of a compiled model. Its kernels are machine code, so they are all opaque."""

from itertools import count
from typing import Any

from msgspec.structs import replace

from runtime.graph.group_inference import stated_groups
from runtime.readers.ascend.chips import chip_profile
from runtime.readers.ascend.kernels import Kernels
from runtime.readers.ascend.model import SIGNALS, CompiledModel, Record, TaskType
from runtime.readers.ascend.operands import Operands, TensorTable
from runtime.readers.limits import check_node_limit
from runtime.sink import info
from runtime.sink.hcom_calls import IS_CALL
from runtime.sink.sink import Omission, Sink, StreamInfo
from runtime.sink.validation import validate

# For each type of record and wait, its place in SIGNALS and the task that it becomes.
_SIGNAL_TASKS: dict[int, tuple[int, type[info.EventTaskInfo]]] = {
    **{record: (family, info.EventRecordTaskInfo) for family, (record, _) in enumerate(SIGNALS)},
    **{wait: (family, info.EventWaitTaskInfo) for family, (_, wait) in enumerate(SIGNALS)},
}
_GOTOS = (TaskType.LABEL_GOTO, TaskType.STREAM_LABEL_GOTO)
_SWITCHES = (TaskType.LABEL_SWITCH, TaskType.STREAM_LABEL_SWITCH_BY_INDEX)
_CONDITIONS: dict[int, info.Condition] = {0: "==", 1: "!=", 2: ">", 3: ">=", 4: "<", 5: "<="}
# Notifies are shown as events from this number on, and events in memory from twice it.
_IDS_PER_FAMILY = 1 << 20
_OMITS: set[Omission] = {"sizes", "values"}
_FACTS = {
    "soc_version": "Chip",
    "atc_version": "ATC version",
    "memory_size": "Feature-map bytes",
    "weight_size": "Weight bytes",
    "zero_copy_memory_size": "Input and output bytes",
}


def sink_of(model: CompiledModel) -> Sink:
    check_node_limit(len(model.records), f"Model {model.name!r}", "tasks")
    table = TensorTable(model)
    converter = _Converter(model, table)
    tasks = [converter.task(record) for record in model.records]
    written = {name for task in tasks for name in task.writes + task.scratch}
    used = written.union(table.inputs, table.outputs, *(task.reads for task in tasks))
    streams = {
        *range(min(_number(model.attrs.get("stream_num")) or 0, 2**16)),
        *(task.stream for task in tasks),
    }
    profile = chip_profile(str(model.attrs.get("soc_version", "")))
    # The sink counts notifies and events in memory as events, but they spend none of the chip's.
    free_events = sum(family > 0 for family, _ in converter.events)
    kernels = (task for task in tasks if isinstance(task, info.KernelTaskInfo))
    groups, unlisted_groups = stated_groups(k.attrs for k in kernels if IS_CALL in k.attrs)
    sink = Sink(
        name=model.name,
        tensors=table.tensors(used, written),
        inputs=tuple(table.inputs),
        outputs=tuple(table.outputs),
        streams=tuple(
            StreamInfo(stream, stream in converter.wait_active) for stream in sorted(streams)
        ),
        tasks=tuple(tasks),
        profile=replace(profile, events=profile.events + free_events),
        facts={label: str(model.attrs[key]) for key, label in _FACTS.items() if key in model.attrs},
        omits=frozenset(_OMITS if model.has_workspaces else {*_OMITS, "workspaces"}),
        notices=(*model.notices, *table.notices(used)),
        groups=groups,
        unlisted_groups=unlisted_groups,
    )
    validate(sink)
    return sink


def _number(value: Any) -> int | None:
    return value if isinstance(value, int) and 0 <= value < 2**32 else None


def _numbers(record: Record, attr: str) -> list[int]:
    given = record.op.attrs.get(attr) if record.op else None
    numbers = [_number(item) for item in (given if isinstance(given, list) else [given])]
    return [] if None in numbers else [number for number in numbers if number is not None]


def _starts_streams(record: Record) -> bool:
    """Whether its targets wait to be started, instead of starting with the model."""
    if record.type == TaskType.STREAM_ACTIVE:
        return record.op is not None and "_switch_branch_node_label" in record.op.attrs
    return record.type in (TaskType.STREAM_SWITCH, TaskType.STREAM_SWITCH_N)


def _signal(record: Record) -> tuple[int, int] | None:
    """The family and the id of what a record or a wait is on, if it is the model's own."""
    number = _number(record.event)
    if number is None or record.type not in _SIGNAL_TASKS or record.is_group_notify:
        return None
    return _SIGNAL_TASKS[record.type][0], number


def _event_ids(records: list[Record]) -> dict[tuple[int, int], int]:
    """A different event for each signal. Events proper keep their ids."""
    ids: dict[tuple[int, int], int] = {}
    taken: set[int] = set()
    spare = (event for event in count() if event not in taken)
    for family, number in sorted(set(filter(None, map(_signal, records)))):
        event = family * _IDS_PER_FAMILY + number
        ids[family, number] = next(spare) if event in taken or event > info.MAX_ID else event
        taken.add(ids[family, number])
    return ids


class _Converter:
    def __init__(self, model: CompiledModel, table: TensorTable) -> None:
        self._table = table
        self._kernels = Kernels(model, table)
        self.events = _event_ids(model.records)
        self._streams = {record.stream for record in model.records}
        label_sets = (record for record in model.records if record.type == TaskType.LABEL_SET)
        self._labels = {
            label: record
            for record in label_sets
            for label in _numbers(record, "_label_switch_index")
        }
        # The stream numbers in the records themselves are not usable, so the ops' are taken.
        self.wait_active = {
            stream
            for record in filter(_starts_streams, model.records)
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
        return (
            self._synchronisation(record, common)
            or self._jump(record, operands, common)
            or self._start(record, operands, common)
            or self._kernels.task(record, common)
        )

    def _synchronisation(self, record: Record, common: dict[str, Any]) -> info.TaskInfo | None:
        if record.type == TaskType.END_GRAPH:
            return info.EndGraphTaskInfo(**common)
        if signal := _signal(record):
            return _SIGNAL_TASKS[record.type][1](**common, event=self.events[signal])
        return None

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
        can_be_started = self._streams & self.wait_active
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
