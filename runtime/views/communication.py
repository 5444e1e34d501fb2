"""By rank, in simulated time: communication, the part hidden behind compute, and who waited."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from runtime.graph.types import Array
from runtime.run.execution import Progress
from runtime.run.look_ahead import Extent
from runtime.run.run import Run
from runtime.text import ranges
from runtime.views.describe import task_kind
from runtime.views.schedule import NO_STEP, Schedule

# Sums of the same times differ in their last bits.
_DIGITS = 6


@dataclass(frozen=True, slots=True, kw_only=True)
class RankTimes:
    """The figures of each of some ranks. Times are simulated microseconds."""

    ranks: list[int]
    """The ranks that have these figures."""
    label: str
    """The same in brief, such as `0-3, 8`."""
    communication_us: float
    """The time in which a call of the rank moved data."""
    hidden_us: float
    """The part of that time in which a kernel ran on the rank too."""
    waited_us: float
    """How long its calls waited for the last peer to post, summed over those that completed."""
    waited_for: int | None
    """The rank that it waited for longest."""
    delayed_us: float
    """How long others waited for it, summed over their calls."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Communication:
    extent: Extent
    """The part of the run that is covered."""
    communication_us: float
    """The sum over all ranks, in simulated microseconds."""
    hidden_us: float
    """The part of it that is hidden behind compute."""
    items: list[RankTimes]
    """The ranks, those that delayed others most first."""


def communication(
    run: Run, steps: int | None = None, progress: Progress | None = None
) -> Communication:
    prefix = run.look_ahead.prefix(steps, progress)
    sink, schedule = run.sink, prefix.index(Schedule)
    ranks = np.array([sink.rank_of(index) for index in range(len(sink.tasks))], int)[schedule.tasks]
    is_kernel = np.array([task_kind(task) == "kernel" for task in sink.tasks], bool)[schedule.tasks]
    is_call = schedule.posts != NO_STEP

    waits: defaultdict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    delays: defaultdict[int, float] = defaultdict(float)
    for entry in np.flatnonzero(is_call & (schedule.starts > schedule.reached)):
        rank, peer = int(ranks[entry]), int(ranks[schedule.causes[entry]])
        waited = float(schedule.starts[entry] - schedule.reached[entry])
        waits[rank][peer] += waited
        delays[peer] += waited

    by_rank = np.argsort(ranks, kind="stable")
    bounds = ranks[by_rank].searchsorted(np.add.outer([0, 1], sink.ranks))
    alike: dict[object, RankTimes] = {}
    for rank, first, last in zip(sink.ranks, *bounds, strict=True):
        own = by_rank[first:last]
        calls, kernels = own[is_call[own]], own[is_kernel[own]]
        moving, computing = _covered(schedule, calls), _covered(schedule, kernels)
        hidden = moving + computing - _covered(schedule, np.append(calls, kernels))
        times = RankTimes(
            ranks=[],
            label="",
            communication_us=round(moving, _DIGITS),
            hidden_us=abs(round(hidden, _DIGITS)),
            waited_us=round(sum(waits[rank].values(), 0.0), _DIGITS),
            waited_for=max(waits[rank], key=waits[rank].__getitem__, default=None),
            delayed_us=round(delays[rank], _DIGITS),
        )
        alike.setdefault(repr(times), times).ranks.append(rank)
    items = [replace(times, label=ranges(times.ranks)) for times in alike.values()]
    return Communication(
        extent=prefix.extent,
        communication_us=sum(item.communication_us * len(item.ranks) for item in items),
        hidden_us=sum(item.hidden_us * len(item.ranks) for item in items),
        items=sorted(items, key=lambda item: -item.delayed_us),
    )


def _covered(schedule: Schedule, entries: Array) -> float:
    """The time in which at least one of these steps runs."""
    entries = entries[np.argsort(schedule.starts[entries])]
    reach = np.maximum.accumulate(schedule.ends[entries])
    begins = np.maximum(schedule.starts[entries], np.append(0, reach)[:-1])
    return float((reach - begins).sum())
