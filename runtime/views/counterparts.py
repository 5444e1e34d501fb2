"""The calls of other ranks that a call can be matched with, as far as the task list tells."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeAlias
from weakref import WeakKeyDictionary

from runtime.sink.calls import CallTaskInfo, PeerTaskInfo
from runtime.sink.sink import Sink

_ByRank: TypeAlias = dict[int, list[int]]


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


def counterparts(sink: Sink, index: int) -> Iterator[int]:
    """Each peer's call in the same place, or all its calls where a run decides their order."""
    if sink not in _ROUTES:
        _ROUTES[sink] = _Routes(sink)
    routes = _ROUTES[sink]
    route, place = routes.places[index]
    own = route[sink.rank_of(index)]
    for calls in route.values():
        if calls is not own:
            is_fixed = routes.in_order.issuperset((own[0], calls[0]))
            yield from calls[place : place + 1] if is_fixed else calls
