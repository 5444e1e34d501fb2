"""What each type of task is. These classes are also the schema of a task in sink JSON."""

import operator
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

from msgspec import Meta, Struct

from runtime.graph.op_traits import is_collective_op
from runtime.ops.cost import Duration
from runtime.sink.channels import Channel

MAX_ID = 2**32 - 1
Id: TypeAlias = Annotated[int, Meta(ge=0, le=MAX_ID)]
Names: TypeAlias = tuple[str, ...]
Channels: TypeAlias = tuple[Channel, ...]
Condition: TypeAlias = Literal["==", "!=", ">", ">=", "<", "<="]
COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}


class TaskInfo(
    Struct,
    frozen=True,
    kw_only=True,
    tag_field="type",
    forbid_unknown_fields=True,
    omit_defaults=True,
):
    """What all tasks share. Tensors are referred to by their names in the sink."""

    # The node type and the task type number that MindSpore uses for this task.
    node_type: ClassVar[str]
    type_number: ClassVar[int]
    # What it does, as a template over its fields, `reads` and `writes`.
    wording: ClassVar[str] = ""
    # It marks a label, or the place where the host may read the outputs.
    sets_label: ClassVar[bool] = False
    ends_graph: ClassVar[bool] = False
    # It may leave the next task of its stream out.
    may_jump: ClassVar[bool] = False
    # It is a call on a communicator, which takes two steps: a post and a completion.
    is_call: ClassVar[bool] = False

    stream: Id
    name: str = ""
    cost_us: Duration | None = None
    dump: bool = False
    # The graph node that this task was made for, where its name does not say; or its `file:line`.
    source: str = ""
    # In a capture: the lines that led to `source`, the outermost first; its replay, counted from 1.
    callers: Names = ()
    replay: Id = 0
    # Pooled tensors that go back to the pool once this task is done.
    frees: Names = ()

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def op_type(self) -> str:
        return self.node_type

    @property
    def reads(self) -> Names:
        return ()

    @property
    def writes(self) -> Names:
        """The tensors that hold this task's results afterwards."""
        return ()

    @property
    def scratch(self) -> Names:
        """The tensors that it writes and leaves as junk."""
        return ()

    @property
    def accumulates(self) -> Names:
        """Those of `writes` and `scratch` that it adds to rather than replaces."""
        return ()

    @property
    def waits_on(self) -> Channels:
        """What can block it."""
        return ()

    @property
    def signals(self) -> Channels:
        """What it can release a wait on. A stream's start follows from `labels` and `targets`."""
        return ()

    @property
    def channels(self) -> Channels:
        """All that it waits on, signals or looks at."""
        return self.waits_on + self.signals

    @property
    def labels(self) -> tuple[int, ...]:
        """The labels that it may jump to."""
        return ()

    @property
    def targets(self) -> tuple[int, ...]:
        """The streams that it may start at their first task."""
        return ()

    @property
    def branches(self) -> list[str]:
        """For a switch: its branches, in words."""
        return []

    def branch_for(self, *operands: Any) -> int:
        """The first of `branches` that does what the values of `reads` ask for."""
        branches, (index,) = self.branches, operands
        return branches.index(branches[int(index) if 0 <= index < len(branches) else -1])

    @property
    def copy_source(self) -> str | None:
        """For a copy: the tensor whose bytes it moves, unchanged, to the start of its target."""
        return None

    @property
    def is_opaque(self) -> bool:
        return False

    @property
    def is_collective(self) -> bool:
        """It communicates with other devices, which are not simulated."""
        return False

    @property
    def is_unsupported(self) -> bool:
        return False

    @property
    def is_suspect(self) -> bool:
        return False


class KernelTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="kernel"):
    type_number = 1
    wording = "{op}({reads}) {plus}→ {writes}"

    op: str
    inputs: Names
    outputs: Names
    attrs: dict[str, Any] = {}
    # Overrides the sink's opset.
    opset: Annotated[int, Meta(ge=1)] | None = None
    workspaces: Names = ()
    atomic: bool = False
    # Positions in `workspaces` that the kernel adds to, and that a clean has to zero first.
    atomic_workspaces: tuple[Id, ...] = ()
    # Machine code that does not run here: its operands are declared, and its results unknown.
    opaque: bool = False
    # An opaque kernel that stands for an operator which we lack: a run fails when it gets there.
    unsupported: bool = False
    # For an opaque kernel: it runs on the AI CPU; it may wait or signal in ways that are not known.
    on_cpu: bool = False
    suspect: bool = False
    # From an `.om` file: the names of its launch stub and of its binary, which errors give.
    stub: str = ""
    binary: str = ""

    @property
    def op_type(self) -> str:
        return self.op

    @property
    def reads(self) -> Names:
        return tuple(filter(None, self.inputs)) if "" in self.inputs else self.inputs

    @property
    def writes(self) -> Names:
        return tuple(filter(None, self.outputs)) if "" in self.outputs else self.outputs

    @property
    def scratch(self) -> Names:
        return self.workspaces

    @property
    def accumulates(self) -> Names:
        workspaces = tuple(map(self.workspaces.__getitem__, self.atomic_workspaces))
        return self.writes + workspaces if self.atomic else workspaces

    @property
    def is_opaque(self) -> bool:
        return self.opaque

    @property
    def is_collective(self) -> bool:
        if not self.opaque:
            return False
        # A convolution has a `group` too, but that is a number.
        has_group = isinstance(self.attrs.get("group"), str)
        # A name with a namespace is a PyTorch program's own, and tells nothing.
        return has_group or ("::" not in self.op and is_collective_op(self.op))

    @property
    def is_unsupported(self) -> bool:
        return self.unsupported

    @property
    def is_suspect(self) -> bool:
        return self.suspect or self.is_collective


class CleanTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="clean"):
    node_type, type_number = "AtomicAddrClean", 1
    wording = "zero {writes}"

    tensors: Names

    @property
    def writes(self) -> Names:
        return self.tensors


class MemcpyAsyncTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="memcpy"):
    node_type, type_number = "MemCpyAsync", 12
    wording = "copy {reads} → {writes}"

    src: str
    dst: str

    @property
    def reads(self) -> Names:
        return (self.src,)

    @property
    def writes(self) -> Names:
        return (self.dst,)

    @property
    def copy_source(self) -> str:
        return self.src


class EventRecordTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="event_record"):
    node_type, type_number = "StreamSend", 6
    wording = "record event {event}"

    event: Id

    @property
    def signals(self) -> Channels:
        return (Channel("event", self.event),)


class EventWaitTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="event_wait"):
    node_type, type_number = "StreamRecv", 7
    wording = "wait for event {event}{kept}"

    event: Id
    # It leaves the event set, for any number of waiters.
    keep: bool = False

    @property
    def waits_on(self) -> Channels:
        return (Channel("event", self.event),)


class EventResetTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="event_reset"):
    node_type, type_number = "EventReset", 7
    wording = "reset event {event}"

    event: Id

    @property
    def channels(self) -> Channels:
        return (Channel("event", self.event),)


class LabelSetTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="label_set"):
    node_type, type_number = "LabelSet", 3
    wording = "label {label}"
    sets_label = True

    label: Id


class LabelGotoTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="label_goto"):
    node_type, type_number = "LabelGoto", 5
    wording = "go to label {label}"
    may_jump = True

    label: Id

    @property
    def labels(self) -> tuple[int, ...]:
        return (self.label,)


class LabelSwitchTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="label_switch"):
    node_type, type_number = "LabelSwitch", 4
    wording = "switch on {index} to label {choices}"
    may_jump = True

    index: str
    labels: Annotated[tuple[Id, ...], Meta(min_length=1)]

    @property
    def branches(self) -> list[str]:
        return [f"label {label}" for label in self.labels]

    @property
    def reads(self) -> Names:
        return (self.index,)


class StreamActiveTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="stream_active"):
    node_type, type_number = "StreamActive", 14
    wording = "start stream {target}"

    target: Id

    @property
    def targets(self) -> tuple[int, ...]:
        return (self.target,)


class StreamSwitchTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="stream_switch"):
    node_type, type_number = "StreamSwitch", 13
    wording = "if {left} {cond} {right}, switch to stream {target}"
    may_jump = True

    left: str
    cond: Condition
    right: str
    target: Id

    @property
    def targets(self) -> tuple[int, ...]:
        return (self.target,)

    @property
    def reads(self) -> Names:
        return (self.left, self.right)

    @property
    def branches(self) -> list[str]:
        return ["go on", f"stream {self.target}"]

    def branch_for(self, *operands: Any) -> int:
        return int(COMPARISONS[self.cond](*operands))


class StreamSwitchNTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="stream_switch_n"):
    node_type, type_number = "StreamSwitchN", 13
    wording = "switch on {index} to stream {choices}"

    index: str
    targets: Annotated[tuple[Id, ...], Meta(min_length=1)]

    @property
    def branches(self) -> list[str]:
        return [f"stream {target}" for target in self.targets]

    @property
    def reads(self) -> Names:
        return (self.index,)


class QueuePutTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="queue_put"):
    node_type, type_number = "TensorsQueuePut", 2
    wording = "put {reads} into queue {queue}"

    queue: str
    inputs: Names

    @property
    def reads(self) -> Names:
        return self.inputs

    @property
    def waits_on(self) -> Channels:
        return (Channel("queue", self.queue, "room"),)

    @property
    def signals(self) -> Channels:
        return (Channel("queue", self.queue),)


class QueueGetTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="queue_get"):
    node_type, type_number = "TensorsQueueGet", 2
    wording = "{take} queue {queue} → {writes}"

    queue: str
    outputs: Names
    pop: bool = True

    @property
    def writes(self) -> Names:
        return self.outputs

    @property
    def waits_on(self) -> Channels:
        return (Channel("queue", self.queue),)

    @property
    def signals(self) -> Channels:
        return (Channel("queue", self.queue, "room"),) if self.pop else ()


class QueueSizeTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="queue_size"):
    node_type, type_number = "TensorsQueueSize", 2
    wording = "size of queue {queue} → {writes}"

    queue: str
    output: str

    @property
    def writes(self) -> Names:
        return (self.output,)

    @property
    def channels(self) -> Channels:
        return (Channel("queue", self.queue),)


class QueueClearTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="queue_clear"):
    node_type, type_number = "TensorsQueueClear", 2
    wording = "clear queue {queue}"

    queue: str

    @property
    def signals(self) -> Channels:
        return (Channel("queue", self.queue, "room"),)


class EndGraphTaskInfo(TaskInfo, frozen=True, kw_only=True, tag="end_graph"):
    node_type, type_number = "EndGraph", 15
    ends_graph = True


EventTaskInfo: TypeAlias = EventRecordTaskInfo | EventWaitTaskInfo | EventResetTaskInfo
JumpTaskInfo: TypeAlias = LabelGotoTaskInfo | LabelSwitchTaskInfo
StartTaskInfo: TypeAlias = StreamActiveTaskInfo | StreamSwitchTaskInfo | StreamSwitchNTaskInfo
QueueTaskInfo: TypeAlias = (
    QueuePutTaskInfo | QueueGetTaskInfo | QueueSizeTaskInfo | QueueClearTaskInfo
)
