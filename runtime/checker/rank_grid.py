"""A job's ranks against its groups, with both folded until the picture fits on a page."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from runtime.checker.findings import RankState, Report
from runtime.sink.sink import Sink
from runtime.text import ranges

T = TypeVar("T")

MOST_ROWS = 8
MOST_COLUMNS = 10
# Where nothing finer fits, longer chains of waits count as this long.
_LONGEST_CHAIN = 3
_ABSENT = RankState(ranks=[], status="absent", is_culprit=False, text="no file")


@dataclass(frozen=True, slots=True, kw_only=True)
class GridCell:
    members: int
    """How many of the row's ranks are in the column's groups."""
    waiting: int
    """How many of them are in a call there."""
    awaited: int
    """How many of them a call there waits for."""
    waits_for: list[int]
    """The indices of the rows that those in a call wait for."""


@dataclass(frozen=True, slots=True, kw_only=True)
class GridRow:
    ranks: list[int]
    """Its ranks, in order."""
    label: str
    """The same in brief, such as `0-3, 8`."""
    status: Literal["finished", "waiting", "stalled", "absent"] | None
    """Where they stand in a hang; null without one."""
    faults: list[str]
    """The kinds of error that blame them. A row that has any holds only culprits."""
    text: str
    """What the first of them is doing."""
    waits_for: str
    """The ranks that it waits for, in brief."""
    is_uniform: bool
    """`text` and `waits_for` hold for all of them."""
    cells: list[GridCell]
    """One for each column."""


@dataclass(frozen=True, slots=True, kw_only=True)
class GridColumn:
    groups: list[str]
    """The names of its groups."""
    members: str
    """The ranks of the first, in brief."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RankGrid:
    finding: int | None
    """The index of the hang that is drawn, if there is one."""
    rows: list[GridRow]
    """The culprits, then those that wait for them, and so on."""
    columns: list[GridColumn]
    """The groups, those nearest the culprits first."""


def rank_grid(sink: Sink, report: Report) -> RankGrid:
    """It is empty for a sink that is no job."""
    hang = next((at for at, found in enumerate(report.findings) if found.rank_states), None)
    absent = sink.recording.absent if sink.recording else sink.absent_ranks
    states = dict.fromkeys(absent if sink.ranks else (), _ABSENT)
    for state in () if hang is None else report.findings[hang].rank_states:
        states |= dict.fromkeys(state.ranks, state)
    faults: defaultdict[int, set[str]] = defaultdict(set)
    for finding in report.findings:
        for rank in finding.culprit_ranks:
            faults[rank].add(finding.kind)

    groups = _groups(sink)
    rows = _fold_ranks(sorted({*sink.ranks, *states}), groups, states, faults)
    row_of = {rank: row for row, ranks in enumerate(rows) for rank in ranks}
    columns = _fold_groups(groups, states, row_of)
    cells = [_cells({name: groups[name] for name in names}, states, row_of) for names in columns]
    return RankGrid(
        finding=hang,
        rows=[
            _row(ranks, states, faults, [column[row] for column in cells])
            for row, ranks in enumerate(rows)
        ],
        columns=[GridColumn(groups=names, members=ranges(groups[names[0]])) for names in columns],
    )


def _groups(sink: Sink) -> dict[str, Sequence[int]]:
    if not sink.recording:
        names = (*sink.groups, *sink.channel_tasks("communicator")) if sink.ranks else ()
        return {name: sink.members(name) for name in names}
    seen: defaultdict[str, set[int]] = defaultdict(set)
    for route in sink.recording.routes:
        seen[route.group].update(route.members)
    return {name: sorted(members) for name, members in seen.items() if members}


def _fold(items: Sequence[T], most: int, *keys: Callable[[T], Hashable]) -> list[list[T]]:
    """`items` grouped by the first key that gives at most `most` parts, or else by the last."""
    for key in keys:
        parts = defaultdict(list)
        for item in items:
            parts[key(item)].append(item)
        if len(parts) <= most:
            break
    return list(parts.values())


