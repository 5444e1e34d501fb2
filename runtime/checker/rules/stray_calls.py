"""Calls that a rank makes in place of the right one: on the wrong group, or to the wrong peer."""

from collections import defaultdict
from collections.abc import Mapping
from typing import cast

from runtime.device.channel import Explanation
from runtime.sink.calls import CallTaskInfo
from runtime.sink.sink import Sink

_ANSWERS = {"send": "recv", "recv": "send"}


def stray_calls(
    sink: Sink, causes: Mapping[int, Explanation], firsts: Mapping[int, int]
) -> dict[int, set[int]]:
    """The first task of each, with the ranks in it. Those that do not join it are not to blame.

    One such mistake leaves two calls unanswered: the stray one, and the one that it replaces.
    """
    waiting: defaultdict[int, set[int]] = defaultdict(set)
    for task, cause in causes.items():
        if cause.cause == "missing_call":
            waiting[firsts[task]].add(sink.rank_of(task))
    absent = {call: set(causes[call].ranks) for call in waiting}
    missed_by = defaultdict(list)
    for call, ranks in absent.items():
        for rank in ranks:
            missed_by[rank].append(call)
    blocked = set(map(sink.rank_of, firsts))

    def replaces(call: int, other: int) -> bool:
        if not waiting[call] <= absent[other]:
            return False
        # Each could be the stray one, so the fewer ranks are taken to be wrong.
        if waiting[other] <= absent[call]:
            return len(absent[other]) < len(absent[call])
        made, unanswered = (cast(CallTaskInfo, sink.tasks[t]).operation for t in (call, other))
        # A rank that has ended may have a fault of its own.
        return made == _ANSWERS.get(unanswered, unanswered) and absent[call] <= blocked

    replaced = {
        call: [other for other in missed_by[min(ranks)] if replaces(call, other)]
        for call, ranks in waiting.items()
    }
    return {
        call: waiting[call]
        for call, others in replaced.items()
        if any(not replaced[other] for other in others)
    }
