"""Plain descriptions of a sink and its tasks, for pages, REST and the CLI. Costs are simulated."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from runtime.graph.types import Dim

TaskKind: TypeAlias = Literal[
    "kernel",
    "copy",
    "clean",
    "record",
    "wait",
    "clear",
    "queue",
    "call",
    "label",
    "jump",
    "activate",
    "end",
]


@dataclass(frozen=True, slots=True, kw_only=True)
class TensorView:
    name: str
    """The tensor's name."""
    dtype: str
    """Its element type."""
    shape: list[Dim] | None
    """The planned shape: a name or null is a dimension that is known only at run time."""
    sequence: bool
    """It is a sequence of tensors."""
    region: Literal["dynamic", "static", "weights", "pool"]
    """The memory region that holds it."""
    address: int | None
    """Its device address; null for a pooled tensor, which has one only while a run holds it."""
    size: int | None
    """Its size in bytes; null for a pooled tensor."""
    alias_of: str | None
    """The tensor whose bytes it is a view of."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskView:
    index: int
    """Its place in the task list, from 0."""
    type: str
    """Its task type, as in sink JSON."""
    kind: TaskKind
    """The group of task types that it is drawn with."""
    op: str
    """Its op type."""
    name: str
    """Its name."""
    stream: int
    """The id of its stream."""
    device: int
    """The rank that it belongs to."""
    position: int
    """Its place among the tasks of its stream, from 0."""
    summary: str
    """What it does, in a few words, such as `wait for event 1`."""
    source: str
    """The graph node that it was made for, where its name does not say; or its `file:line`."""
    source_text: str
    """In a capture: the text of that line."""
    callers: list[str]
    """In a capture: the `file:line`s that led to `source`, the outermost first."""
    replay: int
    """In a capture: which graph replay it is part of, from 1; or else 0."""
    engine: Literal["aicore", "aicpu"] | None
    """The engine that runs a kernel."""
    dynamic: bool
    """The host drives it, since a shape is known only at run time."""
    atomic: bool
    """It adds to bytes that must be cleaned first."""
    opaque: bool
    """Its kernel does not run here, so its outputs have no values."""
    dump: bool
    """It has the dump flag."""
    cost_us: float
    """Its simulated duration, in microseconds."""
    event: int | None
    """The event that it records or waits for."""
    label: int | None
    """The label that it sets or goes to."""
    labels: list[int]
    """The labels that it may jump to."""
    target: int | None
    """The stream that it starts or switches to."""
    targets: list[int]
    """The streams that it may start."""
    queue: str | None
    """The name of the queue that it uses."""
    group: str | None
    """The group of a call."""
    waits_on: list[str]
    """The channels that can block it, such as `event 1`."""
    signals: list[str]
    """The channels on which it can release a wait."""
    released_by: list[int]
    """The first four tasks that can release its wait."""
    attrs: dict[str, Any]
    """A kernel's attributes, with arrays shortened."""
    inputs: list[TensorView]
    """The tensors that it reads."""
    outputs: list[TensorView]
    """The tensors that it writes."""
    workspaces: list[TensorView]
    """Its scratch tensors."""


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskPage:
    total: int
    """How many tasks match, on all pages."""
    items: list[TaskView]
    """The tasks on this page, in list order."""


@dataclass(frozen=True, slots=True, kw_only=True)
class StreamSummary:
    id: int
    """The stream's id."""
    wait_active: bool
    """It is dormant until a task starts it."""
    tasks: int
    """How many tasks it has."""
    device: int = 0
    """The rank that it belongs to."""
    name: str = ""
    """In a capture: what it is to the program, such as `the host` or `stream 'side'`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class SinkSummary:
    name: str
    """The model's name."""
    graph_id: int
    """The number in the names of its dumps."""
    tasks: int
    """How many tasks it has."""
    streams: int
    """How many streams it has."""
    events: int
    """How many events it has."""
    labels: int
    """How many labels it has."""
    dynamic_tasks: int
    """How many of its tasks are dynamic kernels."""
    stream_list: list[StreamSummary]
    """Its streams."""
    inputs: list[TensorView]
    """The tensors that a run is given."""
    outputs: list[TensorView]
    """The tensors that a run gives."""
    memory: dict[str, int]
    """Planned bytes by region."""
    ops: dict[str, int]
    """The number of tasks of each op type, most frequent first."""
    notices: list[str]
    """Things to know about how it was read and compiled."""
    sink_size: int
    """The iterations that one launch runs."""
    facts: dict[str, str]
    """What a real chip's file says of itself."""
    ranks: int = 1
    """How many ranks it has."""
    groups: dict[str, list[int]] = field(default_factory=dict)
    """The ranks of each group that a call uses."""
    is_runnable: bool = True
    """False for the flight-recorder dumps of a real job, which are only checked."""
    is_capture: bool = False
    """It was recorded from a PyTorch program."""
    gaps: list[str] = field(default_factory=list)
    """The notices that say why a capture is not the whole program, such as being cut short."""
    has_log: bool = False
    """An error log was uploaded with it."""
