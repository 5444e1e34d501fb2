"""What both forms of a compiled model say, in plain Python."""

from dataclasses import dataclass, field
from enum import IntEnum
from math import prod
from typing import Any

from runtime.graph.types import ValueType, dtype_named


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
    EVENT_RESET = 18
    END_GRAPH = 19
    STREAM_SWITCH_N = 20
    MEMCPY_ADDR_ASYNC = 22
    STREAM_LABEL_SWITCH_BY_INDEX = 23
    STREAM_LABEL_GOTO = 24
    ALL_KERNEL = 26
    PROFILER_TRACE_EX = 27
    FFTS = 28
    FFTS_PLUS = 29
    CMO = 31
    BARRIER = 32
    # Not one of Ascend's: a record of which only the borrowed name is known.
    MARKER = -2


@dataclass(frozen=True, slots=True, kw_only=True)
class Descriptor:
    # A NumPy name, or empty for a dtype that we do not know.
    dtype: str
    shape: tuple[int, ...]
    # Padded, and 0 where the file does not say.
    size: int = 0
    weight_offset: int | None = None

    @property
    def type(self) -> ValueType:
        """Padding would run into the neighbours, so the smaller of the two sizes counts."""
        if self.dtype and min(self.shape, default=0) >= 0:
            exact = ValueType(dtype_named(self.dtype), self.shape)
            if not self.size or prod(self.shape) * exact.dtype.itemsize <= self.size:
                return exact
        return raw_bytes(self.size)


def raw_bytes(count: int) -> ValueType:
    return ValueType(dtype_named("uint8"), (max(count, 0),))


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


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """One entry of the task list."""

    type: int
    stream: int
    name: str = ""
    op: Op | None = None
    event: int = 0
    on_cpu: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class CompiledModel:
    name: str
    attrs: dict[str, Any]
    ops: list[Op]
    records: list[Record]
    notices: list[str] = field(default_factory=list)

    def size(self, attr: str) -> int | None:
        """A model attribute that should be a positive number."""
        value = self.attrs.get(attr)
        return value if isinstance(value, int) and value > 0 else None


def listed(attrs: dict[str, Any], attr: str) -> list[Any]:
    value = attrs.get(attr)
    return value if isinstance(value, list) else []
