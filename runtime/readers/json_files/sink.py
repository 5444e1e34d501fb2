"""Reads `"format": "tasksink.sink"`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec.structs import replace as with_fields

from runtime.errors import InputError, OperandError, errors_at, suggest
from runtime.ops import dispatch
from runtime.ops.registry import DEFINE_IT
from runtime.readers.bundle import Bundle, File, open_bundle
from runtime.readers.json_files.documents import SinkDocument, TensorEntry
from runtime.readers.json_files.entries import ValueReader, read_queues, require_readable
from runtime.readers.json_files.positions import with_position
from runtime.readers.json_files.typed import typed
from runtime.readers.json_text import parse_json
from runtime.readers.op_names import proper_op
from runtime.sink.info import KernelTaskInfo, TaskInfo
from runtime.sink.sink import Omission, Sink
from runtime.sink.tensor import Tensor, View
from runtime.sink.validation import require_tensors, validate
from runtime.text import decoded

ARCHIVED_NAME = "sink.json"
# Release 0.1 stored these facts only as notices.
_NOTICES_OF_0_1: dict[str, Omission] = {
    "A dump does not say which addresses": "tensors",
    "This JSON has no task records": "workspaces",
}
_UNREAD_IN_0_1 = "in the zip is not read"


def read_sink(raw: Any, file: File, bundle: Bundle) -> Sink:
    _lower_task_types(raw)
    document = typed(raw, SinkDocument)
    values = ValueReader(document, file, bundle)
    sink = Sink(
        name=document.name,
        graph_id=document.graph_id,
        opset=document.opset,
        tensors={
            name: _read_tensor(name, entry, document.opset, values)
            for name, entry in document.tensors.items()
        },
        inputs=document.inputs,
        outputs=document.outputs,
        queues=read_queues(document.queues),
        streams=document.streams,
        ranks=document.ranks,
        recording=document.recording,
        groups=document.groups,
        unlisted_groups=document.unlisted_groups,
        tasks=tuple(document.tasks),
        non_tasks=document.non_tasks,
        loop=document.loop,
        capture=document.capture,
        profile=document.profile,
        notices=document.notices,
        default_dims=document.default_dims,
        facts=document.facts,
        omits=_omissions(document),
        uncheckable=document.uncheckable,
        has_unread_arrays=document.has_unread_arrays or _UNREAD_IN_0_1 in "".join(document.notices),
    )
    sink = replace(sink, tasks=tuple(_read_task(sink, i, values) for i in range(len(sink.tasks))))
    if _has_no_values(sink):
        sink = replace(sink, omits=sink.omits | {"values"})
    validate(sink)
    return sink


def _has_no_values(sink: Sink) -> bool:
    """It is worked out at each reading, since an edit of the JSON may add a value."""
    tensors = sink.tensors
    may_lack = sink.has_unknowns or sink.capture
    if not may_lack or sink.queues or any(t.value is not None for t in tensors.values()):
        return False
    require_tensors(sink)
    is_opaque = all(task.opaque for task in sink.tasks if isinstance(task, KernelTaskInfo))
    return is_opaque and all(tensors[sink.layout.root[name]].unknown for name in sink.inputs)


def _omissions(document: SinkDocument) -> frozenset[Omission]:
    if document.omits is not None:
        return frozenset(document.omits) - {"values"}
    # A sink that release 0.1 converted shows its source only by its facts and notices.
    found: set[Omission] = {"sizes"} if document.facts else set()
    for start, omission in _NOTICES_OF_0_1.items():
        if any(notice.startswith(start) for notice in document.notices):
            found.add(omission)
    return frozenset(found)


def read_sink_archive(archive: Path) -> Sink:
    """What `write_sink_archive` wrote."""
    with open_bundle([File.at(archive)], None) as bundle:
        file = _archived_text(bundle)
        return read_sink(parse_json(file), file, bundle)


def read_edited_sink(archive: Path, text: bytes) -> Sink:
    """A user's `text`, with the constants of `archive`. An error gives its line and column."""
    file = File.of(ARCHIVED_NAME, text)
    raw = parse_json(file)
    with open_bundle([File.at(archive)], None) as bundle:
        try:
            if isinstance(raw, dict):
                require_readable(raw, file)
            return read_sink(raw, file, bundle)
        except InputError as error:
            raise with_position(error, decoded(text)) from None


def archived_text(archive: Path, most_bytes: int) -> bytes:
    with open_bundle([File.at(archive)], None) as bundle:
        return _archived_text(bundle).read(most_bytes)


def _archived_text(bundle: Bundle) -> File:
    return next(file for file in bundle.files if file.name == ARCHIVED_NAME)


def _lower_task_types(raw: Any) -> None:
    tasks = raw.get("tasks") if isinstance(raw, dict) else None
    for task in tasks if isinstance(tasks, list) else ():
        if isinstance(task, dict) and isinstance(kind := task.get("type"), str):
            task["type"] = kind.lower()


def _read_tensor(name: str, entry: TensorEntry, opset: int, values: ValueReader) -> Tensor:
    declared, value = values.tensor(name, entry, ("tensors", name))
    view = None
    if entry.view:
        opset = entry.view.opset or opset
        with errors_at(f"Tensor {name!r}", "tensors", name, "view"):
            attrs = dispatch.checked_attrs(entry.view.op, opset, entry.view.attrs)
        view = View(op=entry.view.op, opset=opset, inputs=entry.view.inputs, attrs=attrs)
    return Tensor(
        type=declared,
        value=value,
        offset=entry.offset,
        alias_of=entry.alias_of,
        unknown=entry.unknown,
        address=entry.address,
        strides=entry.strides,
        graph=entry.graph,
        variable=entry.variable,
        named_at=entry.named_at,
        view=view,
    )


def _read_task(sink: Sink, index: int, values: ValueReader) -> TaskInfo:
    task = sink.tasks[index]
    if not isinstance(task, KernelTaskInfo) or task.opaque:
        return task
    op, opset = proper_op(task.op), task.opset or sink.opset
    where = ("tasks", index, "attrs")
    attrs = {key: values.attr(raw, (*where, key)) for key, raw in task.attrs.items()}
    try:
        if not dispatch.is_known(op, opset):
            otherwise = 'Use an ONNX operator, or set "opaque": true to go without its values.'
            known = dispatch.known_operators()
            cure = "Set another 'opset'." if op in known else suggest(op, known, otherwise)
            if "." in op and op not in known:
                cure = f'{DEFINE_IT} For a check alone, set "opaque": true.'
            raise OperandError(f"opset {opset} has no operator {task.op!r}", cure)
        attrs = dispatch.checked_attrs(op, opset, attrs)
    except OperandError as error:
        raise error.at(sink.task_place(index), "tasks", index) from None
    return with_fields(task, op=op, attrs=attrs) if attrs or op != task.op else task
