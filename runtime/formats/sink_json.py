"""Reads and writes `"format": "tasksink.sink"`."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec.structs import replace as with_fields

from runtime.errors import OperandError, suggest
from runtime.formats.arrays import array_to_json, write_arrays
from runtime.formats.bundle import Bundle, File
from runtime.formats.documents import VERSION, SinkDocument, TensorEntry, ViewEntry
from runtime.formats.json_entries import (
    attr_entry,
    queue_entry,
    read_attr,
    read_constants,
    read_queues,
    read_tensor,
)
from runtime.formats.json_text import typed
from runtime.graph.types import Array
from runtime.ops import dispatch
from runtime.ops.cost import Profile
from runtime.tasks.info import KernelTaskInfo, TaskInfo
from runtime.tasks.sink import Sink
from runtime.tasks.tensor import Tensor, View
from runtime.tasks.validation import validate

# Larger constants go into the .npz.
MOST_INLINE_ELEMENTS = 256


def read_sink(raw: dict[str, Any], file: File, bundle: Bundle) -> Sink:
    document = typed(raw, SinkDocument)
    constants = read_constants(document, file, bundle)
    sink = Sink(
        name=document.name,
        graph_id=document.graph_id,
        opset=document.opset,
        tensors={
            name: _read_tensor(name, entry, document.opset, constants)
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
        facts=document.facts,
        uncheckable=document.uncheckable,
    )
    sink = replace(
        sink, tasks=tuple(_read_task(sink, i, constants) for i in range(len(sink.tasks)))
    )
    validate(sink)
    return sink


def _read_tensor(
    name: str, entry: TensorEntry, opset: int, constants: Mapping[str, Array]
) -> Tensor:
    declared, value = read_tensor(name, entry, constants)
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


def _read_task(sink: Sink, index: int, constants: Mapping[str, Array]) -> TaskInfo:
    task = sink.tasks[index]
    if not isinstance(task, KernelTaskInfo) or task.opaque:
        return task
    opset = task.opset or sink.opset
    where = f"tasks[{index}].attrs"
    attrs = {key: read_attr(raw, f"{where}.{key}", constants) for key, raw in task.attrs.items()}
    try:
        if not dispatch.is_known(task.op, opset):
            otherwise = 'Use an ONNX operator, or set "opaque": true to go without its values.'
            cure = suggest(task.op, dispatch.known_operators(), otherwise)
            raise OperandError(f"opset {opset} has no operator {task.op!r}", cure)
        attrs = dispatch.checked_attrs(task.op, opset, attrs)
    except OperandError as error:
        raise error.at(sink.task_place(index)) from None
    return with_fields(task, attrs=attrs) if attrs else task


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
    archive.writestr(zipfile.ZipInfo("sink.json"), text, zipfile.ZIP_DEFLATED, compresslevel=1)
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
        "profile": None if sink.profile == Profile() else sink.profile,
        "notices": sink.notices or None,
        "facts": dict(sink.facts) or None,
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
    # A name may hold a lone surrogate, which only JSON's own escape can carry.
    return text.encode(errors="backslashreplace"), constants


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
        shape=None if tensor.type.shape is None else list(tensor.type.shape),
        value=None if value is None else array_to_json(value),
        stored=stored,
        offset=tensor.offset,
        alias_of=tensor.alias_of,
        view=msgspec.convert(view, ViewEntry, from_attributes=True) if view else None,
        sequence=tensor.type.sequence,
        unknown=tensor.unknown,
        address=tensor.address,
    )


def _task_entry(sink: Sink, index: int) -> TaskInfo:
    task = sink.tasks[index]
    # With its costs written down, a stored run keeps its order if the cost model changes.
    if task.cost_us is None and not sink.kernels.is_dynamic(index):
        task = with_fields(task, cost_us=sink.kernels.cost_us(index))
    if isinstance(task, KernelTaskInfo) and task.attrs:
        return with_fields(task, attrs={key: attr_entry(attr) for key, attr in task.attrs.items()})
    return task
