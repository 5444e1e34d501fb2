"""Data races: conflicting accesses to the same bytes with no happens-before edge."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import TypeAlias

import numpy as np

from runtime.checker.engine.accesses import AccessTable
from runtime.checker.engine.happens_before import HappensBefore
from runtime.checker.engine.trace import Trace
from runtime.checker.findings import Conflict, Finding, Witness, bytes_text, shared_bytes
from runtime.graph.types import Array
from runtime.sink.wording import Note, sentence, task_at

MOST_RACES = 1000
Pair: TypeAlias = tuple[int, int]


class _Recent:
    """One stream's reads, or its writes, of one segment."""

    __slots__ = ("_steps", "latest")

    def __init__(self) -> None:
        self.latest = 0
        # Each task's latest step, the most recent last.
        self._steps: dict[int, int] = {}

    def add(self, task: int, step: int) -> None:
        self._steps.pop(task, None)
        self._steps[task] = self.latest = step

    def after(self, known: int) -> Iterator[Pair]:
        """Tasks and steps, newest first, so the cost follows the races rather than the history."""
        return takewhile(lambda entry: entry[1] > known, reversed(self._steps.items()))


_ByLane: TypeAlias = dict[int, _Recent]


def racing_pairs(trace: Trace, order: HappensBefore) -> dict[Pair, Pair]:
    """For each racing pair of tasks, the first two of their steps that race."""
    contested = trace.context.table.contested
    found: dict[Pair, Pair] = {}
    reads, writes = defaultdict[int, _ByLane](dict), defaultdict[int, _ByLane](dict)
    for step, task in enumerate(trace.tasks, 1):
        lane, clock = order.lanes[step], order.clocks[step]
        for segment, is_write in contested[task]:
            for by_lane in (writes[segment], reads[segment]) if is_write else (writes[segment],):
                for other_lane, recent in by_lane.items():
                    if other_lane != lane and recent.latest > clock[other_lane]:
                        _add_races(found, recent.after(clock[other_lane]), task, step)
            by_lane = (writes if is_write else reads)[segment]
            if lane not in by_lane:
                by_lane[lane] = _Recent()
            by_lane[lane].add(task, step)
    return found


def _add_races(found: dict[Pair, Pair], others: Iterable[Pair], task: int, step: int) -> None:
    for other, earlier in others:
        if len(found) >= MOST_RACES:
            return
        found.setdefault((min(other, task), max(other, task)), (earlier, step))


def raced_tensors(table: AccessTable, races: Iterable[Pair]) -> set[tuple[int, str]]:
    """Each racing task, with the tensor that the other touches. That explains a bad read of it."""
    found = set()
    for first, second in races:
        for one, _, other, _ in table.conflicts(first, second):
            # Two tasks that add to the same bytes need a clean in either order.
            if one not in table.of[first].accumulates or other not in table.of[second].accumulates:
                found |= {(first, other.root), (second, one.root)}
    return found


def race_finding(trace: Trace, pair: Pair, steps: Pair) -> Finding:
    sink = trace.sink
    one, writes_one, other, writes_other = trace.context.table.conflicts(*pair)[0]
    conflict: Conflict = "reuse"
    if one.root == other.root:
        conflict = "write/write" if writes_one and writes_other else "write/read"
    span = shared_bytes(one.placement, other.placement)
    acts = [
        f"{'frees' if name in sink.tasks[task].frees else 'writes' if writes else 'reads'} {name!r}"
        for task, name, writes in (
            (pair[0], one.name, writes_one),
            (pair[1], other.name, writes_other),
        )
    ]
    message = f"{sentence(task_at(sink, pair[0]))} {acts[0]} and {task_at(sink, pair[1])} {acts[1]}"
    message += (
        f", which share {bytes_text(span)}," if conflict == "reuse" else f" ({bytes_text(span)}),"
    )
    by_task = {trace.tasks[step - 1]: step for step in steps}
    passes = [trace.pass_of(by_task[task]) for task in pair]
    streams = " and stream ".join(str(sink.tasks[task].stream) for task in pair)
    notes = [
        Note(task, f"{act}, in its pass {number}" if max(passes) > 1 else act)
        for task, act, number in zip(pair, acts, passes, strict=True)
    ]
    calls = [task for task in pair if sink.tasks[task].is_call]
    notes += [Note(call, "uses its buffers from its post until it completes") for call in calls]
    return Finding(
        kind="race",
        tasks=list(pair),
        message=f"{message} and nothing orders them.",
        notes=[
            *notes,
            Note(
                None,
                f"No event, start or queue leads from one to the other, between stream {streams}.",
            ),
        ],
        tensors=list(dict.fromkeys((one.name, other.name))),
        bytes=span,
        conflict=conflict,
    )


def race_witnesses(trace: Trace, order: HappensBefore, pair: Pair, steps: Pair) -> list[Witness]:
    """Both tasks are next on their streams; then each goes first in turn.

    Leaving steps out can change how other races go, and so what runs. None may be found.
    """
    lanes = [trace.context.table.lanes[task] for task in pair]
    for lead in _leads(trace, order, steps):
        if trace.brings_up(lead, pair):
            orders = (np.concatenate([lead, sequence]) for sequence in (lanes, lanes[::-1]))
            return [
                Witness(step=len(lead), choices=trace.reordered(sequence)) for sequence in orders
            ]
    return []


def _leads(trace: Trace, order: HappensBefore, steps: Pair) -> Iterator[Array]:
    """The fewest steps that bring both to the front, and then the most that the trace has."""
    order = order.schedulable
    if order.precedes(*steps):
        return
    yield order.lanes_up_to(steps, map(order.clocks.__getitem__, steps))
    earlier, later = steps
    yield trace.lanes[[s - 1 for s in range(1, later) if not order.precedes(earlier, s)]]
