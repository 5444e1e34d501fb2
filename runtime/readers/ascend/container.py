"""Reads an `.om` file: its header, its partitions, and the two protobufs among them."""

import struct
from typing import Any

from google.protobuf.message import DecodeError

from runtime.errors import InputError
from runtime.readers.ascend.model import (
    GROUP_NOTIFY,
    NOTIFIES,
    CompiledModel,
    Descriptor,
    Op,
    Record,
    TaskType,
    listed,
)
from runtime.readers.bundle import File
from runtime.readers.protobuf_schema import message_class, text_of

_ModelDef = message_class(
    "Model",
    {
        "Model": "1 name bytes; 7 graph Graph*; 11 attr Entry*",
        "Graph": "1 name bytes; 6 op Op*",
        "Op": "1 name bytes; 2 type bytes; 5 input bytes*; 10 attr Entry*; 21 id int64;"
        "22 stream int64; 28 input_i int64*; 29 output_i int64*; 30 workspace int64*;"
        "31 workspace_bytes int64*; 32 is_const bool*; 33 inputs Tensor*; 34 outputs Tensor*;"
        "35 subgraphs bytes*",
        "Tensor": "2 dtype int32; 3 shape Shape; 5 attr Entry*; 10 size int64;18 data_offset int64",
        "Shape": "1 dim int64*",
        "Entry": "1 key bytes; 2 value Attr",
        "Attr": "1 list List; 2 s bytes; 3 i int64; 4 f float; 5 b bool",
        "List": "2 s bytes*; 3 i int64*; 4 f float*; 5 b bool*",
    },
)
_ModelTaskDef = message_class(
    "Tasks",
    {
        "Tasks": "10 task Task*",
        "Task": "1 id uint32; 2 type uint32; 10 stream uint32; 11 event uint32; 12 notify uint32;"
        "20 kernel Kernel; 21 kernel_ex Fourth; 25 hccl Eighth; 26 event_ex First; 31 copy Sixth;"
        "32 switch First; 33 active First; 36 switch_n First; 37 label_set First;"
        "38 label_goto First; 39 label_switch First; 40 kernel_with_handle Kernel; 41 ffts First;"
        "42 ffts_plus FftsPlus; 43 dsa First; 46 get_status Fourth; 47 clear_status Second;"
        "48 dvpp First; 49 get_debug_status Fourth; 50 clear_debug_status Second;"
        "52 update First; 53 fusion First",
        "FftsPlus": "1 op_index uint32; 4 steps FftsContext*",
        "FftsContext": "6 kernel bytes; 7 mixed_kernel bytes",
        "Kernel": "1 context Context; 10 stub bytes; 17 name bytes",
        "Context": "1 kernel_type uint32; 4 op_index uint32",
        # Payloads of which only the op's index is read, named after its field number.
        "First": "1 op_index uint32",
        "Second": "2 op_index uint32",
        "Fourth": "4 op_index uint32",
        "Eighth": "8 op_index uint32",
        "Sixth": "6 op_index uint32",
    },
)
_DTYPES = {
    1: "float32",
    2: "float16",
    3: "int8",
    4: "uint8",
    5: "int16",
    6: "uint16",
    7: "int32",
    8: "int64",
    9: "uint32",
    10: "uint64",
    11: "bool",
    12: "float64",
    27: "bfloat16",
}
_HEADER_BYTES = 256
_ENCRYPTED_AT, _KIND_AT, _LENGTH_AT, _WIDE_LENGTH_AT, _DYNAMIC_AT = 80, 82, 76, 184, 193
_GRAPH, _TASKS, _FLOW_SUBMODEL = 0, 2, 7
_FLOW_KIND, _BUNDLE_KIND = 3, 5
_AI_CPU_KERNELS = (6, 7)
_GET_IT_AGAIN = "Copy or download the file again."


def read_container(file: File) -> CompiledModel:
    header = file.read(_HEADER_BYTES + 8)
    partitions = _partitions(file, header)
    # A phone model has the kind of a flow model too, but it has a graph.
    is_flow = header[_KIND_AT] == _FLOW_KIND and _GRAPH not in partitions
    if is_flow or _FLOW_SUBMODEL in partitions or header[_KIND_AT] == _BUNDLE_KIND:
        problem = "it is a flow model or a bundle, which has no task list of its own"
        raise InputError(file.place, problem, "Give one of the models inside it.")
    if _GRAPH not in partitions:
        raise InputError(file.place, "it is a damaged .om file, with no graph", _GET_IT_AGAIN)
    try:
        model = _ModelDef.FromString(file.read_part(*partitions[_GRAPH]))
        tasks = _ModelTaskDef.FromString(file.read_part(*partitions.get(_TASKS, (0, 0)))).task
    except DecodeError:
        problem = "its graph or its task list is damaged, or is encrypted"
        raise InputError(file.place, problem, _GET_IT_AGAIN) from None
    attrs = {text_of(entry.key): _value(entry.value) for entry in model.attr}
    has_no_plan = not attrs.get("stream_num") and not attrs.get("memory_size")
    has_only_graph = _TASKS not in partitions and len(partitions) <= 2
    if has_only_graph and not header[_DYNAMIC_AT] and "atc_version" not in attrs:
        problem = "it is a phone (HiAI) model, which has a graph but no task list"
        raise InputError(file.place, problem, "Compile the model for an Ascend chip with ATC.")
    if header[_DYNAMIC_AT] or has_no_plan or not tasks:
        raise no_task_list(file)
    ops = [
        _op(op, text_of(graph.name) if number else None, attrs)
        for number, graph in enumerate(model.graph)
        for op in graph.op
    ]
    by_id = {op.id: op for op in reversed(ops)}
    by_name = {op.name: op for op in ops}
    names = dict(enumerate(map(str, listed(attrs, "task_index_op_name"))))
    records = [_record(task, names.get(i, ""), by_id, by_name) for i, task in enumerate(tasks)]
    return CompiledModel(name=text_of(model.name), attrs=attrs, ops=ops, records=records)


