"""Retells a job's deadlock by rank: the culprits and what they did, then their victims."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from runtime.checker.findings import Finding, RankState, folded
from runtime.device.channel import Explanation
from runtime.device.state import DeviceState
from runtime.graph.strong_components import strong_components
from runtime.sink.call_wording import call_words
from runtime.sink.wording import joined, numbered, sentence

_MOST_SENTENCES = 3


def blame_ranks(
    hang: Finding,
    device: DeviceState,
    causes: Mapping[int, Explanation],
    holders: Mapping[int, Mapping[int, int]],
) -> Finding:
    """`holders` is the wait-for graph of the blocked tasks, and `causes` has its dead ends."""
    sink = device.sink
    graph = {task: [] if task in causes else list(holders[task]) for task in holders}
    parts = defaultdict(list)
    for task, leader in sorted(strong_components(graph).items()):
        parts[leader].append(task)
    cycles = [part for part in parts.values() if len(part) > 1 or part[0] in graph[part[0]]]
    culprits = {sink.rank_of(task) for cycle in cycles for task in cycle}
    sentences = [_cycle_words(device, cycle) for cycle in cycles]
    for task, cause in causes.items():
        rank = sink.rank_of(task)
        culprits.update(cause.ranks or [rank])
        own = f"On rank {rank}, task {task} waits for {device.awaited(task)}, {cause.text}."
        sentences.append(cause.headline or own)
    sentences = list(dict.fromkeys(sentences))
    told = (
        {*culprits, *map(sink.rank_of, causes)} if len(sentences) <= _MOST_SENTENCES else culprits
    )
    message = " ".join(sentences[:_MOST_SENTENCES])
    if others := sorted(set(map(sink.rank_of, holders)) - told):
        message += f" That also blocks {numbered('rank', others)}."
    mismatched = [task for task, cause in causes.items() if cause.cause == "collective_mismatch"]
    return replace(
        hang,
        kind="collective_mismatch" if mismatched else hang.kind,
        tasks=mismatched or hang.tasks,
        cause=None if mismatched else hang.cause,
        message=message,
        culprits=[task for task in hang.tasks if sink.rank_of(task) in culprits],
        victims=[task for task in hang.tasks if sink.rank_of(task) not in culprits],
        culprit_ranks=sorted(culprits),
        rank_states=folded(_rank_states(device, culprits)),
    )


def _activity(device: DeviceState, task: int) -> str:
    is_call = device.sink.tasks[task].is_call
    return f"in {call_words(device.sink, task)}" if is_call else f"for {device.awaited(task)}"


def _cycle_words(device: DeviceState, cycle: list[int]) -> str:
    sink = device.sink
    by_activity: defaultdict[str, list[int]] = defaultdict(list)
    for task in [task for task in cycle if sink.tasks[task].is_call] or cycle:
        by_activity[_activity(device, task)].append(sink.rank_of(task))
    parts = [f"{numbered('rank', ranks)} {activity}" for activity, ranks in by_activity.items()]
    ranks = sorted(set(map(sink.rank_of, cycle)))
    act = "wait for each other" if len(ranks) > 1 else "waits for itself"
    more = [f"{len(parts) - 4} more"] * (len(parts) > 4)
    return f"{sentence(numbered('rank', ranks))} {act}: {joined(parts[:4] + more)}."


def _rank_states(device: DeviceState, culprits: set[int]) -> Iterator[RankState]:
    sink = device.sink
    # A rank is shown at its call, where it has one.
    blocked = sorted(device.blocked_tasks, key=lambda task: sink.tasks[task].is_call)
    places = {sink.rank_of(task): task for task in blocked}
    for rank in sink.ranks:
        state = RankState(
            ranks=[rank], status="finished", is_culprit=rank in culprits, text="ended"
        )
        if (task := places.get(rank)) is not None:
            state = replace(state, status="waiting", text=f"waits {_activity(device, task)}")
            if sink.tasks[task].is_call:
                calls = device.communicators
                state = replace(
                    state, group=calls.call(task).group, waits_for=calls.missing_ranks(task)
                )
        yield state
