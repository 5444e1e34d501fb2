"""Plain descriptions of an eager run's launches, and of its cost beside a sink's."""

from dataclasses import dataclass
from typing import Literal

from runtime.debug.views import Mode, Status, Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class AddressView:
    name: str
    dtype: str
    # Null where it is not known before the kernel has run.
    shape: list[int] | None
    address: int | None
    size: int | None
    contiguous: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class LaunchView:
    """One kernel task of an eager run. It is complete at step `index` + 1."""

    index: int
    kind: Literal["kernel", "view", "contiguous", "copy", "queue"]
    op: str
    name: str
    stream: int
    # `dropped`: it was queued behind the one that failed.
    status: Literal["next", "done", "failed", "dropped"]
    # The host waited for the device before it launched this.
    after_sync: bool
    start_us: float
    end_us: float
    inputs: list[AddressView]
    outputs: list[AddressView]


@dataclass(frozen=True, slots=True, kw_only=True)
class ModeCost:
    mode: Mode
    status: Status
    time_us: float
    usage: Usage


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    sink: ModeCost
    eager: ModeCost
    # Null unless both finished.
    same_outputs: bool | None
