"""What a sink's plan achieves, beside what no plan could beat. Times are simulated."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from numpy.typing import ArrayLike

from runtime.run.execution import MOST_STUDIED_STEPS, Progress
from runtime.run.run import Run
from runtime.run.state import Status
from runtime.sink import info
from runtime.sink.layout import Region
from runtime.sink.sink import Sink
from runtime.views.lifetimes import Lifetimes

_STREAM_COUNTS = (1, 2, 4, 8, 16)


@dataclass(frozen=True, slots=True, kw_only=True)
class BestTime:
    streams: int
    """A number of streams, for each rank."""
    time_us: float
    """The simulated time that no plan with so many can beat, in microseconds."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PlanFigures:
    """Of the first `steps` steps of a run, which are all of it if `status` is `finished`."""

    steps: int
    """How many steps were run."""
    status: Status
    """How the run ended; `paused` if it reached the step limit."""
    planned_bytes: int
    """The size of the dynamic region."""
    live_bytes: int
    """The most bytes of that region that are live at once."""
    time_us: float
    """The run's simulated time, in microseconds."""
    work_us: float
    """The simulated microseconds of all tasks together, without events and activations."""
    critical_path_us: float
    """The simulated microseconds of the longest chain of dependent tasks."""
    best_times: list[BestTime]
    """The larger of the critical path and the work divided among the streams."""


def plan_figures(
    sink: Sink, inputs: Mapping[str, ArrayLike] | None = None, progress: Progress | None = None
) -> PlanFigures:
    with Run(sink, inputs) as run:
        run.resume(max_steps=MOST_STUDIED_STEPS, progress=progress)
        return _figures_of(run)


def _figures_of(run: Run) -> PlanFigures:
    steps = run.position
    work = sum(cost for _, cost in _work(run))
    path, ranks = _critical_path(run), max(1, len(run.sink.ranks))
    return PlanFigures(
        steps=steps,
        status=run.status,
        planned_bytes=run.sink.layout.sizes[Region.DYNAMIC],
        live_bytes=int(Lifetimes(run, steps, Region.DYNAMIC).live_bytes.max(initial=0)),
        time_us=max(run.history.ends[:steps], default=0.0),
        work_us=work,
        critical_path_us=path,
        best_times=[
            BestTime(streams=n, time_us=max(path, work / n / ranks)) for n in _STREAM_COUNTS
        ],
    )


def _only_orders(task: info.TaskInfo) -> bool:
    """Another plan might do without such a task."""
    return bool(task.channels or task.targets) and not task.reads + task.writes


def _work(run: Run) -> Iterator[tuple[info.TaskInfo, float]]:
    history = run.history
    for entry in range(run.position):
        task = run.sink.tasks[history.tasks[entry]]
        if not _only_orders(task):
            yield task, history.ends[entry] - history.starts[entry]


def _critical_path(run: Run) -> float:
    """The longest chain of tasks in which each reads what the last wrote, or follows its jump."""
    layout = run.sink.layout
    written_at: defaultdict[str, float] = defaultdict(float)
    jumped_at: defaultdict[int, float] = defaultdict(float)
    longest = 0.0
    for task, cost in _work(run):
        reads = (part for name in task.reads + task.accumulates for part in layout.backing(name))
        ready = max((written_at[layout.root[name]] for name in reads), default=0.0)
        end = max(ready, jumped_at[task.stream]) + cost
        for root in map(layout.root.__getitem__, task.writes):
            written_at[root] = max(written_at[root], end)
        if task.labels:
            jumped_at[task.stream] = end
        longest = max(longest, end)
    return longest
