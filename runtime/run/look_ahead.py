"""A look ahead over a whole run, which leaves the run where it stands."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from runtime.device.history import History
from runtime.run.execution import Execution, Progress
from runtime.run.run import Run, require_sink_run
from runtime.run.state import Choice, Status, StreamState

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


@dataclass(frozen=True, slots=True, kw_only=True)
class Survey:
    extent: Extent
    # The streams after the last of those steps.
    streams: list[StreamState]
    history: History
    choices: list[Choice]
    _indexes: dict[object, Any] = field(default_factory=dict)

    def index(self, run: Run, build: Callable[..., T], *details: object) -> T:
        """`build(run, steps, *details)`, made once. It must not keep `run`, which is a weak key."""
        if (key := (build, details)) not in self._indexes:
            self._indexes[key] = build(run, self.extent.steps, *details)
        built: T = self._indexes[key]
        return built

    def answers(self, run: Run, steps: int | None) -> bool:
        if self.history is not run.history or self.choices != run.choices:
            return False
        covered, has_ended = self.extent.steps, self.extent.status != "paused"
        # Making the same choice again cuts the history too.
        if run.furthest < covered:
            return False
        if steps is None:
            return has_ended or covered >= min(max(run.position, _DEFAULT_STEPS), MOST_STEPS)
        return steps == covered or (has_ended and steps > covered)


_LATEST: WeakKeyDictionary[Run, Survey] = WeakKeyDictionary()


def survey(run: Run, steps: int | None = None, progress: Progress | None = None) -> Survey:
    """The first `steps` steps, or else as many as a short look ahead reaches."""
    steps = None if steps is None else min(steps, MOST_STEPS)
    if run not in _LATEST or not _LATEST[run].answers(run, steps):
        position = run.position
        try:
            _go_ahead(run, steps, progress)
            state = run.state(most=0)
        finally:
            run.seek(position)
        _LATEST[run] = Survey(
            extent=Extent(steps=state.step, status=state.status, time_us=state.time_us),
            streams=state.streams,
            history=run.history,
            choices=list(run.choices),
        )
    return _LATEST[run]


def extent_of(run: Execution, steps: int | None = None, progress: Progress | None = None) -> Extent:
    return survey(require_sink_run(run, "The look ahead"), steps, progress).extent


def _go_ahead(run: Run, steps: int | None, progress: Progress | None) -> None:
    if steps is not None:
        run.seek(steps, progress=progress)
        return
    run.seek(min(run.furthest, MOST_STEPS), progress=progress)
    deadline = monotonic() + _DEFAULT_SECONDS
    for _ in run.slices(_DEFAULT_STEPS):
        if monotonic() > deadline:
            return
        if progress:
            progress(run.position)
