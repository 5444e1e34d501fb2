"""What a real job's flight recorders say: how far each rank got, and in which calls it stands."""

from functools import cached_property
from typing import Literal

from msgspec import Struct

from runtime.errors import InputError
from runtime.graph.groups import Rank


class _Record(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Counters(_Record, frozen=True, kw_only=True):
    """How many of a route's calls one rank has made."""

    rank: Rank
    issued: int
    finished: int
    # The last call that it finished and that no rank can finish unless all have joined.
    synchronized: int


class Route(_Record, frozen=True, kw_only=True, dict=True):
    """Calls match by number within a route: a group's collectives, or one sender and receiver."""

    group: str
    # What the program calls the group, if anything.
    description: str = ""
    # For a transfer: the sender, then the receiver. Its own rank alone, if the peer is hidden.
    members: tuple[Rank, ...]
    is_transfer: bool = False
    # False if a group may have more members, or if only unfinished transfers could be counted.
    is_exact: bool = True
    # Of the members whose dumps show them.
    progress: tuple[Counters, ...]

    @cached_property
    def counters(self) -> dict[int, Counters]:
        return {counters.rank: counters for counters in self.progress}


class RecordedCall(_Record, frozen=True, kw_only=True):
    rank: Rank
    # A position in `Recording.routes`.
    route: int
    number: int
    # Empty if only the counters show the call.
    op: str
    # The dtype and count, where all members must give the same.
    operands: str = ""
    state: Literal["finished", "unfinished", "failed"]
    # The user's `file:line`.
    source: str = ""


class Recording(_Record, frozen=True, kw_only=True):
    # How many entries the dumps held.
    entries: int
    routes: tuple[Route, ...]
    # One for each task of the sink: the calls that tell something, in each rank's order.
    calls: tuple[RecordedCall, ...]
    # The ranks that have no dump that could be used.
    absent: tuple[Rank, ...] = ()
    # As in gloo, a call that failed looks like one that finished.
    hides_failures: bool = False
    # The ranks that may be in a call whose entry is not in the dump.
    lost_calls: tuple[Rank, ...] = ()
    # The ranks that are known to make sends or receives which leave no entry, as gloo's do.
    unrecorded_transfers: tuple[Rank, ...] = ()

    def validate(self, ranks: tuple[int, ...], task_count: int) -> None:
        known, routes = {*ranks, *self.absent}, dict(enumerate(self.routes))
        fits = (
            len(self.calls) == task_count
            and len(known) == len(ranks) + len(self.absent)
            and all({*route.counters} <= {*route.members} <= known for route in self.routes)
            and all(c.route in routes and c.rank in routes[c.route].counters for c in self.calls)
            and {call.rank for call in self.calls} <= set(ranks)
        )
        if not fits:
            problem = "it does not fit the tasks and ranks, which record a real job"
            cure = "Read the dumps again, unedited."
            raise InputError("Field 'recording'", problem, cure, path=("recording",))
