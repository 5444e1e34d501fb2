"""Calls of one rank that nothing orders: on one HCCL communicator, or on two communicators."""

from collections import defaultdict
from collections.abc import Iterator

from runtime.checker.engine.happens_before import HappensBefore
from runtime.checker.engine.trace import Trace
from runtime.checker.findings import Finding
from runtime.checker.rules.races import race_witnesses
from runtime.device.stream import POSTED
from runtime.sink.call_wording import call_words
from runtime.sink.wording import Note

_MOST_WITNESSED = 8


def call_order_findings(trace: Trace, order: HappensBefore) -> Iterator[Finding]:
    """The first pair of each rank on each communicator, and the first of each two communicators."""
    sink, communicators = trace.sink, trace.run.device.communicators
    seen: set[object] = set()
    for posts in _overlapping_calls(trace, order) if communicators.users else ():
        first, second = pair = min(tasks := [order.tasks[post] for post in posts]), max(tasks)
        rank, groups = sink.rank_of(first), {communicators.call(task).group for task in pair}
        # PyTorch launches a batch of transfers as one, and a capture splits it by direction.
        if sink.capture and all(communicators.routes[task].transfer for task in pair):
            continue
        if len(groups) > 1:
            kind, key = "concurrent_communicators", frozenset[object](groups)
            risk = "If another rank starts them the other way round, both may wait for ever."
        elif sink.library(*groups) == "hccl":
            kind, key = "unordered_collectives", frozenset([rank, *groups])
            risk = (
                "HCCL calls that overlap take each other's notifies, and hang or give wrong values."
            )
        else:
            continue
        if key in seen:
            continue
        seen.add(key)
        yield Finding(
            kind=kind,
            severity="warning" if len(groups) > 1 else "error",
            tasks=[first, second],
            message=(
                f"On rank {rank}, nothing orders {call_words(sink, first)} (task {first}) and "
                f"{call_words(sink, second)} (task {second})."
            ),
            notes=[*(Note(task, "may run at the same time") for task in pair), Note(None, risk)],
            witnesses=race_witnesses(trace, order, pair, posts)
            if len(seen) <= _MOST_WITNESSED
            else [],
        )


def _overlapping_calls(trace: Trace, order: HappensBefore) -> Iterator[tuple[int, int]]:
    """The posts of two calls of one rank, where the first need not complete before the second."""
    sink = trace.sink
    # By rank, lane and group: the latest call's post, and its completion or 0.
    latest: defaultdict[int, dict[object, tuple[int, int]]] = defaultdict(dict)
    for entry, index, outcome in trace.run.device.communicators.uses(trace.past):
        step, own = entry + 1, latest[sink.rank_of(index)]
        place = sink.lanes[index], sink.tasks[index].waits_on
        if outcome == POSTED:
            for post, end in own.values():
                if not (end and order.precedes(end, step)):
                    yield post, step
            own[place] = step, 0
        elif step <= len(trace.tasks) and place in own:
            own[place] = own[place][0], step
