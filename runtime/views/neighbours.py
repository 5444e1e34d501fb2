"""The tasks that make what a task uses, and those that use what it makes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nsmallest
from typing import TypeAlias
from weakref import WeakKeyDictionary

from runtime.sink import info
from runtime.sink.sink import Sink
from runtime.views.counterparts import counterparts

MOST_NEIGHBOURS = 12

# What tasks meet at: a root tensor, an event or a queue. Then the name that one of them has for it.
_Port: TypeAlias = tuple[tuple[str, object], str]
_Users: TypeAlias = defaultdict[tuple[str, object], list[tuple[int, str]]]


@dataclass(frozen=True, slots=True, kw_only=True)
class Neighbour:
    index: int
    """The task's index."""
    type: str
    """Its task type."""
    op: str
    """Its op type."""
    name: str
    """Its name."""
    stream: int
    """The id of its stream."""
    via: str
    """The tensor, event, queue or communicator between the two tasks."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Side:
    """A task's producers, or its consumers."""

    total: int
    """How many tasks there are on this side."""
    items: list[Neighbour]
    """Those tasks, or the 12 that are nearest in the task list."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Neighbours:
    op: str
    """The op type of the task that was asked about."""
    producers: Side
    """The tasks that make what it uses."""
    consumers: Side
    """The tasks that use what it makes."""


_USERS: WeakKeyDictionary[Sink, tuple[_Users, _Users]] = WeakKeyDictionary()


def neighbours(sink: Sink, index: int) -> Neighbours:
    """Every task that can be one, in any pass. Tensors that only reuse bytes link nothing."""
    task = sink.require_task(index)
    if sink not in _USERS:
        _USERS[sink] = _givers_and_takers(sink)
    givers, takers = _USERS[sink]
    producers = _linked(sink, index, _taken(sink, task), givers)
    consumers = _linked(sink, index, _given(sink, task), takers)
    if task.is_call:
        peers = dict.fromkeys(counterparts(sink, index), str(task.waits_on[0]))
        producers |= {} if task.type == "send" else peers
        consumers |= {} if task.type == "recv" else peers
    return Neighbours(
        op=task.op_type,
        producers=_side(sink, index, producers),
        consumers=_side(sink, index, consumers),
    )


def _givers_and_takers(sink: Sink) -> tuple[_Users, _Users]:
    givers: _Users = defaultdict(list)
    takers: _Users = defaultdict(list)
    for index, task in enumerate(sink.tasks):
        for users, ports in (givers, _given(sink, task)), (takers, _taken(sink, task)):
            for key, name in ports:
                users[key].append((index, name))
    return givers, takers


def _given(sink: Sink, task: info.TaskInfo) -> Iterator[_Port]:
    yield from _tensor_ports(sink, task.writes)
    yield from _channel_ports(() if task.is_call else task.signals)


def _taken(sink: Sink, task: info.TaskInfo) -> Iterator[_Port]:
    yield from _tensor_ports(sink, task.reads + task.accumulates)
    yield from _channel_ports(() if task.is_call else task.waits_on)


def _tensor_ports(sink: Sink, names: info.Names) -> Iterator[_Port]:
    for name in names:
        for stored in sink.layout.backing(name):
            yield ("tensor", sink.layout.root[stored]), stored


def _channel_ports(channels: info.Channels) -> Iterator[_Port]:
    """A second side, such as room in a queue, carries nothing."""
    return (((c.kind, c.key), f"{c.kind} {c.key}") for c in channels if not c.side)


def _linked(sink: Sink, index: int, ports: Iterator[_Port], users: _Users) -> dict[int, str]:
    places, found = sink.layout.placements, dict[int, str]()
    for key, name in ports:
        for other, its_name in users.get(key, ()):
            # Two aliases of one root may be different parts of it.
            mine, its = places.get(name), places.get(its_name)
            if other != index and (name == its_name or not (mine and its) or mine.overlaps(its)):
                found.setdefault(other, name)
    return found


def _side(sink: Sink, index: int, found: dict[int, str]) -> Side:
    nearest = nsmallest(MOST_NEIGHBOURS, found, key=lambda other: abs(other - index))
    items = [
        Neighbour(
            index=other,
            type=sink.tasks[other].type,
            op=sink.tasks[other].op_type,
            name=sink.task_name(other),
            stream=sink.tasks[other].stream,
            via=found[other],
        )
        for other in sorted(nearest)
    ]
    return Side(total=len(found), items=items)
