"""The state of a run as data, for pages, REST and the CLI. All times are simulated."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from runtime.device.past import Occurrence
from runtime.run.capabilities import Capability, Mode

Status: TypeAlias = Literal["paused", "running", "finished", "deadlocked", "failed"]
StreamStatus: TypeAlias = Literal["dormant", "ready", "blocked", "stopped", "finished"]
BreakpointKind: TypeAlias = Literal[
    "task", "op", "label", "event", "write", "non_finite", "above", "below"
]
Content: TypeAlias = Literal["valid", "unwritten", "overwritten", "freed", "unknown"]


@dataclass(frozen=True, slots=True, kw_only=True)
class StreamState:
    id: int
    """The stream's id."""
    status: StreamStatus
    """Whether it can take a step."""
    task: int | None
    """The index of its next task; null unless it is running."""
    position: int | None
    """That task's place in the stream, from 0."""
    tasks: int
    """How many tasks it has."""
    waits_for: str | None
    """What a blocked stream waits for, in words."""
    time_us: float
    """Its simulated clock, in microseconds."""
    device: int = 0
    """The rank that it belongs to."""
    posted: bool = False
    """Its task is a call that it has posted, so its next step is the completion."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LabelState:
    id: int
    """The label's id."""
    stream: int
    """The id of its stream."""
    task: int
    """The index of its `label_set`."""
    hits: int
    """How often that task has run."""
    last_jump: Occurrence | None
    """The latest jump to it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class EventState:
    id: int
    """The event's id."""
    set: bool
    """It is recorded, and no wait has consumed it."""
    records: int
    """How many records have run."""
    waits: int
    """How many waits have completed."""
    lost: int
    """How many records came while it was already set."""
    waiting: list[int]
    """The streams that are blocked on it."""
    last_record: Occurrence | None
    """Its latest record."""
    record_tasks: list[int]
    """The indices of its `event_record` tasks."""
    wait_tasks: list[int]
    """The indices of its `event_wait` tasks."""


@dataclass(frozen=True, slots=True, kw_only=True)
class QueueState:
    name: str
    """The queue's name."""
    size: int
    """How many entries it can hold."""
    stored: int
    """How many it holds now."""
    front: int
    """The slot that the next get reads."""
    rear: int
    """The slot that the next put fills."""
    puts: int
    """How many entries have been put."""
    pops: int
    """How many entries have been popped."""
    fed: int
    """How many entries the host has fed."""
    unfed: int
    """How many entries the host has yet to feed."""
    drain: bool
    """The host takes its entries."""
    host_interval_us: float
    """The simulated microseconds that the host takes to feed or drain one entry."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PendingCall:
    """A call that some rank has posted, and not yet completed."""

    operation: str
    """That of its first task: a collective's `op`, or `send` or `recv`."""
    tasks: list[int]
    """The indices of the tasks that stand in it now."""
    posted: list[int]
    """The ranks that have posted it."""
    awaited: list[int]
    """The ranks that have not."""
    mismatched: bool
    """All have posted, but their calls disagree, so it never completes."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CommunicatorState:
    group: str
    """The group's name."""
    library: str
    """`hccl` or `nccl`."""
    members: list[int]
    """Its ranks, in the order in which `root` and `peer` count them."""
    completed: int
    """How many calls all their ranks have completed. A send with its receive is one call."""
    pending: list[PendingCall]
    """The calls in flight."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """What an execution has cost so far."""

    launches: int
    """Calls from the host to the device."""
    syncs: int
    """The times that the host had to wait for the device."""
    planned_bytes: int
    """The device memory that was planned at compile time."""
    pool_bytes: int
    """The pooled device memory in use now, with queues and jump tables."""
    pool_peak_bytes: int
    """The most pooled memory in use so far."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Failure:
    task: int
    """The index of the task that failed."""
    stream: int
    """The id of its stream."""
    op: str
    """Its op type."""
    message: str
    """What went wrong."""
    out_of_range: bool = False
    """It went past the end of a tensor."""
    may_be_spurious: bool = False
    """A default size or a generated input may be the cause, and the message names it."""


