"""The happens-before edges that would order the most of a schedule's races."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from runtime.checker.rules.races import Pair
from runtime.checker.schedule import Schedule
from runtime.device.stream import LOST
from runtime.graph.types import Array

# Each edge that is proposed takes a check to confirm.
_MOST_RECORDS, _MOST_PLACES, _MOST_SOURCES = 12, 6, 32


class Edge(NamedTuple):
    """From the end of one task to the start of another."""

    first: int
    second: int
    # The number of races and hangs that it should cure.
    weight: int


class _Steps:
    """A set of steps with their vector clocks, in which each step counts itself."""

    def __init__(self, schedule: Schedule, steps: Array) -> None:
        order = schedule.order
        self.steps, self.lanes = steps, np.array([order.lanes[s] for s in steps], np.intp)
        self.clocks = np.array([order.clocks[s].dense() for s in steps], np.int64)
        self.clocks = self.clocks.reshape(len(steps), schedule.trace.context.table.lane_count)
        self.clocks[np.arange(len(steps)), self.lanes] = steps

    def precede(self, clock: Array) -> Array:
        before: Array = self.steps <= clock[self.lanes]
        return before


def missing_waits(schedule: Schedule) -> list[Edge]:
    """From each record that seems to lack its wait, to the places where that wait may belong."""
    trace, order = schedule.trace, schedule.order
    unordered = [
        *schedule.races.values(),
        *((r.earlier, r.step) for r in order.unordered.values()),
    ]
    pairs = np.array(unordered, np.int64).reshape(-1, 2)
    earlier, later = _Steps(schedule, pairs.ravel()), _Steps(schedule, pairs[:, ::-1].ravel())
    is_end = np.array([task.ends_graph for task in trace.sink.tasks], bool)
    # A start that was lost, and the end of the graph, should come after a stream's last record.
    joins = np.flatnonzero((trace.outcome_array == LOST) | is_end[trace.task_array]) + 1
    ends = _Steps(schedule, joins[:_MOST_SOURCES])
    edges: list[Edge] = []
    for record in islice(_spare_records(schedule), _MOST_RECORDS):
        (clock,) = _Steps(schedule, np.array([record])).clocks
        wanted = later.clocks[earlier.precede(clock) & ~later.precede(clock)]
        wanted = np.concatenate([wanted, ends.clocks[ends.steps > record][:1]])
        for lane, target, weight in _targets(schedule, wanted, clock, order.lanes[record]):
            places = list(dict.fromkeys(_places(schedule, lane, clock[lane], target)))
            del places[_MOST_PLACES // 2 : -_MOST_PLACES // 2]
            edges += (Edge(order.tasks[record], place, weight) for place in places)
    return edges


def new_edges(schedule: Schedule, first: int, second: int) -> list[Edge]:
    """Edges that put `first` before `second`, and no other race's reader before its writer."""
    order, race = schedule.order, (min(first, second), max(first, second))
    is_reversed = (first, second) != race
    ordered = {
        pair: writer_first(schedule, pair) or (pair[::-1] if is_reversed else pair)
        for pair in schedule.races
    } | {race: (first, second)}
    steps = np.array([
        sorted(schedule.races[pair], key=lambda step: order.tasks[step] != sequence[0])
        for pair, sequence in ordered.items()
    ])  # fmt: skip
    sources, sinks = _Steps(schedule, steps[:, 0]), _Steps(schedule, steps[:, 1])
    is_flow = np.array([writer_first(schedule, pair) is not None for pair in ordered])
    own = list(ordered).index(race)
    lane = sources.lanes[own]
    later = np.unique(sources.steps[(sources.lanes == lane) & (sources.steps >= steps[own, 0])])
    edges = []
    for source in later[:: -(len(later) // _MOST_SOURCES + 1)].tolist():
        (clock,) = _Steps(schedule, np.array([source])).clocks
        wanted = sinks.clocks[sources.precede(clock) & ~sinks.precede(clock)]
        for target_lane, target, weight in _targets(schedule, wanted, clock, lane):
            reverses = sinks.precede(clock) & (sources.clocks[:, target_lane] >= target) & is_flow
            if sinks.clocks[own, target_lane] >= target and not reverses.any():
                edges.append(Edge(order.tasks[source], order.tasks[target], weight))
    return sorted(dict.fromkeys(edges), key=lambda edge: -edge.weight)


def writer_first(schedule: Schedule, race: Pair) -> Pair | None:
    """The order that data flow asks for, if one task reads the tensor that the other writes."""
    table, order = schedule.trace.context.table, schedule.order
    for one, writes_one, other, writes_other in table.conflicts(*race):
        # A task that adds to a tensor wants its value, as a reader does.
        if writes_one and writes_other:
            writes_one = one not in table.of[race[0]].accumulates
            writes_other = other not in table.of[race[1]].accumulates
        if one.root != other.root or writes_one == writes_other:
            continue
        writer, reader = race if writes_one else race[::-1]
        read, write = sorted(schedule.races[race], key=lambda step: order.tasks[step] == writer)
        earlier = np.flatnonzero(schedule.trace.task_array[: write - 1] == writer)[:1] + 1
        # A free belongs after the read, and so does the write of the next pass.
        is_later = any(order.precedes(step, read) for step in earlier.tolist())
        is_later |= (one if writes_one else other) in table.of[writer].frees
        return (reader, writer) if is_later else (writer, reader)
    return None


def _targets(
    schedule: Schedule, wanted: Array, source: Array, source_lane: int
) -> Iterator[tuple[int, int, int]]:
    """By lane: the last step before as many of the `wanted` clocks as can be, and how many."""
    is_open, ranks = wanted > source, list(schedule.trace.sink.devices.values())
    for lane in np.flatnonzero(is_open.any(axis=0)).tolist():
        # An event cannot reach another rank.
        if lane != source_lane and ranks[lane] == ranks[source_lane]:
            known = wanted[is_open[:, lane], lane]
            yield lane, int(known.min()), len(known)


def _spare_records(schedule: Schedule) -> Iterator[int]:
    """The first steps of records whose event is recorded more often than it is waited for."""
    trace, order = schedule.trace, schedule.order
    sink, passes = trace.sink, np.bincount(trace.task_array, minlength=len(trace.sink.tasks))
    records: set[int] = set()
    for users in sink.event_tasks.values():
        own = [user for user in users if sink.tasks[user].signals]
        if passes[own].sum() > passes[[user for user in users if sink.tasks[user].waits_on]].sum():
            records.update(own)
    # A stream that several blocks start has one record for them all.
    starters, seen = {}, set()
    for step, task in enumerate(trace.tasks if records else (), 1):
        lane = order.lanes[step]
        if step in order.starters:
            starters[lane] = order.tasks[order.starters[step]]
        if task in records and (task, starters.get(lane)) not in seen:
            seen.add((task, starters.get(lane)))
            yield step


def _places(schedule: Schedule, lane: int, after: int, target: int) -> Iterator[int]:
    """The task at `target`, then the ends of blocks before it: a wait belongs with its record."""
    order, tasks = schedule.order, schedule.trace.sink.tasks
    for step in range(target, after, -1):
        task = tasks[order.tasks[step]]
        is_place = step == target or task.labels or task.targets or task.sets_label
        if order.lanes[step] == lane and is_place:
            yield order.tasks[step]
