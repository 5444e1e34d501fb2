"""Reads and writes `"format": "tasksink.sink"`."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec.structs import replace as with_fields

from runtime.errors import OperandError, suggest
from runtime.formats.arrays import array_to_json, write_arrays
from runtime.formats.bundle import Bundle, File, open_bundle
from runtime.formats.documents import VERSION, SinkDocument, TensorEntry, ViewEntry
from runtime.formats.json_entries import (
    ValueReader,
    attr_entry,
    is_numeral,
    queue_entry,
    read_queues,
    require_readable,
)
from runtime.formats.json_text import parse_json
from runtime.formats.json_types import typed
from runtime.formats.spelling import proper_op
from runtime.graph.types import Array, Dim
from runtime.ops import dispatch
from runtime.ops.cost import DEFAULT_PROFILE
from runtime.tasks.info import KernelTaskInfo, TaskInfo
from runtime.tasks.sink import Omission, Sink
from runtime.tasks.tensor import Tensor, View
from runtime.tasks.validation import validate

# Larger constants go into the .npz.
MOST_INLINE_ELEMENTS = 256
_TEXT_NAME = "sink.json"
_NOTICES_OF_0_1: dict[str, Omission] = {
    "A dump does not say which addresses": "tensors",
    "This JSON has no task records": "workspaces",
}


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
        tasks=tuple(document.tasks),
        non_tasks=document.non_tasks,
        loop=document.loop,
        profile=document.profile,
        notices=document.notices,
        default_dims=document.default_dims,
        facts=document.facts,
        omits=_omissions(document),
        uncheckable=document.uncheckable,
    )
    sink = replace(sink, tasks=tuple(_read_task(sink, i, values) for i in range(len(sink.tasks))))
    validate(sink)
    return sink


def _omissions(document: SinkDocument) -> frozenset[Omission]:
    if document.omits is not None:
        return frozenset(document.omits)
    # A sink that release 0.1 converted shows its source only by its facts and notices.
    found: set[Omission] = {"sizes"} if document.facts else set()
    for start, omission in _NOTICES_OF_0_1.items():
        if any(notice.startswith(start) for notice in document.notices):
            found.add(omission)
    return frozenset(found)


def read_sink_archive(archive: Path, text: bytes | None = None) -> Sink:
    """What `write_sink_archive` wrote, or a user's `text` with its constants."""
    with open_bundle([File.at(archive)], None) as bundle:
        file = _archived_text(bundle) if text is None else File.of(_TEXT_NAME, text)
        raw = parse_json(file)
        if text is not None and isinstance(raw, dict):
            require_readable(raw, file)
        return read_sink(raw, file, bundle)


def archived_text(archive: Path, most_bytes: int) -> bytes:
    with open_bundle([File.at(archive)], None) as bundle:
        return _archived_text(bundle).read(most_bytes)


def _archived_text(bundle: Bundle) -> File:
    return next(file for file in bundle.files if file.name == _TEXT_NAME)


def _lower_task_types(raw: Any) -> None:
    tasks = raw.get("tasks") if isinstance(raw, dict) else None
    for task in tasks if isinstance(tasks, list) else ():
        if isinstance(task, dict) and isinstance(kind := task.get("type"), str):
            task["type"] = kind.lower()


def _read_tensor(name: str, entry: TensorEntry, opset: int, values: ValueReader) -> Tensor:
    declared, value = values.tensor(name, entry)
    view = None
    if entry.view:
        opset = entry.view.opset or opset
        try:
            attrs = dispatch.checked_attrs(entry.view.op, opset, entry.view.attrs)
        except OperandError as error:
            raise error.at(f"Tensor {name!r}") from None
        view = View(op=entry.view.op, opset=opset, inputs=entry.view.inputs, attrs=attrs)
    return Tensor(
        type=declared,
        value=value,
        offset=entry.offset,
        alias_of=entry.alias_of,
        unknown=entry.unknown,
        address=entry.address,
        view=view,
    )


def _read_task(sink: Sink, index: int, values: ValueReader) -> TaskInfo:
    task = sink.tasks[index]
    if not isinstance(task, KernelTaskInfo) or task.opaque:
        return task
    op, opset = proper_op(task.op), task.opset or sink.opset
    where = f"tasks[{index}].attrs"
    attrs = {key: values.attr(raw, f"{where}.{key}") for key, raw in task.attrs.items()}
    try:
        if not dispatch.is_known(op, opset):
            otherwise = 'Use an ONNX operator, or set "opaque": true to go without its values.'
            known = dispatch.known_operators()
            cure = "Set another 'opset'." if op in known else suggest(op, known, otherwise)
            raise OperandError(f"opset {opset} has no operator {task.op!r}", cure)
        attrs = dispatch.checked_attrs(op, opset, attrs)
    except OperandError as error:
        raise error.at(sink.task_place(index)) from None
    return with_fields(task, op=op, attrs=attrs) if attrs or op != task.op else task


