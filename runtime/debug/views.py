"""Plain descriptions of a run, for pages, REST and the CLI. All times are simulated."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Mode: TypeAlias = Literal["sink", "eager"]
Status: TypeAlias = Literal["paused", "running", "finished", "deadlocked", "failed"]
StreamStatus: TypeAlias = Literal["dormant", "ready", "blocked", "stopped", "finished"]
BreakpointKind: TypeAlias = Literal[
    "task", "op", "label", "event", "write", "non_finite", "above", "below"
]
# `overwritten`: another tensor has taken its bytes. `unknown`: an opaque kernel made it.
Content: TypeAlias = Literal["valid", "unwritten", "overwritten", "freed", "unknown"]


@dataclass(frozen=True, slots=True, kw_only=True)
class StreamState:
    id: int
    status: StreamStatus
    # The index of its next task and that task's place in the stream; null unless it is running.
    task: int | None
    position: int | None
    tasks: int
    # What a blocked stream waits for, in words.
    waits_for: str | None
    time_us: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Occurrence:
    """One execution of a task. It is complete at `step`, and about to happen at `step` - 1."""

    step: int
    task: int


@dataclass(frozen=True, slots=True, kw_only=True)
class LabelState:
    id: int
    stream: int
    # The index of its `label_set`.
    task: int
    hits: int
    last_jump: Occurrence | None


@dataclass(frozen=True, slots=True, kw_only=True)
class EventState:
    id: int
    set: bool
    records: int
    waits: int
    # Records that came while it was already set.
    lost: int
    # The streams that are blocked on it.
    waiting: list[int]
    last_record: Occurrence | None
    # The indices of its `event_record` and `event_wait` tasks.
    record_tasks: list[int]
    wait_tasks: list[int]


@dataclass(frozen=True, slots=True, kw_only=True)
class QueueState:
    name: str
    size: int
    stored: int
    # The slots that the next get reads and the next put fills.
    front: int
    rear: int
    puts: int
    pops: int
    # Entries that the host has fed, and has yet to feed.
    fed: int
    unfed: int
    drain: bool
    host_interval_us: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Usage:
    """What an execution has cost so far."""

    # Calls from the host to the device, and the times that the host had to wait for it.
    launches: int
    syncs: int
    # Device memory: planned and pooled. The pool also holds queues and jump tables.
    planned_bytes: int
    pool_bytes: int
    pool_peak_bytes: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Failure:
    task: int
    stream: int
    op: str
    message: str
    # It went past the end of a tensor.
    out_of_range: bool = False


@dataclass(frozen=True, slots=True)
class Choice:
    """Overrides the seed: from position `step` on, `stream` takes the next `count` steps."""

    step: int
    stream: int
    count: int = 1
    # With a `count` of 0: the way that the stream's next switch on an unknown value goes.
    branch: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class PendingBranch:
    """The next task switches on an unknown value, so the run waits to be told which way."""

    task: int
    options: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Breakpoint:
    """The first four kinds stop before a task. The others watch a tensor, and stop after one."""

    kind: BreakpointKind
    # A task's index or name, an op type, an id, or a tensor's name. Null watches every tensor.
    target: int | str | None = None
    threshold: float | None = None
    # Stop only at this pass of a task, counted from 1.
    on_pass: int | None = None
    enabled: bool = True


@dataclass(frozen=True, slots=True)
class Length:
    """The steps of a whole run. Unless it is `complete`, there are at least so many."""

    steps: int
    complete: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class RunState:
    mode: Mode
    status: Status
    step: int
    seed: int
    time_us: float
    # The task that the last step completed, and the one that the next step will.
    last_task: int | None
    next_task: int | None
    streams: list[StreamState]
    labels: list[LabelState]
    events: list[EventState]
    queues: list[QueueState]
    usage: Usage
    # The iterations of the sink loop that are complete, and how many there are to be.
    iteration: int
    sink_size: int
    failure: Failure | None
    notices: list[str]
    pending_branch: PendingBranch | None = None
    breakpoints: list[Breakpoint] = field(default_factory=list)
    # The indices of the breakpoints that hold at this step.
    hits: list[int] = field(default_factory=list)
    # The steps whose stream was chosen by hand or by a witness, and not by the seed.
    forced_steps: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class TensorState:
    """A tensor at one step. Values are given only where `content` is `valid`."""

    name: str
    dtype: str
    # The actual shape, address and size; null for a pooled tensor that is not held now.
    shape: list[int] | None
    address: int | None
    size: int | None
    content: Content
    # The last write to its bytes; null if they are as loaded.
    last_write: Occurrence | None
    # The first elements. NaN and the infinities are strings, which JSON has no numbers for.
    head: list[bool | int | float | str]
    min: int | float | None
    """Over the finite elements, like `max` and `mean`. An integer from 2**53 up is exact."""
    max: int | float | None
    mean: float | None
    nans: int
    infinities: int
    unwritten_bytes: int = 0
    """Of a valid tensor that is written in parts: the bytes that no task has written yet."""

    @property
    def summary(self) -> str:
        if self.content != "valid" or self.shape is None:
            return "a sequence" if self.content == "valid" else self.content
        values = [f"{value:.6g}" if isinstance(value, float) else str(value) for value in self.head]
        return f"{self.dtype}{self.shape} = [{', '.join(values[:6] + ['...'] * (len(values) > 6))}]"
