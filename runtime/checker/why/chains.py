"""Paths in the happens-before order of one schedule."""

from typing import NamedTuple

import numpy as np

from runtime.checker.engine.happens_before import HappensBefore
from runtime.checker.engine.trace import Trace
from runtime.checker.rules.races import Pair
from runtime.checker.why.answers import Link
from runtime.device.stream import POSTED
from runtime.sink.call_wording import call_words


class Pass(NamedTuple):
    """The steps at which a task begins and ends. Only a call has two."""

    begin: int
    end: int


def passes_of(trace: Trace, task: int) -> list[Pass]:
    """Those that have ended."""
    steps = np.flatnonzero(trace.task_array == task) + 1
    is_post = trace.outcome_array[steps - 1] == POSTED
    begins = steps[is_post] if trace.sink.tasks[task].is_call else steps
    return list(map(Pass, begins.tolist(), steps[~is_post].tolist()))


def unordered_passes(order: HappensBefore, ones: list[Pass], others: list[Pass]) -> Pair | None:
    """The positions of the first two that have no order."""
    one = other = 0
    while one < len(ones) and other < len(others):
        if order.precedes(ones[one].end, others[other].begin):
            one += 1
        elif order.precedes(others[other].end, ones[one].begin):
            other += 1
        else:
            return one, other
    return None


def common_ancestor(order: HappensBefore, steps: Pair) -> int | None:
    """The task of the latest step that happens before both."""
    clocks = [order.clocks[step].dense() for step in steps]
    for clock, step in zip(clocks, steps, strict=True):
        clock[order.lanes[step]] = _previous(order, step)
    latest = int(np.minimum(*clocks).max())
    return order.tasks[latest] if latest else None


def _previous(order: HappensBefore, step: int) -> int:
    return next((s for s in range(step - 1, 0, -1) if order.lanes[s] == order.lanes[step]), 0)


def shortest_chain(trace: Trace, order: HappensBefore, start: int, goal: int) -> list[Link]:
    """Empty if `start` does not happen before `goal`."""
    # By step that `start` leads to: the edges between streams so far, and the step before it.
    best, latest = {start: (0, 0)}, {order.lanes[start]: start}
    # The posts of a call serve all its completions.
    nearest: dict[tuple[int, ...], int | None] = {}
    for step in range(start + 1, goal + 1):
        entries = order.releasers.get(step, ())
        if entries[:2] not in nearest:
            signals = (entry + 1 for entry in entries if entry + 1 in best)
            nearest[entries[:2]] = min(signals, key=best.__getitem__, default=None)
        sources = nearest[entries[:2]], order.starters.get(step)
        options = [(best[source][0] + 1, source) for source in sources if source and source in best]
        if own := latest.get(order.lanes[step]):
            options.append((best[own][0], own))
        if options:
            best[step], latest[order.lanes[step]] = min(options), step
    links: list[Link] = []
    step = end = goal
    while goal in best and step != start:
        source = best[step][1]
        if order.lanes[source] != order.lanes[step]:
            links += [*_along_stream(trace, step, end), _across(trace, order, source, step)]
            end = source
        step = source
    return [*links, *_along_stream(trace, step, end)][::-1]


def _along_stream(trace: Trace, first: int, last: int) -> list[Link]:
    source, target = trace.tasks[first - 1], trace.tasks[last - 1]
    place = trace.sink.stream_place(trace.sink.tasks[source].stream)
    text = f"comes earlier on {place}"
    return [Link(kind="stream", source=source, target=target, text=text)] * (source != target)


def _across(trace: Trace, order: HappensBefore, first: int, second: int) -> Link:
    sink, source, target = trace.sink, order.tasks[first], order.tasks[second]
    task = sink.tasks[target]
    if order.starters.get(second) == first:
        kind, text = "start", f"starts {sink.stream_place(task.stream)}"
    elif task.is_call:
        kind, text = "collective", f"is awaited by {call_words(sink, target)}"
    else:
        kind, text = task.channels[0].kind, f"releases the wait on {task.channels[0].whole}"
    return Link(kind=kind, source=source, target=target, text=text)
