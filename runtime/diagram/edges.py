"""The edges by which tasks wait for, follow or start one another, read from the task list."""

from collections import defaultdict
from collections.abc import Iterator
from heapq import heapify, heappop, heappush
from itertools import pairwise, product
from typing import Literal, TypeAlias, get_args

from runtime.sink.channels import START, Channel
from runtime.sink.control_flow import ControlFlow
from runtime.sink.issue_order import issue_order
from runtime.sink.sink import Sink
from runtime.views.counterparts import call_pairs

EdgeKind: TypeAlias = Literal["data", "stream", "event", "jump", "queue", "collective", "reuse"]
EDGE_KINDS: tuple[EdgeKind, ...] = get_args(EdgeKind)
# By source and target: a tensor's name, or words.
Edges: TypeAlias = dict[tuple[int, int], str]

# The words of an edge between the members of a collective, which has no direction.
MATCHED = "matched"
# A channel with more pairs of a signal and a wait is drawn k-th signal to k-th wait.
MOST_PAIRS = 256


def control_edges(sink: Sink) -> dict[EdgeKind, Edges]:
    """Every edge that some pass can have, whether or not a run reaches it."""
    found: dict[EdgeKind, Edges] = {"stream": {}, "event": {}, "jump": {}, "queue": {}}
    flow = ControlFlow(sink)
    for tasks in sink.stream_tasks.values():
        found["stream"] |= {pair: "" for pair in pairwise(tasks) if not sink.tasks[pair[0]].labels}
    for index, task in enumerate(sink.tasks):
        if task.labels or task.targets:
            for target in flow.successors(index):
                if task.labels or sink.tasks[target].stream in task.targets:
                    found["jump"][index, target] = _jump_words(sink, index, target)
    for channel, waits in sink.waiters.items():
        if not sink.tasks[waits[0]].is_call:
            signals = sink.signallers.get(channel, [])
            is_few = len(signals) * len(waits) <= MOST_PAIRS
            pairs = product(signals, waits) if is_few else _in_turn(signals, waits)
            words = f"{channel.side} in {channel.whole}" if channel.side else str(channel)
            found[edge_kind(channel)] |= dict.fromkeys(pairs, words)
    found["collective"] = {
        (one, other): "transfer" if is_transfer else MATCHED
        for one, other, is_transfer in call_pairs(sink)
    }
    found["collective"] |= {(a, b): "order of issue" for b, a in issue_order(sink).items()}
    return found


def edge_kind(channel: Channel) -> EdgeKind:
    """A kind of channel that has no edge of its own is drawn as an event."""
    return "queue" if channel.kind == "queue" else "event"


def _jump_words(sink: Sink, index: int, target: int) -> str:
    task = sink.tasks[index]
    ways = [sink.label_tasks[label] for label in task.labels] or [
        next(iter(sink.stream_tasks[stream]), -1) for stream in task.targets
    ]
    if len(ways) > 1:
        return ", ".join(str(place) for place, way in enumerate(ways) if way == target)
    return "" if task.labels else "true" if task.branches[1:] else "start"


def _in_turn(signals: list[int], waits: list[int]) -> Iterator[tuple[int, int]]:
    for place, wait in enumerate(waits if signals else ()):
        yield signals[min(place, len(signals) - 1)], wait


def task_order(sink: Sink) -> list[int]:
    """The task list, with each wait moved behind its signal. A deadlock is passed in list order."""
    needs = {later: [earlier] for later, earlier in issue_order(sink).items()}
    for channel, waits in sink.waiters.items():
        if not (channel.side or sink.tasks[waits[0]].is_call):
            for signal, wait in _in_turn(sink.signallers.get(channel, []), waits):
                needs.setdefault(wait, []).append(signal)
    for stream, starters in sink.channel_tasks(START).items():
        for first in sink.stream_tasks[stream][:1] if stream in sink.wait_active else ():
            needs.setdefault(first, []).append(starters[0])
    if all(max(earlier) < later for later, earlier in needs.items()):
        return list(range(len(sink.tasks)))
    for tasks in sink.stream_tasks.values():
        for earlier, later in pairwise(tasks):
            needs.setdefault(later, []).append(earlier)
    return sorted_after(len(sink.tasks), needs)


def sorted_after(count: int, needs: dict[int, list[int]]) -> list[int]:
    """The numbers below `count`, each after those that it needs. The lowest breaks a cycle."""
    followers = defaultdict(list)
    lacking = [len(needs.get(number, ())) for number in range(count)]
    for later, all_earlier in needs.items():
        for earlier in all_earlier:
            followers[earlier].append(later)
    ready = [number for number in range(count) if not lacking[number]]
    heapify(ready)
    order: dict[int, None] = {}
    left = (number for number in range(count) if number not in order)
    while len(order) < count:
        order[number := heappop(ready) if ready else next(left)] = None
        for later in followers.get(number, ()):
            lacking[later] -= 1
            if not lacking[later] and later not in order:
                heappush(ready, later)
    return list(order)
