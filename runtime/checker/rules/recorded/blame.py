"""Decides who began a recorded hang. A rank whose part the dumps leave open is only a suspect."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from runtime.checker.rules.recorded.waits import Waits
from runtime.graph.strong_components import strong_components

# Why a rank is only a suspect.
Doubt: TypeAlias = Literal[
    "unknown", "lost", "failed", "transfer", "shared", "cycle", "behind", "unlisted", "mismatch"
]
# A rank, or a call by its route and number.
Vertex: TypeAlias = int | tuple[int, int]


@dataclass(frozen=True, slots=True)
class Mismatch:
    # The tasks of one call, by what they ask for, with the smallest camp first.
    camps: list[list[int]]
    # Empty unless one camp would be the largest whatever the other members called.
    minority: list[int]


@dataclass(kw_only=True)
class Blame:
    mismatches: list[Mismatch]
    # By rank: the task of another rank, whose call it never issued.
    never_issued: dict[int, int] = field(default_factory=dict)
    # By rank: its own task, which a peer got past.
    never_finished: dict[int, int] = field(default_factory=dict)
    cycles: list[list[int]] = field(default_factory=list)
    suspects: dict[int, Doubt] = field(default_factory=dict)

    @property
    def culprits(self) -> list[int]:
        groups = (*self.cycles, *(mismatch.minority for mismatch in self.mismatches))
        return sorted({*self.never_issued, *self.never_finished}.union(*groups))


def blame_of(waits: Waits) -> Blame:
    mismatches = sorted(_mismatches(waits), key=lambda found: not found.minority)
    blame = Blame(mismatches=mismatches)
    heads = {waits.key(tasks[0]): tasks[0] for tasks in waits.pending.values()}
    for task in heads.values():
        # A call that was only taken to have failed is explained by an older dump.
        excused = waits.outdated if waits.calls[task].state == "failed" else set()
        awaited = waits.unknown.intersection(waits.holders(task).unknown) - excused
        blame.suspects |= dict.fromkeys(awaited, "unknown")
    _blame_idle(waits, blame)
    _blame_left_behind(waits, blame)
    _blame_cycles(waits, blame)
    # Once calls are paired wrongly, any member may seem to be ahead, behind or gone.
    shifted = {rank for found in mismatches for rank in waits.route(found.camps[0][0]).members}
    for ranks in blame.never_issued, blame.never_finished:
        for rank in shifted.intersection(ranks):
            del ranks[rank]
            blame.suspects[rank] = "mismatch"
    blame.cycles = [cycle for cycle in blame.cycles if shifted.isdisjoint(cycle)]
    if not mismatches:
        _suspect_waiters(waits, blame)
    for rank in blame.culprits:
        blame.suspects.pop(rank, None)
    return blame


def _mismatches(waits: Waits) -> Iterator[Mismatch]:
    """The first of each group."""
    seen = set()
    for (position, _), tasks in sorted(waits.matched.items()):
        route, by_signature = waits.routes[position], defaultdict(list)
        for task in tasks:
            if (call := waits.calls[task]).op:
                by_signature[call.op, call.operands].append(task)
        if route.is_transfer or len(by_signature) < 2 or position in seen:
            continue
        seen.add(position)
        *smaller, largest = camps = sorted(by_signature.values(), key=len)
        unseen = len(route.members) - sum(map(len, camps))
        unseen += 0 if route.is_exact else len(waits.recording.absent)
        is_clear = len(largest) >= len(smaller[-1]) + max(unseen, 1)
        minority = [waits.calls[task].rank for camp in smaller for task in camp]
        yield Mismatch(camps, sorted(minority) if is_clear else [])


def _blame_idle(waits: Waits, blame: Blame) -> None:
    """A rank that is in no call has nobody to wait for, as far as the recorder sees."""
    senders = set(waits.recording.unrecorded_transfers)
    possible_peers = (senders - waits.pending.keys()) | waits.unknown
    for rank, task in sorted(waits.missed.items()):
        if rank in waits.pending:
            continue
        if rank in waits.recording.lost_calls:
            blame.suspects[rank] = "lost"
        elif rank in senders and len(possible_peers) > 1:
            blame.suspects[rank] = "transfer"
        elif _may_have_failed(waits, rank):
            blame.suspects[rank] = "failed"
        else:
            blame.never_issued[rank] = task


def _may_have_failed(waits: Waits, rank: int) -> bool:
    """Whether its last call may have ended in an error, because a member died."""
    if not waits.recording.hides_failures or rank not in waits.last:
        return False
    route, call = waits.route(task := waits.last[rank]), waits.calls[task]
    has_gone_on = (
        counters.finished >= call.number
        and waits.key(waits.last.get(peer, task)) != waits.key(task)
        for peer, counters in route.counters.items()
    )
    may_lack_member = not route.is_exact and (bool(waits.unknown) or len(route.members) == 1)
    return (may_lack_member or not waits.unknown.isdisjoint(route.members)) and not any(has_gone_on)


def _blame_left_behind(waits: Waits, blame: Blame) -> None:
    """A device that fails leaves calls unfinished that its peers have got past."""
    passed = {rank: list(filter(waits.is_passed, own)) for rank, own in waits.pending.items()}
    # With nobody held up, the calls were merely in flight.
    if all(passed.values()):
        return
    for rank, tasks in passed.items():
        if not tasks:
            continue
        # One that fails in the middle of a call lets some peers finish it, and holds others.
        first, call = tasks[0], waits.calls[tasks[0]]
        is_alone = not waits.holders(first).unknown and waits.waiting_in(first) == [rank]
        if len(tasks) > 1 or call.number < waits.joined[call.route] or is_alone:
            blame.never_finished[rank] = first
        else:
            blame.suspects[rank] = "shared"


def _blame_cycles(waits: Waits, blame: Blame) -> None:
    for cycle in _closed_cycles(waits, blame):
        heads = [waits.pending[rank][0] for rank in cycle]
        transfers = [task for task in heads if waits.route(task).is_transfer]
        # A rank may post a transfer ahead of time, and then stop.
        stopped = [rank for rank in cycle if _has_only_posted(waits, rank)]
        has_entries = all(waits.calls[task].op for task in heads)
        if not has_entries or not set(cycle).isdisjoint(waits.recording.lost_calls):
            blame.suspects |= dict.fromkeys(cycle, "lost")
        elif 0 < len(stopped) < len(cycle):
            blame.never_issued |= {rank: waits.missed[rank] for rank in stopped}
        elif all(waits.route(t).is_exact and waits.holders(t).lacking for t in transfers):
            blame.cycles.append(cycle)
        else:
            blame.suspects |= dict.fromkeys(cycle, "cycle")


def _has_only_posted(waits: Waits, rank: int) -> bool:
    """It has only transfers unfinished, and most of a group have gone on to a collective."""
    if rank not in waits.missed or (route := waits.route(waits.missed[rank])).is_transfer:
        return False
    is_few = 2 * len(waits.waiting_in(waits.missed[rank])) > len(route.members)
    return is_few and all(waits.route(task).is_transfer for task in waits.pending[rank])


def _closed_cycles(waits: Waits, blame: Blame) -> Iterator[list[int]]:
    """Ranks that wait for each other, and for no other rank that left a dump."""
    graph: dict[Vertex, list[Vertex]] = {rank: [] for rank in waits.ranks}
    for rank, (head, *_) in waits.pending.items():
        if rank not in blame.never_finished and not waits.is_passed(head):
            graph[rank] = [key := waits.key(head)]
            if key not in graph:
                graph[key] = [*waits.holders(head).lacking, *waits.holders(head).queued]
    leaders, parts = strong_components(graph), defaultdict(list)
    for vertex, leader in leaders.items():
        parts[leader].append(vertex)
    for leader, part in parts.items():
        is_closed = all(leaders[target] == leader for vertex in part for target in graph[vertex])
        if is_closed and len(ranks := sorted(v for v in part if isinstance(v, int))) > 1:
            yield ranks


def _suspect_waiters(waits: Waits, blame: Blame) -> None:
    """Ranks inside a call that others wait for, where the call alone does not explain that."""
    for rank, missed in waits.missed.items():
        if rank not in waits.pending:
            continue
        head = waits.pending[rank][0]
        if not waits.route(head).is_exact and not waits.route(head).is_transfer:
            if not waits.holders(head).ranks:
                blame.suspects.setdefault(rank, "unlisted")
        elif not waits.is_passed(head) and waits.key(head) in waits.heads_with(missed):
            blame.suspects.setdefault(rank, "behind")
