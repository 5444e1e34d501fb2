"""A communicator matches its members' calls in the order of their posts.

A call takes two steps. Its post reads the inputs. Its completion waits until every peer has posted
the matching call, and writes the outputs. Calls that match but disagree never complete.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

from runtime.device.channel import ChannelKind, Deadlock, Dependency, Explanation, Link
from runtime.device.collectives import exchange
from runtime.device.past import Past
from runtime.device.snapshots import Part
from runtime.device.stream import BLOCKED, NEVER, NO_OUTCOME, POSTED
from runtime.graph.types import Array
from runtime.sink.call_wording import Signature, call_words, mismatch, missing_call
from runtime.sink.calls import (
    ROOTED_OPS,
    CallTaskInfo,
    CollectiveTaskInfo,
    PeerTaskInfo,
)
from runtime.sink.channels import Channel
from runtime.sink.issue_order import issue_order
from runtime.sink.wording import numbered


class Route(NamedTuple):
    """Calls match within one route: a group's collectives, or one direction between two ranks."""

    group: str
    # For a transfer: the sender, the receiver and the tag.
    transfer: tuple[int, ...] = ()


class Post(NamedTuple):
    task: int
    signature: Signature
    # Its inputs, or None if they are unknown.
    arrays: tuple[Array, ...] | None
    time: float


class Match(NamedTuple):
    # When the last member posted; NEVER if they disagree.
    time: float
    arrays: tuple[Array, ...] | None
    # Where they disagree: each member's task and signature.
    conflict: tuple[tuple[int, Signature], ...] = ()


