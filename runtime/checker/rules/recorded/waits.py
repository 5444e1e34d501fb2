"""The wait-for graph of a recorded job: the call that each rank is in, and who holds it up."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from runtime.sink.recording import Recording, Route


@dataclass(frozen=True, slots=True)
class Holders:
    """The members that keep one call from finishing."""

    # They have not issued it.
    lacking: list[int] = field(default_factory=list)
    # They have issued it, behind another unfinished call.
    queued: list[int] = field(default_factory=list)
    # The dumps do not say.
    unknown: list[int] = field(default_factory=list)

    @property
    def ranks(self) -> list[int]:
        return sorted((*self.lacking, *self.queued, *self.unknown))


class Waits:
    def __init__(self, recording: Recording, ranks: tuple[int, ...]) -> None:
        self.recording, self.calls, self.routes = recording, recording.calls, recording.routes
        self.ranks = ranks
        # By route: the last call that every member must have joined, since some member finished it.
        self.joined = [
            max((counters.synchronized for counters in route.counters.values()), default=0)
            for route in self.routes
        ]
        # Their dumps were written before calls that they went on to make.
        self.outdated = {
            rank
            for route, joined in zip(self.routes, self.joined, strict=True)
            for rank, counters in route.counters.items()
            if counters.issued < joined
        }
        self.unknown = {*recording.absent, *self.outdated}
        # By rank: its last task, and its unfinished ones. It stands in the first of those, while
        # its host may have issued many more.
        self.last = {call.rank: task for task, call in enumerate(self.calls)}
        self.pending: dict[int, list[int]] = {}
        # By route and number: that call's task on each rank.
        self.matched: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for task, call in enumerate(self.calls):
            self.matched[call.route, call.number].append(task)
            if call.state != "finished" and call.rank not in self.unknown:
                self.pending.setdefault(call.rank, []).append(task)
        self._holders: dict[tuple[int, int], Holders] = {}
        self._heads: dict[tuple[int, int], set[tuple[int, int]]] = {}

    def route(self, task: int) -> Route:
        return self.routes[self.calls[task].route]

    def key(self, task: int) -> tuple[int, int]:
        return self.calls[task].route, self.calls[task].number

    def is_passed(self, task: int) -> bool:
        """Whether a peer has finished it, or a later call, with this rank's help."""
        return self.calls[task].number <= self.joined[self.calls[task].route]

    def holders(self, task: int) -> Holders:
        if (key := self.key(task)) not in self._holders:
            self._holders[key] = self._find_holders(task)
        return self._holders[key]

    def _find_holders(self, task: int) -> Holders:
        route, number, holders = self.route(task), self.calls[task].number, Holders()
        inside = sum(c.finished < number <= c.issued for c in route.counters.values())
        for rank in route.members:
            counters = route.counters.get(rank)
            if rank in self.unknown:
                holders.unknown.append(rank)
            elif counters is None:
                # A rank with nothing unfinished has not joined a call that most members are in.
                is_out = rank not in self.pending and 2 * inside > len(route.members)
                (holders.lacking if is_out else holders.unknown).append(rank)
            elif counters.issued < number:
                holders.lacking.append(rank)
            elif counters.finished < number and self._is_elsewhere(rank, task):
                holders.queued.append(rank)
        return holders

    def _is_elsewhere(self, rank: int, task: int) -> bool:
        return rank in self.pending and self.key(self.pending[rank][0]) != self.key(task)

    @cached_property
    def missed(self) -> dict[int, int]:
        """By rank: another rank's unfinished task whose call it has not issued."""
        missed: dict[int, int] = {}
        heads = sorted((tasks[0] for tasks in self.pending.values()), key=self.key)
        tasks = [*heads, *(task for tasks in self.pending.values() for task in tasks)]
        firsts: dict[tuple[int, int], int] = {}
        # A collective says more than a transfer, which may have been posted ahead of time.
        for task in sorted(tasks, key=lambda task: self.route(task).is_transfer):
            firsts.setdefault(self.key(task), task)
        for task in firsts.values():
            for rank in self.holders(task).lacking:
                missed.setdefault(rank, task)
        return missed

    def waiting_in(self, task: int) -> list[int]:
        """The ranks on which the same call is unfinished."""
        number, counters = self.calls[task].number, self.route(task).counters
        return sorted(rank for rank, c in counters.items() if c.finished < number <= c.issued)

    def heads_with(self, task: int) -> set[tuple[int, int]]:
        """The calls in which those ranks stand that have also issued this one."""
        if (key := self.key(task)) not in self._heads:
            ranks = filter(self.pending.__contains__, self.waiting_in(task))
            self._heads[key] = {self.key(self.pending[rank][0]) for rank in ranks}
        return self._heads[key]
