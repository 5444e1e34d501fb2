import random
from dataclasses import replace

import pytest

from runtime import check, read_model
from runtime.checker.findings import Finding, RankState
from runtime.checker.rank_grid import MOST_COLUMNS, MOST_ROWS, rank_grid
from runtime.graph.groups import CommGroup
from runtime.text import ranges
from tests.support.documents import DATA
from tests.support.parallel_jobs import grid_job
from tests.support.random_jobs import job_of, random_job


def grid_of(documents):
    job = job_of(documents)
    return rank_grid(job, check(job))


def assert_faithful(grid, sink, report):
    """Every count and arrow, worked out rank by rank."""
    hang = [] if grid.finding is None else report.findings[grid.finding].rank_states
    states = {rank: state for state in hang for rank in state.ranks}
    assert len(grid.rows) <= MOST_ROWS
    assert len(grid.columns) <= MOST_COLUMNS
    assert sorted(rank for row in grid.rows for rank in row.ranks) == list(sink.ranks)
    assert sorted(g for column in grid.columns for g in column.groups) == sorted(sink.groups)
    assert sorted(r for row in grid.rows if row.faults for r in row.ranks) == report.culprit_ranks
    for place, column in enumerate(grid.columns):
        members = {rank for group in column.groups for rank in sink.members(group)}
        waits = {rank: s.waits_for for rank, s in states.items() if s.group in column.groups}
        awaited = {peer for peers in waits.values() for peer in peers}
        for row in grid.rows:
            cell, own = row.cells[place], set(row.ranks)
            counts = len(own & members), len(own & set(waits)), len(own & awaited)
            assert (cell.members, cell.waiting, cell.awaited) == counts
            peers = {peer for rank in own for peer in waits.get(rank, ())}
            assert cell.waits_for == [at for at, to in enumerate(grid.rows) if peers & {*to.ranks}]


def test_a_hang_folds_into_the_culprit_and_each_wave_of_victims():
    grid = grid_of(grid_job(16, 16, skips=[21]))
    assert [(row.label, row.faults) for row in grid.rows] == [
        ("21", ["deadlock"]),
        ("5, 37, … 245", []),
        ("16-20, 22-31", []),
        ("0-4, 6-15, … 246-255", []),
    ]
    assert len(grid.rows[3].ranks) == 15 * 15
    assert [len(column.groups) for column in grid.columns] == [1, 1, 15, 15]


def test_a_sound_job_shows_each_kind_of_group():
    grid = grid_of(grid_job(8, 8))
    assert [(row.label, row.status, row.faults) for row in grid.rows] == [("0-63", None, [])]
    assert [(c.groups[0], len(c.groups), c.members) for c in grid.columns] == [
        ("tp0", 8, "0-7"),
        ("dp0", 8, "0, 8, … 56"),
    ]


@pytest.mark.parametrize("seed", range(40))
def test_the_grid_of_a_random_job_is_faithful(seed):
    job = job_of(random_job(seed))
    report = check(job)
    assert_faithful(rank_grid(job, report), job, report)


@pytest.mark.parametrize("seed", range(3))
def test_a_thousand_ranks_with_nothing_in_common_still_fit(seed):
    rng, ranks = random.Random(seed), tuple(range(1024))
    groups = {f"g{n}": CommGroup(tuple(rng.sample(ranks, rng.randint(2, 60)))) for n in range(400)}
    culprits = sorted(rng.sample(ranks, 10**seed))
    states = [
        RankState(
            ranks=[rank],
            status="waiting",
            is_culprit=rank in culprits,
            group=(group := rng.choice(list(groups))),
            text=f"waits in {rng.choice('abcdefgh')}",
            waits_for=sorted(groups[group].ranks[: rng.randint(1, 9)]),
        )
        for rank in ranks
    ]
    hang = Finding(
        kind="deadlock", tasks=[], message="", culprit_ranks=culprits, rank_states=states
    )
    small = job_of(grid_job(1, 2))
    job = replace(small, ranks=ranks, groups=groups, tasks=())
    report = replace(check(small), findings=[hang], culprit_ranks=culprits)
    assert_faithful(rank_grid(job, report), job, report)


@pytest.mark.parametrize(
    "name", ["died", "every_call", "in_recv", "other_dtype", "ring", "wrapped"]
)
def test_the_grid_of_real_dumps_has_every_rank_and_blames_as_the_report_does(name):
    job = read_model(DATA / "flight_recorder" / name)
    grid = rank_grid(job, report := check(job))
    ranks = sorted(rank for row in grid.rows for rank in row.ranks)
    assert ranks == sorted([*job.ranks, *job.recording.absent])
    assert sorted(r for row in grid.rows if row.faults for r in row.ranks) == report.culprit_ranks
    cells = [cell for row in grid.rows for cell in row.cells]
    states = [state for finding in report.findings for state in finding.rank_states]
    assert sum(c.waiting for c in cells) == sum(len(s.ranks) for s in states if s.group is not None)
    assert all(cell.members >= cell.waiting for cell in cells)


def test_a_rank_without_a_file_has_a_row_and_no_blame():
    grid = grid_of(grid_job(4, 1)[:3])
    assert {row.label: row.status for row in grid.rows if row.status or row.faults} == {
        "3": "absent"
    }


@pytest.mark.parametrize(
    ("numbers", "words"),
    [([], ""), ([3, 1, 2, 8, 9], "1-3, 8, 9"), (range(0, 1024, 8), "0, 8, … 1016")],
)
def test_ranks_in_brief(numbers, words):
    assert ranges(numbers) == words
