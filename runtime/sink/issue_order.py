"""NCCL runs a rank's calls on one communicator in the order of issue, whatever their streams."""

from collections import defaultdict
from itertools import pairwise, takewhile

from runtime.sink.channels import START
from runtime.sink.sink import Sink


def issue_order(sink: Sink) -> dict[int, int]:
    """For each NCCL call that follows one on another stream: that call.

    The order is the list's. It is not known where a jump may repeat or skip one of the calls.
    """
    calls = defaultdict(list)
    for group, users in sink.channel_tasks("communicator").items():
        for index in users if sink.library(group) == "nccl" else ():
            calls[group, sink.rank_of(index)].append(index)
    once = _tasks_that_run_once(sink) if calls else set()
    return {
        later: earlier
        for own in filter(once.issuperset, calls.values())
        for earlier, later in pairwise(own)
        if sink.lanes[earlier] != sink.lanes[later]
    }


def _tasks_that_run_once(sink: Sink) -> set[int]:
    """Those before the first label or jump of a stream that starts exactly once."""
    starters, landings = sink.channel_tasks(START), set(sink.label_tasks.values())

    def is_straight(index: int) -> bool:
        return not (index in landings or sink.tasks[index].labels or sink.tasks[index].may_jump)

    streams = [s for s in sink.stream_tasks if s not in sink.wait_active and s not in starters]
    once: set[int] = set()
    for stream in streams:
        for index in takewhile(is_straight, sink.stream_tasks[stream]):
            once.add(index)
            started = sink.wait_active.intersection(sink.tasks[index].targets)
            streams += (target for target in started if starters[target] == [index])
    return once
