"""Plain descriptions of an eager run's launches, and of its cost beside a sink's."""

from dataclasses import dataclass
from typing import Literal

from runtime.run.capabilities import Mode
from runtime.run.state import Status, Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class AddressView:
    name: str
    """The tensor's name."""
    dtype: str
    """Its element type."""
    shape: list[int] | None
    """Its shape; null if that is not known before the kernel has run."""
    address: int | None
    """Its device address; null if it has none yet."""
    size: int | None
    """Its size in bytes; null if that is not known yet."""
    contiguous: bool
    """Its elements lie in row-major order, with no gaps."""


@dataclass(frozen=True, slots=True, kw_only=True)
class LaunchView:
    """One kernel task of an eager run. It is complete at step `index` + 1."""

    index: int
    """Its number among the run's launches, from 0."""
    kind: Literal["kernel", "view", "contiguous", "copy", "queue"]
    """The kind of kernel task."""
    op: str
    """The op type."""
    name: str
    """The node's name."""
    stream: int
    """The id of its stream."""
    status: Literal["next", "done", "failed", "dropped"]
    """How it went. `dropped`: it was queued behind the one that failed."""
    after_sync: bool
    """The host waited for the device before it launched this."""
    start_us: float
    """Its simulated start, in microseconds."""
    end_us: float
    """Its simulated end, in microseconds."""
    inputs: list[AddressView]
    """What it reads."""
    outputs: list[AddressView]
    """What it writes."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ModeCost:
    mode: Mode
    """The mode."""
    status: Status
    """How the run ended; `paused` if it reached the step limit."""
    time_us: float
    """The run's simulated time, in microseconds."""
    usage: Usage
    """Its launches, host waits and memory."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    sink: ModeCost
    """The cost as a sink."""
    eager: ModeCost
    """The cost op by op."""
    same_outputs: bool | None
    """The outputs agree, within a tolerance; null unless both finished."""
