"""Works out each group's members, and which of a rank's counters belongs to which group."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from runtime.errors import InputError
from runtime.graph.groups import MAX_RANKS
from runtime.readers.flight_recorder.dump_file import GroupStatus
from runtime.readers.flight_recorder.history import History
from runtime.readers.limits import check_node_limit

_DEFAULT = "default_pg"


@dataclass(kw_only=True)
class Group:
    description: str
    members: tuple[int, ...] = ()
    # False if it is only known who has called it.
    is_listed: bool = True
    # By rank.
    status: dict[int, GroupStatus] = field(default_factory=dict)


def find_groups(
    histories: Mapping[int, History], unread: set[int]
) -> tuple[dict[str, Group], tuple[int, ...]]:
    """The groups that some entry names, and all the ranks of the job."""
    configs = [item for history in histories.values() for item in history.config.items()]
    lists = {text: _members(text) for text in {config.ranks for _, config in configs}}
    listed = {name: lists[config.ranks] for name, config in configs if lists[config.ranks]}
    world = tuple(range(max(*histories, *unread, *map(max, filter(None, lists.values())), 0) + 1))
    callers, groups = defaultdict[str, set[int]](set), {}
    for rank, history in histories.items():
        for name, description in history.groups.values():
            callers[name].add(rank)
            groups[name] = Group(description="" if description == "undefined" else description)
    memberships = 0
    for name, group in groups.items():
        group.members = listed.get(name, world if group.description == _DEFAULT else ())
        if not group.members:
            group.members, group.is_listed = tuple(sorted(callers[name])), False
        elif strangers := callers[name].difference(group.members):
            problem = f"it has calls on group {name!r}, which does not list it"
            cure = "Give the dumps of one job, each with its global rank last in its name."
            raise InputError(f"Rank {min(strangers)}", problem, cure)
        memberships += len(group.members)
        check_node_limit(memberships, "The job", "members in its groups")
    _assign_status(histories, groups)
    return groups, world


def _members(ranks: str | tuple[int, ...]) -> tuple[int, ...]:
    found = map(int, re.findall(r"\d{1,9}", ranks)) if isinstance(ranks, str) else ranks
    members = tuple(dict.fromkeys(found))
    if not all(0 <= rank < MAX_RANKS for rank in members):
        problem = f"a group has a rank that is not from 0 to {MAX_RANKS - 1:,}"
        raise InputError("Field 'pg_config'", problem, "Give the dumps of a smaller job.")
    return members


def _assign_status(histories: Mapping[int, History], groups: Mapping[str, Group]) -> None:
    # By group: a rank that has an entry on it, and its `pg_id` there.
    examples = {
        name: (h, pg_id) for h in histories.values() for pg_id, (name, _) in h.groups.items()
    }
    ids = {
        rank: {name: pg_id for pg_id, name in _names(h).items()} for rank, h in histories.items()
    }
    for name, group in groups.items():
        peer, peers_id = examples[name]
        for rank in filter(histories.__contains__, group.members):
            own, pg_id = histories[rank], ids[rank].get(name)
            unnamed = own.status.keys() - ids[rank].values()
            # Failing all else, ranks that made as many groups and used the same ids are alike.
            is_alike = own.status.keys() == peer.status.keys() and len(own.config) == len(
                peer.config
            )
            if (
                pg_id is None
                and peers_id in unnamed
                and (is_alike or group.description == _DEFAULT)
            ):
                pg_id = peers_id
            if pg_id in own.status:
                group.status[rank] = own.status[pg_id]
            elif pg_id is None and not unnamed and (own.status or not own.entries):
                # All its counters belong to other groups, so it has never called this one.
                group.status[rank] = GroupStatus()


def _names(history: History) -> dict[int, str]:
    """By `pg_id`. Both ids and names count up as groups are made, so they sort alike."""
    known = {pg_id: name for pg_id, (name, _) in history.groups.items()}
    names = history.config
    if len(names) == len(history.status) and all(re.fullmatch("[0-9]{1,9}", n) for n in names):
        in_order = dict(zip(sorted(history.status), sorted(names, key=int), strict=True))
        if known.items() <= in_order.items():
            return in_order
    return known
