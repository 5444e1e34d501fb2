"""Writes `"format": "tasksink.sink"`."""

import json
import zipfile
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
from msgspec.structs import replace as with_fields

from runtime.arguments import require, require_path
from runtime.dumps.arrays import array_to_json, write_arrays
from runtime.graph.model import Queue
from runtime.graph.types import Array, Dim
from runtime.ops.cost import DEFAULT_PROFILE
from runtime.readers.json_files.documents import VERSION, QueueEntry, TensorEntry, ViewEntry
from runtime.readers.json_files.entries import is_numeral
from runtime.readers.json_files.sink import ARCHIVED_NAME
from runtime.sink.info import KernelTaskInfo, TaskInfo
from runtime.sink.sink import Sink
from runtime.sink.tensor import Tensor

# Larger constants go into the .npz.
MOST_INLINE_ELEMENTS = 256


def write_sink(sink: Sink, path: str | Path) -> None:
    """Write sink JSON. Large constants go into an .npz beside it, which the JSON names."""
    require("sink", sink, Sink)
    require_path("path", path)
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
    archive.writestr(zipfile.ZipInfo(ARCHIVED_NAME), text, zipfile.ZIP_DEFLATED, compresslevel=1)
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
        "omits": omits if (omits := sorted(sink.omits - {"values"})) or sink.facts else None,
        "uncheckable": sink.uncheckable or None,
        "has_unread_arrays": sink.has_unread_arrays or None,
        "loop": sink.loop,
        "capture": sink.capture,
        "inputs": sink.inputs,
        "outputs": sink.outputs,
        "ranks": sink.ranks or None,
        "groups": dict(sink.groups) or None,
        "unlisted_groups": dict(sink.unlisted_groups) or None,
        "recording": sink.recording,
        "streams": [
            {"id": stream, "wait_active": stream in sink.wait_active}
            | ({"device": sink.devices[stream]} if sink.ranks else {})
            for stream in sink.stream_tasks
        ],
        "queues": {name: _queue_entry(queue) for name, queue in sink.queues.items()} or None,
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
        strides=tensor.strides,
        graph=tensor.graph,
        variable=tensor.variable,
        named_at=tensor.named_at,
    )


def _written_dim(dim: Dim) -> Dim:
    """A name that looks like a number would be refused when it is read back."""
    return None if is_numeral(dim) else dim


def _task_entry(sink: Sink, index: int) -> TaskInfo:
    task = sink.tasks[index]
    # With its costs written down, a stored run keeps its order if the cost model changes. That
    # of a dynamic task is known only at run time, so tests/data/version_1 pins it.
    # A call's cost depends on the job that its rank has yet to join.
    is_open = sink.kernels.is_dynamic(index) or (task.is_call and not sink.ranks)
    if task.cost_us is None and not is_open:
        task = with_fields(task, cost_us=sink.cost_us(index))
    if isinstance(task, KernelTaskInfo) and task.attrs:
        return with_fields(task, attrs={key: _attr_entry(attr) for key, attr in task.attrs.items()})
    return task


def _queue_entry(queue: Queue) -> QueueEntry:
    return QueueEntry(
        size=queue.size,
        dtype=queue.dtype.name,
        shapes=list(map(list, queue.shapes)),
        drain=queue.drain,
        host_interval_us=queue.host_interval_us,
    )


def _attr_entry(attr: Any) -> Any:
    if isinstance(attr, np.ndarray):
        return TensorEntry(dtype=attr.dtype.name, shape=list(attr.shape), value=array_to_json(attr))
    if isinstance(attr, list | tuple):
        return [_attr_entry(item) for item in attr]
    return attr
