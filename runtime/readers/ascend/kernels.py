"""Makes an opaque kernel task of each record that is not a control task.

A task is `suspect` if it may touch memory, wait or signal in ways that the file does not show.
"""

from collections import defaultdict
from typing import Any

from runtime.graph.group_inference import HCCL_WORLD
from runtime.readers.ascend.model import (
    MARKERS,
    VECTOR_KERNELS,
    CompiledModel,
    Op,
    Record,
    TaskType,
)
from runtime.readers.ascend.operands import Operands, TensorTable
from runtime.sink.hcom_calls import HCOM_OPS, IS_CALL
from runtime.sink.info import KernelTaskInfo

# They touch their op's operands and nothing else.
_WORK = {
    *(TaskType.KERNEL, TaskType.KERNEL_EX, TaskType.ALL_KERNEL, *VECTOR_KERNELS),
    *(TaskType.MEMCPY_ASYNC, TaskType.MEMCPY_ADDR_ASYNC, TaskType.DSA, TaskType.DVPP),
    *(TaskType.NPU_GET_FLOAT_STATUS, TaskType.NPU_GET_DEBUG_FLOAT_STATUS),
    *(TaskType.NPU_CLEAR_FLOAT_STATUS, TaskType.NPU_CLEAR_DEBUG_FLOAT_STATUS),
}
_COLLECTIVES = {
    *(TaskType.HCCL, TaskType.REDUCE_ASYNC, TaskType.CCU_KERNEL),
    *(TaskType.RDMA_SEND, TaskType.RDMA_DB_SEND),
}
# Ops that fuse computation with communication name their groups in these.
_GROUP_ATTRS = ("group", "group_ep", "group_tp")
_UNNAMED_GROUP = "unnamed"
_TYPE_NAMES = {kind.value: kind.name for kind in TaskType}


class Kernels:
    def __init__(self, model: CompiledModel, table: TensorTable) -> None:
        self._table = table
        # The records that do each op's work, by its name.
        self._launches: defaultdict[str, list[Record]] = defaultdict(list)
        self._groups: dict[str, str] = {}
        for record in model.records:
            if record.op and record.is_launch:
                self._launches[record.op.name].append(record)
            if record.op and (group := _group_of(record)):
                self._groups[record.op.name] = group

    def task(self, record: Record, common: dict[str, Any]) -> KernelTaskInfo:
        op = record.op
        if record.type in MARKERS:
            marker = TaskType(record.type).name.title().replace("_", "")
            return KernelTaskInfo(
                **common, op=marker, inputs=(), outputs=(), opaque=True, cost_us=0.0
            )
        group = self._groups.get(op.name) if op else _group_of(record)
        operands = self._operands(record, op) if op else None
        is_known = (
            (record.type in _WORK or record.is_one_kernel)
            and operands is not None
            and not self._table.has_unknown_memory(operands)
        )
        attrs: dict[str, Any] = {"group": group} if group else {}
        if op and operands and self._is_one_call(record, op, operands):
            names = (*HCOM_OPS[op.type][1], "rank_size", "group_rank_ids")
            attrs |= {name: op.attrs[name] for name in names if name in op.attrs} | {IS_CALL: True}
        operands = operands or Operands()
        type_name = _TYPE_NAMES.get(record.type, f"Unknown{record.type}")
        return KernelTaskInfo(
            **common,
            op=op.type if op and not record.is_group_notify else type_name,
            inputs=operands.inputs,
            # The output of a model is listed on its NetOutput, which does not write it again.
            outputs=() if op and op.type == "NetOutput" else operands.outputs,
            workspaces=operands.workspaces,
            attrs=attrs,
            opaque=True,
            on_cpu=record.on_cpu,
            suspect=bool(group) or not is_known,
            stub=record.stub,
            binary=record.binary or (op.binary if op and record.is_launch else ""),
        )

    def _is_one_call(self, record: Record, op: Op, operands: Operands) -> bool:
        """Whether it does all the work of an HCCL op, whose counts and dtypes the file shows."""
        descriptors = op.input_descriptors + op.output_descriptors
        return (
            record.type == TaskType.HCCL
            and op.type in HCOM_OPS
            and len(self._launches[op.name]) == 1
            and not self._table.has_unknown_memory(operands)
            and all((d.type.dtype.name, d.type.shape) == (d.dtype, d.shape) for d in descriptors)
        )

    def _operands(self, record: Record, op: Op) -> Operands | None:
        """None where the file does not say which of its op's operands a task touches."""
        if not record.is_launch:
            return None
        launches = self._launches[op.name]
        main = [r for r in launches if r.stream == op.stream and r.type not in VECTOR_KERNELS]
        if not main:
            return self._table.of(op)
        if record.type in VECTOR_KERNELS:
            return self._table.halves(op)[1]
        # A tiling kernel or a communication server, on a stream that is attached to the op.
        if record.stream != op.stream:
            return None
        if record is main[-1] and any(r.type in VECTOR_KERNELS for r in launches):
            return self._table.halves(op)[0]
        return self._table.of(op)


def _group_of(record: Record) -> str | None:
    """The communication group that a task takes part in."""
    op = record.op
    named = (op.attrs.get(attr) for attr in _GROUP_ATTRS) if op else ()
    # A convolution has a `group` too, which is a number.
    if group := next((name for name in named if name and isinstance(name, str)), None):
        return group
    if op and op.type in HCOM_OPS:
        return HCCL_WORLD
    is_collective = record.type in _COLLECTIVES or (op and op.type.startswith(("Hcom", "Hccl")))
    return _UNNAMED_GROUP if is_collective or record.is_group_notify else None
