"""Plain descriptions of a sink and its tasks, for pages, REST and the CLI. Costs are simulated."""

from dataclasses import dataclass
from typing import Any, Literal

from runtime.graph.types import Dim


@dataclass(frozen=True, slots=True, kw_only=True)
class TensorView:
    name: str
    dtype: str
    # The planned shape: a name or null is a dimension that is known only at run time.
    shape: list[Dim] | None
    sequence: bool
    region: Literal["dynamic", "static", "weights", "pool"]
    # Null for a pooled tensor, which has an address only while a run holds it.
    address: int | None
    size: int | None
    alias_of: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskView:
    index: int
    type: str
    op: str
    name: str
    stream: int
    # Its place among the tasks of its stream, from 0.
    position: int
    # What it does, in a few words: "Add(a, b) → y", "wait for event 1".
    summary: str
    source: str
    engine: Literal["aicore", "aicpu"] | None
    # The host drives it, since a shape is known only at run time.
    dynamic: bool
    atomic: bool
    opaque: bool
    dump: bool
    cost_us: float
    event: int | None
    # The label that it sets or goes to.
    label: int | None
    # The labels that it may jump to.
    labels: list[int]
    target: int | None
    # The streams that it may start.
    targets: list[int]
    queue: str | None
    attrs: dict[str, Any]
    inputs: list[TensorView]
    outputs: list[TensorView]
    workspaces: list[TensorView]


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskPage:
    total: int
    items: list[TaskView]


@dataclass(frozen=True, slots=True, kw_only=True)
class StreamSummary:
    id: int
    wait_active: bool
    tasks: int


@dataclass(frozen=True, slots=True, kw_only=True)
class SinkSummary:
    name: str
    graph_id: int
    tasks: int
    streams: int
    events: int
    labels: int
    dynamic_tasks: int
    stream_list: list[StreamSummary]
    inputs: list[TensorView]
    outputs: list[TensorView]
    # Planned bytes by region.
    memory: dict[str, int]
    # The number of tasks of each op type, most frequent first.
    ops: dict[str, int]
    notices: list[str]
    sink_size: int
    # What a real chip's file says of itself.
    facts: dict[str, str]
