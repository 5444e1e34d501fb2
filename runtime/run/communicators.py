"""The state of a run's communicators."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from runtime.device.channels.communicators import Route
from runtime.device.past import Past
from runtime.device.state import DeviceState
from runtime.run.state import CommunicatorState, PendingCall


def communicator_states(device: DeviceState, past: Past) -> list[CommunicatorState]:
    sink, kind = device.sink, device.communicators
    pending = defaultdict(list)
    for call in _pending_calls(device):
        pending[kind.routes[call.tasks[0]].group].append(call)
    completed = _completed_calls(device, past)
    return [
        CommunicatorState(
            group=group,
            library=sink.library(group),
            members=list(sink.members(group)),
            completed=completed[group],
            pending=pending[group],
        )
        for group in kind.users
    ]


def _completed_calls(device: DeviceState, past: Past) -> Counter[str]:
    """By group. A call counts once all of its ranks have completed it."""
    sink, routes = device.sink, device.communicators.routes
    by_rank: defaultdict[Route, Counter[int]] = defaultdict(Counter)
    examples = {}
    for (index, route), passes in zip(routes.items(), past.passes[list(routes)], strict=True):
        if passes:
            by_rank[route][sink.rank_of(index)] += int(passes)
            examples[route] = index
    completed = Counter[str]()
    for route, counts in by_rank.items():
        completed[route.group] += min(counts[rank] for rank in sink.participants(examples[route]))
    return completed


def _pending_calls(device: DeviceState) -> Iterator[PendingCall]:
    sink, kind = device.sink, device.communicators
    calls: defaultdict[Hashable, list[int]] = defaultdict(list)
    for lane, match in kind.matches.items():
        index = device.cursors[lane]
        calls[kind.routes[index], "matched", match.time, match.conflict[:1]].append(index)
    # A rank's nth waiting post will be matched with the nth of each other rank.
    places = Counter[tuple[Route, int]]()
    for post in kind.posts.values():
        places[key := (kind.routes[post.task], sink.rank_of(post.task))] += 1
        calls[key[0], "waiting", places[key]].append(post.task)
    for tasks in sorted(map(sorted, calls.values())):
        matched = kind.matches.get(sink.lanes[tasks[0]])
        awaited = kind.missing_ranks(tasks[0])
        yield PendingCall(
            operation=kind.call(tasks[0]).operation,
            tasks=tasks,
            posted=sorted(set(sink.participants(tasks[0])).difference(awaited)),
            awaited=sorted(awaited),
            mismatched=bool(matched and matched.conflict),
        )