class Communicators(ChannelKind, name="communicator"):
    carries_data = True
    woken: list[int]

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.woken = []
        # By lane: the call that is in flight, before and after it is matched.
        self.posts: dict[int, Post] = {}
        self.matches: dict[int, Match] = {}
        # By route and rank: the lanes whose posts are not matched yet, the oldest first.
        self._unmatched: dict[tuple[Route, int], tuple[int, ...]] = {}
        # By route: how many ranks have such a post.
        self._arrived = Counter[Route]()
        # By task, for NCCL calls that follow one on another stream: when it completed.
        self.completed: dict[int, float] = {}

    def call(self, index: int) -> CallTaskInfo:
        return cast(CallTaskInfo, self.sink.tasks[index])

    @cached_property
    def routes(self) -> dict[int, Route]:
        """By task."""
        routes = {}
        for index in (index for users in self.users.values() for index in users):
            call, ends = self.call(index), tuple(self.sink.participants(index))
            transfer = (*ends, call.tag) if isinstance(call, PeerTaskInfo) else ()
            routes[index] = Route(call.group, transfer)
        return routes

    @cached_property
    def _calls(self) -> dict[tuple[Route, int], list[int]]:
        """By route and rank."""
        calls = defaultdict(list)
        for index, route in self.routes.items():
            calls[route, self.sink.rank_of(index)].append(index)
        return dict(calls)

    @cached_property
    def issued_after(self) -> dict[int, int]:
        return issue_order(self.sink)

    @cached_property
    def issued_before(self) -> dict[int, int]:
        return {earlier: later for later, earlier in self.issued_after.items()}

    def state(self) -> Iterable[Part]:
        for held in self.posts, self.matches:
            yield Part(held, "time", partial(_field, held, "time"))
            for group in self.users:
                channel = Channel(self.name, group)
                yield Part(held, "data", partial(self._arrays, held, group), channel)
        yield Part(self.posts, key=partial(_field, self.posts, "signature"))
        yield Part(self.matches, key=partial(_field, self.matches, "conflict"))
        yield Part(self._unmatched)
        # It follows from the one above.
        yield Part(self._arrived, "report")
        yield Part(self.completed, key=lambda: sorted(self.completed))
        yield Part(self.completed, "time")

    def post(self, lane: int, post: Post) -> None:
        route, rank = self.routes[post.task], self.sink.rank_of(post.task)
        self.posts[lane], earlier = post, self._unmatched.get((route, rank), ())
        self._unmatched[route, rank] = (*earlier, lane)
        self._arrived[route] += not earlier
        ranks = self.sink.participants(post.task)
        if self._arrived[route] == len(ranks):
            lanes = [self._take(route, rank) for rank in ranks]
            posts = [self.posts.pop(lane) for lane in lanes]
            self.matches.update(zip(lanes, self._matched(posts), strict=True))
            self.woken += lanes

    def _take(self, route: Route, rank: int) -> int:
        first, *later = self._unmatched.pop((route, rank))
        if later:
            self._unmatched[route, rank] = tuple(later)
        else:
            self._arrived[route] -= 1
        return first

    def _matched(self, posts: list[Post]) -> list[Match]:
        call, time = self.call(posts[0].task), max(post.time for post in posts)
        if not Signature.agree([post.signature for post in posts]):
            conflict = tuple((post.task, post.signature) for post in posts)
            return [Match(NEVER, None, conflict)] * len(posts)
        sources = [posts[place].arrays for place in _flow(call, len(posts))[0]]
        known = [arrays for arrays in sources if arrays is not None]
        if len(known) < len(sources):
            return [Match(time, None)] * len(posts)
        if not isinstance(call, CollectiveTaskInfo) or call.op in ("broadcast", "barrier"):
            return [Match(time, known[0])] * len(posts)
        results = [exchange(call, arrays) for arrays in zip(*known, strict=True)]
        return [Match(time, arrays) for arrays in zip(*results, strict=True)]

    def _arrays(self, held: dict[int, Any], group: str) -> dict[int, Any]:
        cursors = self.control.cursors
        return {
            at: item.arrays for at, item in held.items() if self.call(cursors[at]).group == group
        }

    def matched_steps(self, past: Past) -> Iterator[tuple[list[int], list[int | None]]]:
        """For each matched call: its members' posts, and those completions that have come."""
        waiting: defaultdict[tuple[Route, int], deque[int]] = defaultdict(deque)
        arrived, calls, completions = Counter[Route](), [], {}
        in_flight: dict[int, int] = {}
        for entry, index, outcome in self.uses(past):
            if outcome == NO_OUTCOME and index in in_flight:
                completions[in_flight.pop(index)] = entry
            elif outcome == POSTED:
                route, in_flight[index] = self.routes[index], entry
                (queue := waiting[route, self.sink.rank_of(index)]).append(entry)
                arrived[route] += len(queue) == 1
                if arrived[route] == len(ranks := self.sink.participants(index)):
                    calls.append([waiting[route, rank].popleft() for rank in ranks])
                    arrived[route] = sum(bool(waiting[route, rank]) for rank in ranks)
        return ((posts, list(map(completions.get, posts))) for posts in calls)

    def releases(self, past: Past) -> Iterator[Link]:
        """From the post that came last in simulated time, which the others waited for."""
        for posts, completions in self.matched_steps(past):
            last = max(posts, key=past.ends.__getitem__)
            ends = (end for post, end in zip(posts, completions, strict=True) if post != last)
            yield from ((last, end) for end in ends if end is not None)
        yield from self._issue_order(past)

    def dependencies(self, past: Past, *, blocking: bool) -> Iterator[Dependency]:
        """A library may finish a call once its data has come, so only the flow of data is sure."""
        for posts, completions in self.matched_steps(past):
            sources, targets = _flow(self.call(past.tasks[posts[0]]), len(posts))
            signals = tuple(posts if blocking else (posts[place] for place in sources))
            ends = completions if blocking else (completions[place] for place in targets)
            yield from ((signals, end) for end in ends if end is not None)
        yield from (((signal,), post) for signal, post in self._issue_order(past))

    def _issue_order(self, past: Past) -> Iterator[Link]:
        completions: dict[int, int] = {}
        for entry, index, outcome in self.uses(past) if self.issued_after else ():
            if outcome == NO_OUTCOME:
                completions[index] = entry
            elif outcome == POSTED and index in self.issued_after:
                yield completions[self.issued_after[index]], entry

    def conflicts(self, past: Past) -> Iterator[Link]:
        """A rank's post follows the latest step of each of its streams on that communicator."""
        latest: dict[tuple[str, int], dict[int, int]] = {}
        for entry, index, outcome in self.uses(past):
            lanes = latest.setdefault((self.routes[index].group, self.sink.rank_of(index)), {})
            if outcome == POSTED and index not in self.issued_after:
                yield from ((earlier, entry) for earlier in lanes.values())
            if outcome != BLOCKED:
                lanes[self.sink.lanes[index]] = entry

    def queued_behind(self, index: int) -> int | None:
        """For a blocked call that has yet to post: the call that NCCL runs first."""
        lane = self.sink.lanes[index]
        return None if lane in self.posts or lane in self.matches else self.issued_after.get(index)

    def needed_signals(self, index: int) -> list[Sequence[int]]:
        if self.sink.lanes[index] not in self.posts:
            return [[self.issued_after[index]]] if index in self.issued_after else []
        route = self.routes[index]
        return [self._calls.get((route, rank), ()) for rank in self.missing_ranks(index)]

    def missing_ranks(self, index: int) -> list[int]:
        """The ranks that a posted call still waits for."""
        route, lane = self.routes[index], self.sink.lanes[index]
        lanes = self._unmatched.get((route, self.sink.rank_of(index)), ())
        if lane not in lanes:
            return []
        place, ranks = lanes.index(lane), self.sink.participants(index)
        return [rank for rank in ranks if len(self._unmatched.get((route, rank), ())) <= place]

    def stuck_with(self, index: int) -> Hashable:
        lane, route = self.sink.lanes[index], self.routes[index]
        if match := self.matches.get(lane):
            return id(match)
        lanes = self._unmatched.get((route, self.sink.rank_of(index)), ())
        return (route, lanes.index(lane)) if lane in lanes else index

    def certain_cause(self, index: int, deadlock: Deadlock) -> Explanation | None:
        match = self.matches.get(self.sink.lanes[index])
        if match is None:
            return None
        headline, ranks = mismatch(self.sink, match.conflict, self._count(index, deadlock.past))
        return Explanation("collective_mismatch", "whose members disagree", (), headline, ranks)

    def why_stuck(self, index: int, deadlock: Deadlock) -> Explanation:
        route, sink, missing = self.routes[index], self.sink, self.missing_ranks(index)
        calls = {rank: self._calls.get((route, rank), ()) for rank in missing}
        gone = [rank for rank in missing if deadlock.ahead.isdisjoint(calls[rank])]
        waiting = [rank for rank in sink.participants(index) if rank not in calls]
        running = {sink.rank_of(task) for task in self.control.cursors if task >= 0}
        done = [t for t in self._calls[route, sink.rank_of(index)] if deadlock.past.passes[t]]
        count = self._count(index, deadlock.past)
        headline = missing_call(sink, index, done, count, gone, waiting, running.isdisjoint(gone))
        text = f"which {numbered('rank', gone)} will never call"
        return Explanation("missing_call", text, (), headline, gone)

    def awaited(self, index: int) -> str:
        if self.sink.lanes[index] in self.matches and self.matches[self.sink.lanes[index]].conflict:
            return f"a call on group {self.routes[index].group!r} whose members disagree"
        if (earlier := self.queued_behind(index)) is not None:
            return f"task {earlier}, which NCCL runs before task {index}"
        call = call_words(self.sink, index)
        missing = [] if self.routes[index].transfer else self.missing_ranks(index)
        return f"{numbered('rank', missing)} in {call}" if missing else call

    def _count(self, index: int, past: Past) -> int:
        """How many calls its rank has completed on its route."""
        return int(past.passes[self._calls[self.routes[index], self.sink.rank_of(index)]].sum())


def _field(held: dict[int, Any], name: str) -> dict[int, Hashable]:
    return {lane: getattr(item, name) for lane, item in held.items()}


def _flow(call: CallTaskInfo, size: int) -> tuple[Sequence[int], Sequence[int]]:
    """The participants that data comes from, and those that it goes to."""
    if not isinstance(call, CollectiveTaskInfo):
        return [0], [1]
    everyone, root = range(size), [call.root]
    if call.op not in ROOTED_OPS:
        return everyone, everyone
    return (root, everyone) if call.op in ("broadcast", "scatter") else (everyone, root)
