"""A compiled Ascend model as dataclasses, whether it was read from an `.om` file or from JSON."""

from dataclasses import dataclass, field
from enum import IntEnum
from math import prod
from typing import Any

from runtime.graph.types import ValueType, dtype_named, raw_bytes


class TaskType(IntEnum):
    KERNEL = 0
    EVENT_RECORD = 1
    EVENT_WAIT = 2
    FUSION_START = 3
    FUSION_END = 4
    KERNEL_EX = 5
    HCCL = 6
    STREAM_SWITCH = 7
    STREAM_ACTIVE = 8
    LABEL_SET = 9
    LABEL_SWITCH = 10
    LABEL_GOTO = 11
    PROFILER_TRACE = 12
    MEMCPY_ASYNC = 13
    NOTIFY_RECORD = 14
    NOTIFY_WAIT = 15
    REDUCE_ASYNC = 16
    RDMA_SEND = 17
    EVENT_RESET = 18
    END_GRAPH = 19
    STREAM_SWITCH_N = 20
    RDMA_DB_SEND = 21
    MEMCPY_ADDR_ASYNC = 22
    STREAM_LABEL_SWITCH_BY_INDEX = 23
    STREAM_LABEL_GOTO = 24
    MODEL_EXIT = 25
    ALL_KERNEL = 26
    PROFILER_TRACE_EX = 27
    FFTS = 28
    FFTS_PLUS = 29
    DSA = 30
    CMO = 31
    BARRIER = 32
    NPU_GET_FLOAT_STATUS = 33
    NPU_CLEAR_FLOAT_STATUS = 34
    DVPP = 35
    NPU_GET_DEBUG_FLOAT_STATUS = 36
    NPU_CLEAR_DEBUG_FLOAT_STATUS = 37
    CMO_ADDR = 38
    VECTOR_KERNEL = 39
    VECTOR_ALL_KERNEL = 40
    UPDATE = 41
    NOP = 42
    PREPROCESS_KERNEL = 43
    SUPER_KERNEL = 44
    MEM_EVENT_RECORD = 45
    MEM_EVENT_WAIT = 46
    FUSION_KERNEL = 47
    KERNEL_LAUNCH_V2 = 48
    CCU_KERNEL = 49
    CUSTOM_KERNEL = 50
    # Not Ascend's: a record whose type the JSON does not show, and one that only borrows a name.
    UNKNOWN = -1
    MARKER = -2


# They touch no tensor and order nothing. A barrier only waits for its own stream's cache tasks,
# and an update only picks the code of a later kernel.
MARKERS = {
    *(TaskType.FUSION_START, TaskType.FUSION_END, TaskType.MARKER, TaskType.NOP, TaskType.UPDATE),
    *(TaskType.CMO, TaskType.CMO_ADDR, TaskType.BARRIER),
    *(TaskType.PROFILER_TRACE, TaskType.PROFILER_TRACE_EX),
}
# The part of an op that runs on the vector cores, beside the part on the AI Cores.
VECTOR_KERNELS = (TaskType.VECTOR_KERNEL, TaskType.VECTOR_ALL_KERNEL)
NOTIFIES = (TaskType.NOTIFY_RECORD, TaskType.NOTIFY_WAIT)
# Events, notifies and events in memory are numbered apart. Each pair is a record and a wait.
SIGNALS = (
    (TaskType.EVENT_RECORD, TaskType.EVENT_WAIT),
    NOTIFIES,
    (TaskType.MEM_EVENT_RECORD, TaskType.MEM_EVENT_WAIT),
)
# The id of a notify that belongs to a communication group, and not to the model.
GROUP_NOTIFY = 2**32 - 1
_NOT_LAUNCHES = MARKERS.union(*SIGNALS, [TaskType.END_GRAPH, TaskType.PREPROCESS_KERNEL])


@dataclass(frozen=True, slots=True, kw_only=True)
class Descriptor:
    # A NumPy name, or empty for a dtype that we do not know.
    dtype: str
    shape: tuple[int, ...]
    # Padded, and 0 where the file does not say.
    size: int = 0
    weight_offset: int | None = None
    attrs: dict[str, Any] = field(default_factory=dict)

    @property
    def type(self) -> ValueType:
        """The shape's size or the stated one, whichever is less: padding overlaps neighbours."""
        # An optional output that is left out keeps its shape, but has no bytes.
        if self.attrs.get("_memory_size_calc_type") == 1:
            return raw_bytes(0)
        if self.dtype and min(self.shape, default=0) >= 0:
            exact = ValueType(dtype_named(self.dtype), self.shape)
            if not self.size or prod(self.shape) * exact.dtype.itemsize <= self.size:
                return exact
        return raw_bytes(max(self.size, 0))


@dataclass(frozen=True, slots=True, kw_only=True)
class Op:
    id: int
    name: str
    type: str
    stream: int
    # The graph that holds it, which is None for the main one, and the graphs that it calls.
    graph: str | None
    subgraphs: list[str]
    attrs: dict[str, Any]
    # "producer:output"; with ":-1" a control edge, and empty for an absent optional input.
    sources: list[str]
    input_descriptors: list[Descriptor]
    input_offsets: list[int]
    is_constant: list[bool]
    output_descriptors: list[Descriptor]
    output_offsets: list[int]
    # Offsets and sizes.
    workspaces: list[tuple[int, int]]

    @property
    def binary(self) -> str:
        """The name of its compiled kernel. Newer files leave the op's name out of the key."""
        keys = (f"{self.name}_kernelname", "_kernelname", "_mix_aic_kernelname")
        return next((name for key in keys if isinstance(name := self.attrs.get(key), str)), "")


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """One entry of the task list."""

    type: int
    stream: int
    name: str = ""
    op: Op | None = None
    # The id of its event or notify, or None where the file lacks it.
    event: int | None = 0
    on_cpu: bool = False
    # An FFTS+ task whose nested schedule holds only its op's own kernel.
    is_one_kernel: bool = False
    # The names of its launch stub and of its binary, where the record has them.
    stub: str = ""
    binary: str = ""

    @property
    def is_group_notify(self) -> bool:
        return self.type in NOTIFIES and self.event == GROUP_NOTIFY

    @property
    def is_launch(self) -> bool:
        """It does its op's work, or a part of it."""
        return self.type not in _NOT_LAUNCHES


@dataclass(frozen=True, slots=True, kw_only=True)
class CompiledModel:
    name: str
    attrs: dict[str, Any]
    ops: list[Op]
    records: list[Record]
    notices: list[str] = field(default_factory=list)
    # ATC leaves them out of its JSON.
    has_workspaces: bool = True

    def size(self, attr: str) -> int | None:
        """A model attribute that should be a positive number."""
        value = self.attrs.get(attr)
        return value if isinstance(value, int) and value > 0 else None


def listed(attrs: dict[str, Any], attr: str) -> list[Any]:
    value = attrs.get(attr)
    return value if isinstance(value, list) else []