def _chain_lengths(states: Mapping[int, RankState], culprits: Iterable[int]) -> dict[int, int]:
    """By rank: the fewest waits that lead from it to a culprit, if any do."""
    waiters = defaultdict(list)
    for state in {id(state): state for state in states.values()}.values():
        for rank in state.waits_for:
            waiters[rank].append(state.ranks)
    lengths = dict.fromkeys(culprits, 0)
    pending = deque(lengths)
    while pending:
        rank = pending.popleft()
        for ranks in waiters[rank]:
            reached = [waiter for waiter in ranks if waiter not in lengths]
            lengths |= dict.fromkeys(reached, lengths[rank] + 1)
            pending += reached
    return lengths


def _fold_ranks(
    ranks: list[int],
    groups: Mapping[str, Sequence[int]],
    states: Mapping[int, RankState],
    faults: Mapping[int, set[str]],
) -> list[list[int]]:
    """A row never mixes culprits with others, nor ranks that differ in status."""
    lengths = defaultdict(lambda: len(ranks), _chain_lengths(states, faults))
    joined = defaultdict(list)
    for name, members in groups.items():
        for rank in members:
            joined[rank].append(name)

    def role(rank: int) -> Hashable:
        return rank in faults, rank in states and states[rank].status

    def state(rank: int) -> Hashable:
        return role(rank), id(states.get(rank))

    def activity(rank: int) -> Hashable:
        words = re.sub(r"\d+", "", states[rank].text) if rank in states else ""
        return role(rank), lengths[rank], words

    return _fold(
        sorted(ranks, key=lengths.__getitem__),
        MOST_ROWS,
        lambda rank: (state(rank), *joined[rank]),
        lambda rank: (state(rank), len(joined[rank])),
        lambda rank: state(rank) if rank in faults else activity(rank),
        activity,
        lambda rank: (role(rank), min(lengths[rank], _LONGEST_CHAIN)),
        role,
    )


def _fold_groups(
    groups: Mapping[str, Sequence[int]], states: Mapping[int, RankState], row_of: Mapping[int, int]
) -> list[list[str]]:
    """Groups are alike if the same rows wait in them, and one's ranks are the other's, shifted."""
    waiting = defaultdict(set)
    for rank, state in states.items():
        waiting[state.group].add(row_of[rank])

    def first_row(name: str) -> int:
        return min(waiting[name], default=len(row_of))

    def spacing(name: str) -> Hashable:
        first = min(groups[name])
        return frozenset(waiting[name]), frozenset(rank - first for rank in groups[name])

    return _fold(
        sorted(groups, key=lambda name: (first_row(name), sorted(groups[name]))),
        MOST_COLUMNS,
        lambda name: name,
        spacing,
        lambda name: (first_row(name), len(groups[name])),
        first_row,
    )


def _cells(
    groups: Mapping[str, Sequence[int]], states: Mapping[int, RankState], row_of: Mapping[int, int]
) -> list[GridCell]:
    """One column, by row."""
    waiting = {rank: state for rank, state in states.items() if state.group in groups}
    awaited: defaultdict[int, set[int]] = defaultdict(set)
    for (row, _), state in {(row_of[r], id(state)): state for r, state in waiting.items()}.items():
        awaited[row].update(state.waits_for)
    parties = set().union(*groups.values()), waiting, set().union(*awaited.values())
    members, waiters, absentees = (Counter(map(row_of.get, ranks)) for ranks in parties)
    return [
        GridCell(
            members=members[row],
            waiting=waiters[row],
            awaited=absentees[row],
            waits_for=sorted({row_of[rank] for rank in awaited[row] if rank in row_of}),
        )
        for row in sorted(set(row_of.values()))
    ]


def _row(
    ranks: list[int],
    states: Mapping[int, RankState],
    faults: Mapping[int, set[str]],
    cells: list[GridCell],
) -> GridRow:
    state = states.get(min(ranks))
    return GridRow(
        ranks=sorted(ranks),
        label=ranges(ranks),
        status=state.status if state else None,
        faults=sorted({kind for rank in ranks for kind in faults.get(rank, ())}),
        text=state.text if state else "",
        waits_for=ranges(state.waits_for if state else ()),
        is_uniform=all(states.get(rank) is state for rank in ranks),
        cells=cells,
    )
