"""Finds how far a run goes and how it ends, and leaves the run's position as it was."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, TypeVar

from runtime.limits import max_steps
from runtime.run.execution import Progress
from runtime.run.inspection import stream_states
from runtime.run.replay import Replay
from runtime.run.state import Length, Status, StreamState

T = TypeVar("T")

# The indexes over this many steps take a few hundred megabytes.
MOST_STEPS = 2_000_000
# Unless told how far to go, a look ahead ends at whichever of these comes first.
_DEFAULT_STEPS = 1_000_000
_DEFAULT_SECONDS = 1.5


@dataclass(frozen=True, slots=True, kw_only=True)
class Extent:
    """The first `steps` steps of a run. It goes on beyond them if `status` is `paused`."""

    steps: int
    """How many steps are covered."""
    status: Status
    """The run's status after them."""
    time_us: float
    """The simulated time after them, in microseconds."""


@dataclass(frozen=True, slots=True)
class Prefix:
    """The first steps of a run, with a cache for the indexes that views build over them."""

    run: Replay
    extent: Extent
    # The streams after the last of those steps.
    streams: list[StreamState]
    _indexes: dict[object, Any] = field(default_factory=dict)

    def index(self, build: Callable[..., T], *details: object) -> T:
        """`build(run, steps, *details)`, made once."""
        if (key := (build, details)) not in self._indexes:
            self._indexes[key] = build(self.run, self.extent.steps, *details)
        built: T = self._indexes[key]
        return built


class LookAhead:
    """Runs ahead and comes back. What it has found holds until the run's choices change."""

    def __init__(self, run: Replay) -> None:
        self._run = run
        self._latest: Prefix | None = None
        # The whole run, once its end or a switch that waits for a choice has been reached.
        self._whole: Prefix | None = None

    def length(self, seconds: float | None, progress: Progress | None) -> Length:
        """Look for the end, for about `seconds` or up to the step limit."""
        if self._whole is None:
            self._visit(self._run.furthest + max_steps(), seconds, progress)
        return Length(self._run.furthest, complete=self._whole is not None)

    def prefix(self, steps: int | None = None, progress: Progress | None = None) -> Prefix:
        """The first `steps` steps, or else as many as a short look ahead reaches."""
        run = self._run
        if steps is None:
            enough, limit = max(run.position, _DEFAULT_STEPS), max(run.furthest, _DEFAULT_STEPS)
        else:
            enough = limit = min(steps, run.furthest + max_steps())
        enough, limit = min(enough, MOST_STEPS), min(limit, MOST_STEPS)
        if self._latest and enough <= self._latest.extent.steps <= limit:
            return self._latest
        if self._whole and self._whole.extent.steps <= limit:
            return self._whole
        self._latest = self._visit(limit, _DEFAULT_SECONDS if steps is None else None, progress)
        return self._latest

    def _visit(self, limit: int, seconds: float | None, progress: Progress | None) -> Prefix:
        """Go to step `limit` and back. Only the time spent on new steps counts as `seconds`."""
        run = self._run
        here, known, began = run.position, min(run.furthest, limit), monotonic()
        try:
            for _ in run.slices(limit, skip_to=known):
                if run.position <= known:
                    began = monotonic()
                elif seconds is not None and monotonic() - began > seconds:
                    break
                if progress:
                    progress(run.position)
            streams = stream_states(run.device)
            time_us = max((stream.time_us for stream in streams), default=0.0)
            extent = Extent(steps=run.position, status=run.status, time_us=time_us)
            prefix = Prefix(run, extent, streams)
            if run.status != "paused" or run.pending_branch:
                self._whole = prefix
        finally:
            run.seek(here)
        return prefix
