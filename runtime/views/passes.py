"""The history of a task, label, event or queue: each pass so far, and what led to it."""

from dataclasses import dataclass

import numpy as np

from runtime.device.past import Occurrence, Past, pass_numbers
from runtime.device.stream import LOST, POSTED
from runtime.graph.types import Array
from runtime.run.run import Run


@dataclass(frozen=True, slots=True, kw_only=True)
class Pass:
    """One execution of a task."""

    step: int
    """The position just after it."""
    task: int
    """The task's index."""
    type: str
    """Its task type."""
    stream: int
    """The id of its stream."""
    number: int
    """Which execution of this task it is, from 1."""
    end_us: float
    """Its simulated end, in microseconds."""
    lost: bool
    """It had no effect: a record on a set event, or a start of a running stream."""
    cause: Occurrence | None
    """The signal that released it, or else the jump or activation that led here."""
    released: bool
    """`cause` released its wait."""


@dataclass(frozen=True, slots=True, kw_only=True)
class PassPage:
    total: int
    """How many passes there are, on all pages."""
    items: list[Pass]
    """The passes on this page, newest first."""


def pass_page(run: Run, tasks: list[int], offset: int, limit: int) -> PassPage:
    """The passes of `tasks` up to the run's position, newest first. A call's is its completion."""
    sink = run.sink
    past = run.past(with_failure=False)
    entries = np.flatnonzero(np.isin(past.tasks, tasks) & (past.outcomes != POSTED))
    numbers = pass_numbers(past.tasks[entries])
    shown = np.arange(len(entries))[::-1][offset : offset + limit]
    # What released a wait comes before what led its stream there.
    landings = {task: _landings(past, task) for task in set(past.tasks[entries[shown]].tolist())}
    released: dict[int, int] = {}
    for kind in {channel.kind for task in landings for channel in sink.tasks[task].waits_on}:
        found = run.device.channels[kind].releasers_of(past, set(entries[shown].tolist()))
        released |= {entry: signal + 1 for entry, signal in found.items()}
    items = []
    for entry, number in zip(entries[shown].tolist(), numbers[shown].tolist(), strict=True):
        task = run.history.tasks[entry]
        items.append(
            Pass(
                step=entry + 1,
                task=task,
                type=sink.tasks[task].type,
                stream=sink.tasks[task].stream,
                number=number,
                end_us=run.history.ends[entry],
                lost=run.history.outcomes[entry] == LOST,
                cause=past.at(released.get(entry) or landings[task][number - 1]),
                released=entry in released,
            )
        )
    return PassPage(total=len(entries), items=items)


def _landings(past: Past, index: int) -> Array:
    """For each pass of a task, the position after the jump or start that led to it, or 0."""
    entries = np.flatnonzero((past.tasks == index) & (past.outcomes != POSTED))
    steps = np.concatenate(([0], np.flatnonzero(past.outcomes == index) + 1))
    latest = steps[np.searchsorted(steps, entries, side="right") - 1]
    # A cause from before the task's previous pass belongs to that one.
    return np.where(latest > np.concatenate(([0], entries[:-1])), latest, 0)
