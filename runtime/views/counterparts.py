"""The calls of other ranks that a call can be matched with, as far as the task list tells."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, product
from typing import TypeAlias
from weakref import WeakKeyDictionary

from runtime.sink.calls import CallTaskInfo, PeerTaskInfo
from runtime.sink.recording import Recording
from runtime.sink.sink import Sink

_ByRank: TypeAlias = dict[int, list[int]]
_MOST_PAIRS = 64


class _Routes:
    """Calls match within a route: a group's collectives, or one way between two ranks."""

    def __init__(self, sink: Sink) -> None:
        routes: defaultdict[object, _ByRank] = defaultdict(dict)
        # By task: its route's calls, and its place among those of its rank.
        self.places: dict[int, tuple[_ByRank, int]] = {}
        for index, call in enumerate(sink.tasks):
            if isinstance(call, CallTaskInfo):
                ends = (
                    (*sink.participants(index), call.tag) if isinstance(call, PeerTaskInfo) else ()
                )
                own = (route := routes[call.group, ends]).setdefault(sink.rank_of(index), [])
                self.places[index] = route, len(own)
                own.append(index)
        self.all = list(routes.values())
        jumping = {task.stream for task in sink.tasks if task.labels} | sink.wait_active
        # The first call of each rank that makes its calls once each, in the order of the list.
        self.in_order = {
            own[0]
            for route in routes.values()
            for own in route.values()
            if len(streams := {sink.tasks[index].stream for index in own}) == 1
            and jumping.isdisjoint(streams)
        }


_ROUTES: WeakKeyDictionary[Sink, _Routes] = WeakKeyDictionary()


def _routes_of(sink: Sink) -> _Routes:
    if sink not in _ROUTES:
        _ROUTES[sink] = _Routes(sink)
    return _ROUTES[sink]


def counterparts(sink: Sink, index: int) -> Iterator[int]:
    """Each peer's call in the same place, or all its calls where a run decides their order."""
    routes = _routes_of(sink)
    route, place = routes.places[index]
    own = route[sink.rank_of(index)]
    for calls in route.values():
        if calls is not own:
            is_fixed = routes.in_order.issuperset((own[0], calls[0]))
            yield from calls[place : place + 1] if is_fixed else calls


def call_pairs(sink: Sink) -> Iterator[tuple[int, int, bool]]:
    """Each call with its match on the next rank, and whether the first sends to the second."""
    recording = sink.recording
    for one, other in _recorded_pairs(recording) if recording else _listed_pairs(sink):
        if recording:
            route = recording.routes[recording.calls[one].route]
            is_transfer, first = route.is_transfer, route.members[0]
        else:
            is_transfer, first = (
                isinstance(sink.tasks[one], PeerTaskInfo),
                sink.participants(one)[0],
            )
        is_reversed = is_transfer and sink.rank_of(one) != first
        yield (other, one, True) if is_reversed else (one, other, is_transfer)


def _listed_pairs(sink: Sink) -> Iterator[tuple[int, int]]:
    if not sink.ranks:
        return
    routes = _routes_of(sink)
    for route in routes.all:
        by_place = defaultdict(list)
        for calls in route.values():
            for place, call in enumerate(calls):
                by_place[place].append(call)
        for members in by_place.values():
            yield from pairwise(members)
        # Lists of unlike length that a run may go through in any way.
        for ones, others in pairwise(route.values()):
            is_fixed = routes.in_order.issuperset((ones[0], others[0]))
            if not is_fixed and len(ones) != len(others) and len(ones) * len(others) <= _MOST_PAIRS:
                yield from product(ones, others)


def _recorded_pairs(recording: Recording) -> Iterator[tuple[int, int]]:
    matched = defaultdict(list)
    for index, call in enumerate(recording.calls):
        matched[call.route, call.number].append(index)
    return (pair for members in matched.values() for pair in pairwise(members))
