"""The `Sink`: a task list with all that is needed to load, run, check and dump it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from msgspec import Struct

from runtime.errors import InputError
from runtime.graph.model import DEFAULT_OPSET, Queue
from runtime.ops.cost import DEFAULT_PROFILE, Profile
from runtime.sink.info import (
    EventTaskInfo,
    Id,
    KernelTaskInfo,
    LabelSetTaskInfo,
    QueueTaskInfo,
    TaskInfo,
)
from runtime.sink.kernels import KernelTable
from runtime.sink.layout import Layout
from runtime.sink.tensor import Tensor
from runtime.sink.writers import Writers

# What the format of a source file leaves out.
# `sizes`: a read may be sized for the largest batch, or span the padding between its parts.
# `tensors`: which addresses belong to one tensor.
Omission: TypeAlias = Literal["sizes", "tensors", "workspaces"]

_NO_VALUES = (
    "The kernels of this task list do not run here, so no tensor has a value. "
    "Times are estimated from the sizes of operands."
)


class StreamInfo(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    id: Id
    wait_active: bool = False


class NonTask(Struct, frozen=True, forbid_unknown_fields=True):
    """A node that keeps its place in the execution order and needs no task."""

    name: str
    # The index of the task that follows it.
    before: Id


class SinkLoop(Struct, frozen=True, forbid_unknown_fields=True):
    """Says that the tasks form a sink loop, so that a run can show its progress."""

    size: Id
    # The tensor that counts the iterations.
    counter: str


@dataclass(frozen=True, slots=True)
class Counts:
    tasks: int
    streams: int
    events: int
    labels: int


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sink:
    """A task is known by its index in `tasks`. `streams` need not list those that start at once."""

    name: str = ""
    graph_id: int = 0
    opset: int = DEFAULT_OPSET
    tensors: Mapping[str, Tensor]
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    queues: Mapping[str, Queue] = field(default_factory=dict)
    streams: tuple[StreamInfo, ...] = ()
    tasks: tuple[TaskInfo, ...]
    non_tasks: tuple[NonTask, ...] = ()
    loop: SinkLoop | None = None
    profile: Profile = DEFAULT_PROFILE
    # What the compiler assumed, in words for the user.
    notices: tuple[str, ...] = ()
    # The sizes that it made up. A task that fails may do so only because of them.
    default_dims: Mapping[str, int] = field(default_factory=dict)
    # What the file that it came from says of itself, such as the chip.
    facts: Mapping[str, str] = field(default_factory=dict)
    omits: frozenset[Omission] = frozenset()
    # What that file lacks, if that makes a check impossible.
    uncheckable: str = ""

    def __repr__(self) -> str:
        return f"<Sink {self.name!r}: {self.counts}>"

    @cached_property
    def layout(self) -> Layout:
        written = [name for task in self.tasks for name in task.writes + task.scratch]
        return Layout(self.tensors, [*self.inputs, *written])

    @cached_property
    def kernels(self) -> KernelTable:
        return KernelTable(self)

    @cached_property
    def has_unknowns(self) -> bool:
        has_opaque = any(task.is_opaque for task in self.tasks)
        return has_opaque or any(tensor.unknown for tensor in self.tensors.values())

    @cached_property
    def is_valueless(self) -> bool:
        """No tensor ever has a value, as in a task list for a real chip. It needs no memory."""
        roots = (self.tensors[self.layout.root[name]] for name in self.inputs)
        return (
            self.has_unknowns
            and not self.queues
            and all(task.opaque for task in self.tasks if isinstance(task, KernelTaskInfo))
            and all(tensor.value is None for tensor in self.tensors.values())
            and all(root.unknown for root in roots)
        )

    @cached_property
    def writers(self) -> Writers:
        return Writers(self.tasks, self.layout)

    @cached_property
    def stream_tasks(self) -> dict[int, list[int]]:
        """The indices of each stream's tasks, with the streams in order of id."""
        ids = {stream.id for stream in self.streams} | {task.stream for task in self.tasks}
        found: dict[int, list[int]] = {stream: [] for stream in sorted(ids)}
        for index, task in enumerate(self.tasks):
            found[task.stream].append(index)
        return found

    @cached_property
    def wait_active(self) -> frozenset[int]:
        return frozenset(stream.id for stream in self.streams if stream.wait_active)

    @cached_property
    def event_tasks(self) -> dict[int, list[int]]:
        """The indices of each event's records and waits, with the events in order of id."""
        found: dict[int, list[int]] = {}
        for index, task in enumerate(self.tasks):
            if isinstance(task, EventTaskInfo):
                found.setdefault(task.event, []).append(index)
        return dict(sorted(found.items()))

    @cached_property
    def queue_tasks(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {name: [] for name in self.queues}
        for index, task in enumerate(self.tasks):
            if isinstance(task, QueueTaskInfo):
                found[task.queue].append(index)
        return found

    @cached_property
    def label_tasks(self) -> dict[int, int]:
        """The index of each label's `label_set`, with the labels in order of id."""
        tasks = enumerate(self.tasks)
        return dict(sorted((t.label, i) for i, t in tasks if isinstance(t, LabelSetTaskInfo)))

    @property
    def counts(self) -> Counts:
        groups = (self.tasks, self.stream_tasks, self.event_tasks, self.label_tasks)
        return Counts(*map(len, groups))

    @property
    def all_notices(self) -> list[str]:
        return [*self.notices, *[_NO_VALUES] * self.is_valueless]

    def require_task(self, index: int) -> TaskInfo:
        if not 0 <= index < len(self.tasks):
            last = len(self.tasks) - 1
            cure = f"Use an index from 0 to {last}." if self.tasks else "Its task list is empty."
            raise InputError(f"Task {index}", "the sink has no such task", cure)
        return self.tasks[index]

    def task_name(self, index: int) -> str:
        task = self.tasks[index]
        return task.name or f"Default/{task.op_type}-op{index}"

    def task_place(self, index: int) -> str:
        """How a message refers to a task."""
        task = self.tasks[index]
        named = f" {task.name!r}" if task.name else ""
        return f"Task {index} ({task.op_type}{named}, stream {task.stream})"
