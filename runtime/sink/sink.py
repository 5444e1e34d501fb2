"""The `Sink`: a task list with all that is needed to load, run, check and dump it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from runtime.errors import InputError, listing
from runtime.graph.groups import CommGroup, Rank
from runtime.graph.model import DEFAULT_OPSET, Queue
from runtime.ops.cost import DEFAULT_PROFILE, Profile
from runtime.sink.calls import CallTaskInfo, CollectiveTaskInfo, PeerTaskInfo, ring_us
from runtime.sink.capture import Capture
from runtime.sink.channels import START, Channel
from runtime.sink.info import (
    Id,
    LabelSetTaskInfo,
    TaskInfo,
)
from runtime.sink.kernels import KernelTable
from runtime.sink.layout import Layout
from runtime.sink.recording import Recording
from runtime.sink.tensor import Tensor
from runtime.sink.writers import Writers

# What the format of a source file leaves out.
# `operands`: all of them, as in an ACL graph, which is checked for hangs over its replays.
# `sizes`: a read may be sized for the largest batch, or span the padding between its parts.
# `tensors`: which addresses belong to one tensor.
# `values`: all of them, so that the sink needs no memory.
Omission: TypeAlias = Literal["operands", "sizes", "tensors", "values", "workspaces"]

_NO_VALUES = (
    "The kernels of this task list do not run here, so no tensor has a value. "
    "Times are estimated from the sizes of operands."
)
_CAPTURED = "A capture holds only the order of the work. Times are estimated from operands' sizes."
_RECORDED = "These are the last and the unfinished calls of a real job. They cannot be run."


class StreamInfo(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    id: Id
    wait_active: bool = False
    # In a job: its rank.
    device: Rank = 0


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
    # Its zip also held arrays, such as a tensor dump, that were not read.
    has_unread_arrays: bool = False
    # For a job: the ranks whose files it was made of.
    ranks: tuple[int, ...] = ()
    # A group that is not listed holds every rank.
    groups: Mapping[str, CommGroup] = field(default_factory=dict)
    # For the dumps of a real job, which are checked and cannot be run.
    recording: Recording | None = None
    # The groups whose members are not known, each with its size or 0. A job infers what it can.
    unlisted_groups: Mapping[str, int] = field(default_factory=dict)
    # If it was recorded from a PyTorch program.
    capture: Capture | None = None

    def __repr__(self) -> str:
        return f"<Sink {self.name!r}: {self.counts}>"

    @cached_property
    def layout(self) -> Layout:
        written = [name for task in self.tasks for name in task.writes + task.scratch]
        return Layout(self.tensors, [*self.inputs, *written])

    @cached_property
    def kernels(self) -> KernelTable:
        return KernelTable(self.tasks, self.tensors, self.layout, self.opset, self.profile)

    @cached_property
    def overlapping_tasks(self) -> set[int]:
        """Those that may write over one of their own operands. All others surely do not."""
        tasks = enumerate(self.tasks)
        return {i for i, task in tasks if task.writes and self.layout.may_overlap_itself(task)}

    @cached_property
    def has_unknowns(self) -> bool:
        has_opaque = "values" in self.omits or any(task.is_opaque for task in self.tasks)
        return has_opaque or any(tensor.unknown for tensor in self.tensors.values())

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
    def lanes(self) -> list[int]:
        """By task: the position of its stream among the streams."""
        positions = {stream: lane for lane, stream in enumerate(self.stream_tasks)}
        return [positions[task.stream] for task in self.tasks]

    @cached_property
    def devices(self) -> dict[int, int]:
        """By stream: its rank."""
        return dict.fromkeys(self.stream_tasks, 0) | {s.id: s.device for s in self.streams}

    def rank_of(self, index: int) -> int:
        return self.devices[self.tasks[index].stream]

    @cached_property
    def _world(self) -> tuple[int, ...]:
        """Every rank up to the last that a file, a group or a peer speaks of."""
        named = [rank for group in self.groups.values() for rank in group.ranks]
        subgroups = {*self.groups, *self.unlisted_groups}
        calls = (t for t in self.tasks if isinstance(t, CallTaskInfo) and t.group not in subgroups)
        named += (getattr(call, field, 0) for call in calls for field in ("peer", "root"))
        return tuple(range(max([0, *self.ranks, *named]) + 1))

    def members(self, group: str) -> tuple[int, ...]:
        return self.groups[group].ranks if group in self.groups else self._world

    def library(self, group: str) -> str:
        return self.groups[group].library if group in self.groups else "hccl"

    def participants(self, index: int) -> Sequence[int]:
        """The ranks of a call: its group's, or else the sender and the receiver."""
        call = self.tasks[index]
        if not isinstance(call, CallTaskInfo):
            return ()
        if (
            not isinstance(call, PeerTaskInfo)
            or not self.ranks
            or call.group in self.unlisted_groups
        ):
            return self.members(call.group)
        ends = self.rank_of(index), self.members(call.group)[call.peer]
        return ends if call.is_sender else ends[::-1]

    def data_reads(self, task: TaskInfo) -> tuple[str, ...]:
        """The inputs whose bytes a task reads. Away from its root, a broadcast needs only sizes."""
        if not isinstance(task, CollectiveTaskInfo) or task.op != "broadcast" or not self.ranks:
            return self.kernels.data_reads(task)
        is_root = self.members(task.group)[task.root :][:1] == (self.devices[task.stream],)
        return tuple(n for n in task.reads if is_root or not self.tensors[n].type.is_static)

    @cached_property
    def absent_ranks(self) -> frozenset[int]:
        return frozenset(self._world) - frozenset(self.ranks)

    def lack_of_peers(self, index: int) -> str:
        """Why a call cannot be made, in words, if the files of some of its ranks are not here."""
        call = self.tasks[index]
        if not isinstance(call, CallTaskInfo):
            return ""
        if not self.ranks:
            return f"it needs {self.files_of_group(call.group)}"
        if call.group in self.unlisted_groups:
            return (
                f"the files do not show which ranks are in group {call.group!r}: a member's file "
                "is missing, a member skips all its calls, or several groups share that name"
            )
        if not self.absent_ranks:
            return ""
        absent = sorted(self.absent_ranks.intersection(self.participants(index)))
        return f"it needs the files of these ranks: {listing(absent)}" if absent else ""

    def files_of_group(self, group: str) -> str:
        """What a rank that is given alone lacks."""
        known = f", which has {listing(self.members(group))}" if group in self.groups else ""
        return f"the files of the other ranks of group {group!r}{known}"

    def cost_us(self, index: int) -> float:
        """A task's simulated time. For a dynamic task this is the part known beforehand."""
        call = self.tasks[index]
        if (
            not isinstance(call, CallTaskInfo)
            or call.cost_us is not None
            or self.kernels.is_dynamic(index)
        ):
            return self.kernels.cost_us(index)
        sizes = (
            sum(self.tensors[n].type.nbytes for n in side) for side in (call.reads, call.writes)
        )
        return ring_us(self.profile, call.operation, len(self.participants(index)), max(sizes))

    def started_streams(self, index: int) -> list[int]:
        """The streams that a task may start, by an activation or by a jump to another's label."""
        task, labels = self.tasks[index], self.label_tasks
        landings = {self.tasks[labels[label]].stream for label in task.labels if label in labels}
        return [*task.targets, *sorted(landings - {task.stream})]

    def channels_of(self, index: int) -> list[Channel]:
        """The channels that a task uses in any way."""
        task = self.tasks[index]
        used = [channel.whole for channel in task.channels]
        if task.labels or task.targets:
            used += (Channel(START, stream) for stream in self.started_streams(index))
        return list(dict.fromkeys(used)) if len(used) > 1 else used

    def channel_tasks(self, kind: str) -> dict[Any, list[int]]:
        """By key, in order: the indices of the tasks that use each channel of that kind."""
        return self.channel_users.get(kind, {})

    @cached_property
    def channel_users(self) -> dict[str, dict[Any, list[int]]]:
        """`channel_tasks` for each kind that is used."""
        found: defaultdict[str, defaultdict[Any, list[int]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for index in range(len(self.tasks)):
            for channel in self.channels_of(index):
                found[channel.kind][channel.key].append(index)
        return {kind: dict(sorted(users.items())) for kind, users in found.items()}

    @cached_property
    def waiters(self) -> dict[Channel, list[int]]:
        return _by_channel(task.waits_on for task in self.tasks)

    @cached_property
    def signallers(self) -> dict[Channel, list[int]]:
        return _by_channel(task.signals for task in self.tasks)

    def releasers(self, index: int) -> list[int]:
        """The tasks that can release a task's wait."""
        channels = self.tasks[index].waits_on
        return [task for channel in channels for task in self.signallers.get(channel, ())]

    @property
    def event_tasks(self) -> dict[int, list[int]]:
        return self.channel_tasks("event")

    @property
    def queue_tasks(self) -> dict[str, list[int]]:
        return {name: self.channel_tasks("queue").get(name, []) for name in self.queues}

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
        no_values = _RECORDED if self.recording else _CAPTURED if self.capture else _NO_VALUES
        return [*self.notices, *[no_values] * ("values" in self.omits)]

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
        return f"Task {index} ({task.op_type}{named}, {self.stream_place(task.stream)})"

    def stream_place(self, stream: int) -> str:
        if captured := self.capture and self.capture.streams.get(stream):
            return captured.label(stream) + f" of rank {self.devices[stream]}" * bool(self.ranks)
        return f"rank {self.devices[stream]}, stream {stream}" if self.ranks else f"stream {stream}"

    def is_host(self, stream: int) -> bool:
        captured = self.capture.streams.get(stream) if self.capture else None
        return captured is not None and captured.role == "host"


def _by_channel(channels: Iterable[Iterable[Channel]]) -> dict[Channel, list[int]]:
    found: dict[Channel, list[int]] = {}
    for index, of_task in enumerate(channels):
        for channel in of_task:
            found.setdefault(channel, []).append(index)
    return found
