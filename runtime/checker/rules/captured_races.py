"""Races in a recorded program: one for each two of its lines, exact for strided views."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from runtime.checker.engine.accesses import Operand
from runtime.checker.engine.happens_before import HappensBefore
from runtime.checker.engine.trace import Trace
from runtime.checker.findings import Conflict, Finding, shared_bytes
from runtime.checker.rules.races import MOST_RACES, Pair
from runtime.sink.capture import FreeTaskInfo
from runtime.sink.capture_wording import line_of, tensor_words
from runtime.sink.wording import Note, times


class _OutOfOrderError(Exception):
    """By way of another rank, a task comes before one that the host issued earlier."""


@dataclass(slots=True)
class CapturedRace:
    """The first two tasks of two lines that race, in the host's order."""

    steps: Pair
    # The first task's operand and the second's, each with whether it is written.
    conflict: tuple[Operand, bool, Operand, bool]
    # The tasks of the second line that race with the first line.
    repeats: set[int] = field(default_factory=set)


def captured_races(trace: Trace, order: HappensBefore) -> dict[Pair, CapturedRace]:
    table, tasks = trace.context.table, trace.sink.tasks
    try:
        unordered = list(_unordered(trace, order, _sites(trace)))
    except _OutOfOrderError:
        unordered = list(_unordered(trace, order, None))
    held, found = held_frees(trace) if unordered else {}, dict[Pair, CapturedRace]()
    firsts: dict[frozenset[object], Pair] = {}
    for earlier, later in unordered:
        one, other = pair = order.tasks[earlier], order.tasks[later]
        lines = frozenset(tasks[task].source or task for task in pair)
        first = firsts.get(lines)
        if first and (
            other in found[first].repeats or tasks[first[1]].source != tasks[other].source
        ):
            continue
        for conflict in table.conflicts(one, other):
            old, new = conflict[0].root, conflict[2].root
            if old != new and any(order.precedes(earlier, free) for free in held.get(old, ())):
                continue
            if not first and len(found) >= MOST_RACES:
                return found
            steps = min(earlier, later), max(earlier, later)
            race = found.setdefault(firsts.setdefault(lines, pair), CapturedRace(steps, conflict))
            race.repeats.add(other)
    return found


def held_frees(trace: Trace) -> dict[str, list[int]]:
    """By block: the steps that the allocator waits for before it reuses that block."""
    found = defaultdict(list)
    for step, index in enumerate(trace.tasks, 1):
        if isinstance(task := trace.sink.tasks[index], FreeTaskInfo) and task.is_held:
            found[task.tensor].append(step)
    return found


def _sites(trace: Trace) -> list[Hashable]:
    """By task. Where a task races on some bytes, so does a later one of its stream and site."""
    table = trace.context.table
    sites: list[Hashable] = [task.source for task in trace.sink.tasks]
    for task in compress(range(len(sites)), table.contested):
        places = [operand.placement for operand in table.of[task].reads + table.of[task].writes]
        if any(place and place.axes for place in places):
            sites[task] = sites[task], *places
    return sites


def _unordered(
    trace: Trace, order: HappensBefore, sites: Sequence[Hashable] | None
) -> Iterator[Pair]:
    """Steps that may conflict and have no order. With `sites`, only the latest of each is kept."""
    contested = trace.context.table.contested
    # By segment, whether it is written, and lane: the steps by site, the most recent last.
    recent: defaultdict[tuple[int, bool], dict[int, dict[Hashable, int]]] = defaultdict(dict)
    for step in (np.argsort(trace.task_array, kind="stable") + 1).tolist():
        if not contested[task := order.tasks[step]]:
            continue
        lane, clock = order.lanes[step], order.clocks[step]
        site, others = sites[task] if sites else step, set()
        for segment, is_write in contested[task]:
            for was_write in (True, False) if is_write else (True,):
                for other_lane, steps in recent[segment, was_write].items():
                    known = clock.at(other_lane) if other_lane != lane else len(order.tasks)
                    for other in reversed(steps.values()):
                        if other <= known:
                            break
                        others.add(other)
            mine = recent[segment, is_write].setdefault(lane, {})
            mine.pop(site, None)
            mine[site] = step
        for other in sorted(others, key=order.tasks.__getitem__, reverse=True):
            if not order.precedes(step, other):
                yield other, step
            elif sites:
                raise _OutOfOrderError


def captured_race_finding(trace: Trace, pair: Pair, race: CapturedRace) -> Finding:
    sink, (one, writes_one, other, writes_other) = trace.sink, race.conflict
    conflict: Conflict = "write/write" if writes_one and writes_other else "write/read"
    objects = [tensor_words(sink, one.name), "it"]
    if one.root != other.root:
        heir = tensor_words(sink, other.name)
        heir = "another tensor" if heir == objects[0] else heir
        conflict, objects[1] = "reuse", f"{heir} in the same memory"
    acts = [
        f"{'writes' if writes else 'reads'} {what} on {sink.stream_place(sink.tasks[task].stream)}"
        for task, writes, what in zip(pair, (writes_one, writes_other), objects, strict=True)
    ]
    first, second = (f"{line_of(sink, task)} {act}" for task, act in zip(pair, acts, strict=True))
    ranks = sorted(set(map(sink.rank_of, race.repeats)))
    count = sum(sink.rank_of(task) == ranks[0] for task in race.repeats)
    notes = [Note(task, act) for task, act in zip(pair, acts, strict=True)]
    notes += [
        Note(index, f"frees {objects[0]}, so its block may go to the next tensor on its stream")
        for index, task in enumerate(sink.tasks[pair[0] : pair[1]], pair[0])
        if conflict == "reuse" and isinstance(task, FreeTaskInfo) and not task.is_held
        if task.tensor == one.root
    ]
    return Finding(
        kind="race",
        tasks=list(pair),
        message=f"{first}, {second}, and nothing orders them."
        + f" That happens {times(count)}." * (count > 1),
        notes=notes,
        tensors=list(dict.fromkeys((one.name, other.name))),
        bytes=shared_bytes(one.placement, other.placement),
        conflict=conflict,
        count=count,
        culprit_ranks=ranks if sink.ranks else [],
    )
