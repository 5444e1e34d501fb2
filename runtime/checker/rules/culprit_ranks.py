"""Retells a job's deadlock by rank: the culprits and what they did, then their victims."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from runtime.checker.findings import Finding, RankState, folded
from runtime.checker.rules.stray_calls import stray_calls
from runtime.device.channel import Explanation
from runtime.device.state import DeviceState
from runtime.graph.strong_components import strong_components
from runtime.sink.call_wording import call_words
from runtime.sink.wording import Note, joined, numbered, sentence

_MOST_SENTENCES, _MOST_PARTS, _MOST_NOTES = 3, 4, 24


def blame_ranks(
    hang: Finding,
    device: DeviceState,
    causes: Mapping[int, Explanation],
    holders: Mapping[int, Mapping[int, int]],
    firsts: Mapping[int, int],
) -> Finding:
    """`holders` is the wait-for graph of the blocked tasks, and `causes` has its dead ends.

    Tasks that are stuck in the same call share their entry in `firsts`.
    """
    sink, cycles = device.sink, _cycles(causes, holders, firsts)
    culprits = {sink.rank_of(task) for cycle in cycles for task in cycle}
    sentences = [_cycle_words(device, cycle) for cycle in cycles]
    strays = stray_calls(sink, causes, firsts)
    for task in sorted({firsts[task] for task in causes} - strays.keys()):
        rank, cause = sink.rank_of(task), causes[task]
        culprits.update(cause.ranks or [rank])
        own = f"On rank {rank}, task {task} waits for {device.awaited(task)}, {cause.text}."
        sentences.append(cause.headline or own)
    for task, ranks in sorted(strays.items()):
        who = f"{numbered('rank', sorted(ranks))} wait{'s' * (len(ranks) == 1)}"
        sentences.append(f"Instead, {who} {_activity(device, task)}, {causes[task].text}.")
    message, told = " ".join(sentences[:_MOST_SENTENCES]), set(map(sink.rank_of, causes))
    if len(sentences) > _MOST_SENTENCES:
        message, told = (
            f"{message} In all, the blame lies with {numbered('rank', sorted(culprits))}.",
            set(),
        )
    if others := sorted(set(map(sink.rank_of, holders)) - culprits - told):
        message += f" That also blocks {numbered('rank', others)}."
    mismatched = [task for task, cause in causes.items() if cause.cause == "collective_mismatch"]
    roots = {*causes, *(task for cycle in cycles for task in cycle)}
    chain = [*_chain(device, roots, holders, firsts)]
    if len(chain) > _MOST_NOTES:
        chain[_MOST_NOTES:] = [Note(None, f"{len(chain) - _MOST_NOTES:,} more wait behind those.")]
    return replace(
        hang,
        kind="collective_mismatch" if mismatched else hang.kind,
        tasks=mismatched or hang.tasks,
        cause=None if mismatched else hang.cause,
        message=message,
        notes=[*hang.notes[:_MOST_NOTES], *chain],
        culprits=[task for task in hang.tasks if sink.rank_of(task) in culprits],
        victims=[task for task in hang.tasks if sink.rank_of(task) not in culprits],
        culprit_ranks=sorted(culprits),
        rank_states=folded(_rank_states(device, culprits, firsts)),
    )


def _cycles(
    causes: Mapping[int, Explanation],
    holders: Mapping[int, Mapping[int, int]],
    firsts: Mapping[int, int],
) -> list[list[int]]:
    """The tasks that wait, through others, for themselves."""
    # A node for each call, numbered below 0, keeps the edges as few as the tasks.
    graph = {task: [] if task in causes else [~first] for task, first in firsts.items()}
    graph |= {~first: list(holders[first]) for first in set(firsts.values())}
    parts = defaultdict(list)
    for node, leader in sorted(strong_components(graph).items()):
        parts[leader].append(node)
    return sorted([task for task in part if task >= 0] for part in parts.values() if len(part) > 1)


def _activity(device: DeviceState, task: int) -> str:
    if device.sink.tasks[task].is_call and device.communicators.queued_behind(task) is None:
        return f"in {call_words(device.sink, task)}"
    return f"for {device.awaited(task)}"


def _cycle_words(device: DeviceState, cycle: list[int]) -> str:
    sink = device.sink
    by_activity: defaultdict[str, list[int]] = defaultdict(list)
    for task in [task for task in cycle if sink.tasks[task].is_call] or cycle:
        by_activity[_activity(device, task)].append(sink.rank_of(task))
    parts = [f"{numbered('rank', ranks)} {activity}" for activity, ranks in by_activity.items()]
    ranks = sorted(set(map(sink.rank_of, cycle)))
    act = "wait for each other"
    if len(ranks) == 1:
        act, parts = "waits for itself", [*by_activity]
    more = [f"{len(parts) - _MOST_PARTS} more"] * (len(parts) > _MOST_PARTS)
    return f"{sentence(numbered('rank', ranks))} {act}: {joined(parts[:_MOST_PARTS] + more)}."


def _chain(
    device: DeviceState,
    roots: set[int],
    holders: Mapping[int, Mapping[int, int]],
    firsts: Mapping[int, int],
) -> Iterator[Note]:
    """A note for each call or wait, from those at the cause outwards."""
    sink, members, behind = device.sink, defaultdict(list), defaultdict(list)
    for task, first in firsts.items():
        members[first].append(task)
    for first in members:
        for holder in holders[first]:
            behind[firsts[holder]].append(first)
    queue = sorted({firsts[task] for task in roots})
    seen = set(queue)
    for first in queue:
        ranks = sorted(set(map(sink.rank_of, members[first])))
        text = (
            f"{numbered('rank', ranks)} wait{'s' * (len(ranks) == 1)} for {device.awaited(first)}"
        )
        if holders[first]:
            text += f", behind {numbered('task', sorted(holders[first]))}"
        if roots.intersection(members[first]):
            yield Note(first, text)
        # A rank's other streams only wait behind its call.
        elif sink.tasks[first].is_call or not set(map(sink.rank_of, holders[first])) <= {*ranks}:
            yield Note(first, f"a victim: {text}")
        queue += (later for later in dict.fromkeys(behind[first]) if later not in seen)
        seen.update(behind[first])


def _rank_states(
    device: DeviceState, culprits: set[int], firsts: Mapping[int, int]
) -> Iterator[RankState]:
    sink, calls = device.sink, device.communicators
    # A rank is shown at its call, where it has one.
    blocked = sorted(firsts, key=lambda task: sink.tasks[task].is_call)
    shown: dict[tuple[int, str], int] = {}
    places = {
        sink.rank_of(task): shown.setdefault((firsts[task], sink.tasks[task].op_type), task)
        for task in blocked
    }
    alike = defaultdict(list)
    for rank in sink.ranks:
        alike[places.get(rank), rank in culprits].append(rank)
    for (task, is_culprit), ranks in alike.items():
        state = RankState(ranks=ranks, status="finished", is_culprit=is_culprit, text="ended")
        if task is not None:
            state = replace(state, status="waiting", text=f"waits {_activity(device, task)}")
        if task is not None and sink.tasks[task].is_call:
            state = replace(
                state, group=calls.call(task).group, waits_for=calls.missing_ranks(task)
            )
        yield state