def no_task_list(file: File) -> InputError:
    problem = "it is a dynamic-shape model, which the host schedules: it has no fixed task list"
    return InputError(file.place, problem, "Compile it with a fixed --input_shape.")


def _partitions(file: File, header: bytes) -> dict[int, tuple[int, int]]:
    """The offset and size of the first partition of each type."""
    with file.open() as stream:
        size = stream.seek(0, 2)
    cut_short = InputError(
        file.place, f"it is an .om file that is cut short at {size:,} bytes", _GET_IT_AGAIN
    )
    if size < _HEADER_BYTES + 8:
        raise cut_short
    if header[_ENCRYPTED_AT]:
        raise InputError(file.place, "it is an encrypted .om file", "Give the unencrypted one.")
    (length,) = struct.unpack_from("<I", header, _LENGTH_AT)
    (wide_length,) = struct.unpack_from("<Q", header, _WIDE_LENGTH_AT)
    (count,) = struct.unpack_from("<I", header, _HEADER_BYTES)
    start = _HEADER_BYTES + (8 if wide_length else 4)
    entry = struct.Struct("<I4xQQ" if wide_length else "<III")
    end = start + count * entry.size
    if size < max(end, _HEADER_BYTES + (wide_length or length)):
        raise cut_short
    table = list(entry.iter_unpack(file.read_part(start, end - start)))
    if any(end + offset + nbytes > size for _, offset, nbytes in table):
        raise cut_short
    return {kind: (end + offset, nbytes) for kind, offset, nbytes in reversed(table)}


def _value(attr: Any) -> Any:
    if attr.HasField("list"):
        return [*map(text_of, attr.list.s), *attr.list.i, *attr.list.f, *attr.list.b]
    return text_of(attr.s) if attr.HasField("s") else attr.b or attr.f or attr.i


def _attrs(entries: Any, model: dict[str, Any]) -> dict[str, Any]:
    """A key that starts with a NUL byte is an index in base 127, and its value may be one too."""
    names = listed(model, "attr_name_enum")
    is_text = listed(model, "attrs_use_string_value")
    texts = listed(model, "attr_value_enum")

    def text(index: Any) -> Any:
        return texts[index] if isinstance(index, int) and 0 <= index < len(texts) else index

    attrs = {}
    for entry in entries:
        key, value = text_of(entry.key), _value(entry.value)
        if entry.key.startswith(b"\0"):
            index = sum((digit - 1) * 127**place for place, digit in enumerate(entry.key[1:]))
            key = names[index] if 0 <= index < len(names) else key
            if 0 <= index < len(is_text) and is_text[index]:
                value = list(map(text, value)) if isinstance(value, list) else text(value)
        attrs[key] = value
    return attrs


def _descriptor(tensor: Any, model_attrs: dict[str, Any]) -> Descriptor:
    return Descriptor(
        dtype=_DTYPES.get(tensor.dtype, ""),
        shape=tuple(tensor.shape.dim),
        size=tensor.size,
        weight_offset=tensor.data_offset,
        attrs=_attrs(tensor.attr, model_attrs),
    )


def _op(op: Any, graph: str | None, model_attrs: dict[str, Any]) -> Op:
    return Op(
        id=op.id,
        name=text_of(op.name),
        type=text_of(op.type),
        stream=op.stream,
        graph=graph,
        subgraphs=list(map(text_of, op.subgraphs)),
        attrs=_attrs(op.attr, model_attrs),
        sources=list(map(text_of, op.input)),
        input_descriptors=[_descriptor(tensor, model_attrs) for tensor in op.inputs],
        input_offsets=list(op.input_i),
        is_constant=list(op.is_const),
        output_descriptors=[_descriptor(tensor, model_attrs) for tensor in op.outputs],
        output_offsets=list(op.output_i),
        workspaces=list(zip(op.workspace, op.workspace_bytes, strict=False)),
    )


def _record(task: Any, name: str, by_id: dict[int, Op], by_name: dict[str, Op]) -> Record:
    payloads = (
        getattr(value, "context", value) for field, value in task.ListFields() if field.message_type
    )
    payload, op = next(payloads, None), None
    if payload is not None:
        op = by_id.get(payload.op_index)
    elif task.type in NOTIFIES and task.notify == GROUP_NOTIFY:
        op = by_id.get(task.id)
    elif task.type > max(TaskType):
        # A newer type keeps its op's id in a field that we do not know.
        op = by_name.get(name)
    nested = task.ffts_plus.steps
    return Record(
        type=task.type,
        stream=task.stream,
        name=name,
        op=op,
        event=task.notify if task.type in NOTIFIES else task.event,
        on_cpu=task.HasField("kernel_ex") or task.kernel.context.kernel_type in _AI_CPU_KERNELS,
        stub=text_of(task.kernel.stub),
        binary=text_of(task.kernel.name),
        is_one_kernel=task.type == TaskType.FFTS_PLUS
        and bool(op and not op.subgraphs and nested)
        and all(step.ListFields() for step in nested),
    )