@dataclass(frozen=True, slots=True)
class Choice:
    """Overrides the seed: from position `step` on, `stream` takes the next `count` steps."""

    step: int
    """The position from which it applies."""
    stream: int
    """The id of the stream to step."""
    count: int = 1
    """How many steps that stream takes."""
    branch: int | None = None
    """With a `count` of 0: the branch that the stream's next switch on an unknown value takes."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PendingBranch:
    """The next task switches on an unknown value, so the run waits for a branch."""

    task: int
    """The index of the switch."""
    options: list[str]
    """Its branches, in words."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pick(PendingBranch):
    """A switch on an unknown value that has been given its branch."""

    step: int
    """The position at which it is next, and can be given another."""
    branch: int
    """The index of the option that it takes."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Breakpoint:
    """The first four kinds stop before a task. The others watch a tensor, and stop after one."""

    kind: BreakpointKind
    """What to stop at."""
    target: int | str | None = None
    """A task's index or name, an op type, an id, or a tensor's name. Null watches every tensor."""
    threshold: float | None = None
    """For `above` and `below`: the value that an element must pass."""
    on_pass: int | None = None
    """Stop only at this pass of a task, counted from 1."""
    enabled: bool = True
    """If false, it stays in the list and stops nothing."""


@dataclass(frozen=True, slots=True)
class Length:
    """The steps of a whole run. Unless it is `complete`, there are at least so many."""

    steps: int
    """How many steps were found."""
    complete: bool
    """The run ends there."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RunState:
    mode: Mode
    """Whether it runs the sink, or the graph op by op."""
    capabilities: tuple[Capability, ...]
    """What it can do beyond moving and reading tensors. A route that needs more answers 422."""
    status: Status
    """Whether it can go on, or how it ended."""
    step: int
    """Its position: the number of steps taken. A call takes two, and any other task one."""
    seed: int
    """The seed that picks its order. 0 follows the cost model."""
    time_us: float
    """The simulated time so far, in microseconds."""
    last_task: int | None
    """The index of the task that the last step completed."""
    next_task: int | None
    """The index of the task that the next step will complete."""
    streams: list[StreamState]
    """Its streams."""
    labels: list[LabelState]
    """Its labels."""
    events: list[EventState]
    """Its events."""
    queues: list[QueueState]
    """Its queues."""
    usage: Usage
    """Its launches, host waits and memory so far."""
    iteration: int
    """How many iterations of the sink loop are complete."""
    sink_size: int
    """How many iterations there are to be."""
    failure: Failure | None
    """Why it failed, if it has."""
    notices: list[str]
    """Things to know about this run."""
    pending_branch: PendingBranch | None = None
    """The switch that waits for a branch to be chosen, if any."""
    breakpoints: list[Breakpoint] = field(default_factory=list)
    """Its breakpoints and watchpoints."""
    hits: list[int] = field(default_factory=list)
    """The indices of the breakpoints that hold at this step."""
    forced_steps: int = 0
    """The steps whose stream was chosen by hand or by a witness, and not by the seed."""
    communicators: list[CommunicatorState] = field(default_factory=list)
    """Its communicators."""
    picks: list[Pick] = field(default_factory=list)
    """The latest three branches that were picked, up to and with the next task."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TensorState:
    """A tensor at one step. Values are given only where `content` is `valid`."""

    name: str
    """The tensor's name."""
    dtype: str
    """Its element type."""
    shape: list[int] | None
    """Its actual shape; null for a pooled tensor that is not held now."""
    address: int | None
    """Its device address, if it is held now."""
    size: int | None
    """Its size in bytes, if it is held now."""
    content: Content
    """What its bytes hold. `overwritten`: another tensor. `unknown`: an opaque kernel's output."""
    last_write: Occurrence | None
    """The last write to its bytes; null if they are as loaded."""
    head: list[bool | int | float | str]
    """The first elements. NaN and the infinities are strings, which JSON has no numbers for."""
    min: int | float | None
    """The least finite element. An integer from 2**53 up is exact, here and in `max`."""
    max: int | float | None
    """The greatest finite element."""
    mean: float | None
    """The mean of the finite elements."""
    nans: int
    """How many elements are NaN."""
    infinities: int
    """How many elements are infinite."""
    unwritten_bytes: int = 0
    """Of a valid tensor that is written in parts: the bytes that no task has written yet."""

    @property
    def summary(self) -> str:
        if self.content != "valid" or self.shape is None:
            return "a sequence" if self.content == "valid" else self.content
        values = [f"{value:.6g}" if isinstance(value, float) else str(value) for value in self.head]
        return f"{self.dtype}{self.shape} = [{', '.join(values[:6] + ['...'] * (len(values) > 6))}]"