def write_sink(sink: Sink, path: str | Path) -> None:
    """Write sink JSON. Large constants go into an .npz beside it, which the JSON names."""
    path = Path(path)
    # Not with_suffix: that could be the user's own inputs file.
    constants_path = path.with_name(f"{path.name.removesuffix('.json')}.constants.npz")
    text, constants = _encode(sink, constants_path.name)
    if constants:
        write_arrays(constants, constants_path)
    path.write_bytes(text)


def write_sink_archive(sink: Sink, target: str | Path | IO[bytes]) -> None:
    """Write both files into one zip, whose bytes depend on the sink alone."""
    with zipfile.ZipFile(target, "w") as archive:
        add_sink(sink, archive)


def add_sink(sink: Sink, archive: zipfile.ZipFile) -> None:
    text, constants = _encode(sink, "sink.constants.npz")
    archive.writestr(zipfile.ZipInfo(_TEXT_NAME), text, zipfile.ZIP_DEFLATED, compresslevel=1)
    if constants:
        with archive.open("sink.constants.npz", "w", force_zip64=True) as member:
            write_arrays(constants, member)


def _encode(sink: Sink, constants_name: str) -> tuple[bytes, dict[str, Array]]:
    constants: dict[str, Array] = {}
    tensors = {name: _tensor_entry(tensor, constants) for name, tensor in sink.tensors.items()}
    document = {
        "format": "tasksink.sink",
        "version": VERSION,
        "name": sink.name,
        "graph_id": sink.graph_id,
        "opset": sink.opset,
        "constants": constants_name if constants else None,
        "profile": None if sink.profile == DEFAULT_PROFILE else sink.profile,
        "notices": sink.notices or None,
        "default_dims": dict(sink.default_dims) or None,
        "facts": dict(sink.facts) or None,
        "omits": sorted(sink.omits) if sink.omits or sink.facts else None,
        "uncheckable": sink.uncheckable or None,
        "loop": sink.loop,
        "inputs": sink.inputs,
        "outputs": sink.outputs,
        "streams": [
            {"id": stream, "wait_active": stream in sink.wait_active}
            for stream in sink.stream_tasks
        ],
        "queues": {name: queue_entry(queue) for name, queue in sink.queues.items()} or None,
        "tensors": tensors,
        "non_tasks": sink.non_tasks or None,
        "tasks": [_task_entry(sink, index) for index in range(len(sink.tasks))],
    }
    fields = (_field(key, value) for key, value in document.items() if value is not None)
    text = "{\n" + ",\n".join(fields) + "\n}\n"
    # A sink may be named after a file whose name is not Unicode.
    return text.encode(errors="replace"), constants


def _field(key: str, value: Any) -> str:
    """A top-level field, with each tensor and task on a line of its own for people who edit."""
    dumps = json.JSONEncoder(ensure_ascii=False).encode
    value = msgspec.to_builtins(value)
    if key == "tensors":
        lines, brackets = [f"{dumps(name)}: {dumps(entry)}" for name, entry in value.items()], "{}"
    elif key == "tasks":
        lines, brackets = list(map(dumps, value)), "[]"
    else:
        return f'  "{key}": {dumps(value)}'
    body = ",".join(f"\n    {line}" for line in lines)
    return f'  "{key}": {brackets[0]}{body}\n  {brackets[1]}'


def _tensor_entry(tensor: Tensor, constants: dict[str, Array]) -> TensorEntry:
    value, stored, view = tensor.value, None, tensor.view
    if value is not None and (value.size > MOST_INLINE_ELEMENTS or value.dtype.kind == "c"):
        stored = str(len(constants))
        constants[stored], value = value, None
    return TensorEntry(
        dtype=tensor.type.dtype.name,
        shape=None if tensor.type.shape is None else list(map(_written_dim, tensor.type.shape)),
        value=None if value is None else array_to_json(value),
        stored=stored,
        offset=tensor.offset,
        alias_of=tensor.alias_of,
        view=msgspec.convert(view, ViewEntry, from_attributes=True) if view else None,
        sequence=tensor.type.sequence,
        unknown=tensor.unknown,
        address=tensor.address,
    )


def _written_dim(dim: Dim) -> Dim:
    return None if is_numeral(dim) else dim


def _task_entry(sink: Sink, index: int) -> TaskInfo:
    task = sink.tasks[index]
    # With its costs written down, a stored run keeps its order if the cost model changes. That
    # of a dynamic task is known only at run time, so tests/data/version_1 pins it.
    if task.cost_us is None and not sink.kernels.is_dynamic(index):
        task = with_fields(task, cost_us=sink.kernels.cost_us(index))
    if isinstance(task, KernelTaskInfo) and task.attrs:
        return with_fields(task, attrs={key: attr_entry(attr) for key, attr in task.attrs.items()})
    return task
