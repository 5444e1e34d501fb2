"""Lines up the ranks' calls by route, and counts how far each rank has got."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from runtime.readers.flight_recorder.groups import Group
from runtime.readers.flight_recorder.history import Call, History, Signature
from runtime.sink.recording import Counters, Route

# A rank can finish the others before its peers have joined.
_NEED_ALL = ("all_reduce", "all_gather", "reduce_scatter", "all_to_all", "barrier", "recv")


class Traffic(NamedTuple):
    route: Route
    # By rank, then by number.
    calls: dict[int, dict[int, Call]]
    # The first call on which the members disagree.
    mismatch: int | None = None


def collective_routes(
    histories: Mapping[int, History], groups: Mapping[str, Group], hides_failures: bool
) -> Iterator[Traffic]:
    mixed = set().union(*(history.mixed for history in histories.values()))
    for name, group in groups.items():
        present = [rank for rank in group.members if rank in histories]
        calls = {rank: histories[rank].collectives.get(name, {}) for rank in present}
        if not any(calls.values()):
            continue
        signatures, mismatch = _compare(calls)
        issued = {}
        for rank, own in calls.items():
            history, status = histories[rank], group.status.get(rank)
            if status and name in mixed and status.last_enqueued_collective >= 0:
                status = None
            if own or history.is_whole:
                issued[rank] = max(own, default=0)
            elif status:
                issued[rank] = max(status.last_enqueued_collective, 0)
            # gloo's count of finished calls may stay behind for good.
            if status and not (history.is_whole or (hides_failures and history.entries)):
                _add_lost_calls(own, name, max(status.last_completed_collective, 0), issued[rank])
        progress, fewest = [], min(issued.values())
        for rank, count in issued.items():
            history, own, proven = histories[rank], calls[rank], count
            if hides_failures and count in own and own[count].order == history.entries - 1:
                # Only by going on does such a rank show that its call did not fail.
                proven -= 1
                if own[count].is_finished and count > fewest:
                    own[count].is_finished, own[count].has_failed = False, True
            elif name in mixed and history.is_filtered and not history.is_whole:
                # Earlier unfinished calls may have left the buffer, and no counter would tell.
                proven = 0
            progress.append(_counters(rank, own, count, signatures, proven))
        route = Route(
            group=name,
            description=group.description,
            members=group.members,
            is_exact=group.is_listed,
            progress=tuple(progress),
        )
        yield Traffic(route, calls, mismatch)


def _add_lost_calls(own: dict[int, Call], group: str, completed: int, issued: int) -> None:
    """The counters may show unfinished calls whose entries are gone."""
    first = min(own, default=issued + 1)
    if completed + 1 < first and not (own and own[first].is_finished):
        own |= {n: Call(group, n, Signature(""), False, -1) for n in (completed + 1, first - 1)}


def _compare(calls: Mapping[int, Mapping[int, Call]]) -> tuple[dict[int, Signature], int | None]:
    signatures: dict[int, Signature] = {}
    differing = {
        number
        for own in calls.values()
        for number, call in own.items()
        if signatures.setdefault(number, call.signature) != call.signature
    }
    return signatures, min(differing, default=None)


def _counters(
    rank: int,
    own: Mapping[int, Call],
    issued: int,
    signatures: Mapping[int, Signature],
    proven: int,
) -> Counters:
    finished = min((n - 1 for n, call in own.items() if not call.is_finished), default=issued)
    synchronized = min(finished, proven)
    while synchronized in signatures and signatures[synchronized].op not in _NEED_ALL:
        synchronized -= 1
    return Counters(rank=rank, issued=issued, finished=finished, synchronized=synchronized)


def transfer_routes(
    histories: Mapping[int, History], groups: Mapping[str, Group]
) -> Iterator[Traffic]:
    """A rank numbers all its transfers together, so those of each pair are counted afresh."""
    transfers = [(rank, call) for rank, own in histories.items() for call in own.transfers]
    # Only a communicator of the whole group numbers an end higher than 1.
    shared = {call.group for _, call in transfers if max(call.signature.ends, default=0) > 1}
    places = {name: {r: at for at, r in enumerate(g.members)} for name, g in groups.items()}
    found: defaultdict[tuple[str, tuple[int, ...]], defaultdict[int, list[Call]]]
    found = defaultdict(lambda: defaultdict(list))
    for rank, call in transfers:
        group = groups[call.group]
        peer = _peer(call, places[call.group][rank], len(group.members), call.group in shared)
        ends: tuple[int, ...] = (rank,)
        if peer is not None and group.is_listed:
            ends += (group.members[peer],)
        found[call.group, ends if call.signature.op == "send" else ends[::-1]][rank].append(call)
    has_hidden_peers = {name for name, ends in found if len(ends) == 1}
    for (name, ends), by_rank in found.items():
        is_exact = name not in has_hidden_peers and all(
            rank in histories and histories[rank].is_whole for rank in ends
        )
        calls = {
            rank: dict(enumerate((c for c in by_rank[rank] if is_exact or not c.is_finished), 1))
            for rank in ends
            if rank in histories
        }
        route = Route(
            group=name,
            description=groups[name].description,
            members=ends,
            is_transfer=True,
            is_exact=is_exact,
            progress=tuple(
                _counters(rank, own, len(own), {n: c.signature for n, c in own.items()}, len(own))
                for rank, own in calls.items()
            ),
        )
        yield Traffic(route, calls)


def _peer(call: Call, place: int, size: int, is_shared: bool) -> int | None:
    """Its place in the group. A communicator for one pair calls the lower rank 0, the other 1."""
    if not call.signature.ends:
        return 1 - place if size == 2 else None
    own, peer = call.signature.ends
    if own == place != peer and peer < size and (is_shared or call.is_batched):
        return peer
    possible = range(place) if own else range(place + 1, size)
    return possible[0] if len(possible) == 1 else None
