"""The checker's findings on random jobs are those of a walk of all their interleavings."""

from collections import Counter

from runtime import Run
from runtime.checker.checker import Checker
from tests.support.brute_force_jobs import JobWalk
from tests.support.probing import assert_shows
from tests.support.random_jobs import job_of, random_job


def tasks_of(report, *kinds):
    return {tuple(finding.tasks) for finding in report.findings if finding.kind in kinds}


def assert_agrees(documents):
    checker = Checker(job_of(documents))
    report, tasks = checker.plain, checker.sink.tasks
    blocking, early = (JobWalk(documents, finishes_early=flag) for flag in (False, True))
    hangs, shared = blocking.faults.deadlock, set()
    for walk in blocking, early:
        shared |= {pair for pair in walk.overlapping if len({tasks[t].group for t in pair}) == 1}
    is_faulty = any(any(vars(walk.faults).values()) for walk in (blocking, early)) or shared
    assert report.verdict != ("proved" if is_faulty else "faulty")
    assert tasks_of(report, "race") <= early.faults.race | blocking.faults.race
    assert tasks_of(report, "unordered_collectives") <= shared
    assert tasks_of(report, "concurrent_communicators") <= early.overlapping | blocking.overlapping
    if report.method == "partial":
        assert tasks_of(report, "unordered_collectives")
        return report
    assert tasks_of(report, "race") >= blocking.faults.race
    assert bool(tasks_of(report, "collective_mismatch")) == bool(blocking.mismatched)
    assert blocking.mismatched or tasks_of(report, "deadlock") == hangs
    if report.method == "one_pass":
        assert report.verdict != "inconclusive"
        assert len(tasks_of(report, "deadlock", "collective_mismatch")) == len(hangs)
        assert hangs or tasks_of(report, "race") == early.faults.race
        assert hangs or bool(tasks_of(report, "concurrent_communicators")) == bool(
            early.overlapping - shared
        )
    for index, finding in enumerate(report.findings):
        if finding.kind == "deadlock" or tuple(finding.tasks) in blocking.faults.race:
            witnesses = checker.witnesses(index)
            assert witnesses
            for witness in witnesses:
                assert_shows(Run(checker.sink, choices=witness.choices), finding, witness.step)
    return report


def test_the_checker_agrees_with_brute_force_on_random_jobs():
    seen = Counter()
    for seed in range(120):
        try:
            report = assert_agrees(random_job(seed))
        except AssertionError as error:
            error.add_note(f"Seed {seed}")
            raise
        seen.update({report.verdict, *(finding.kind for finding in report.findings)})
    wanted = "proved race deadlock collective_mismatch unordered_collectives"
    assert all(seen[kind] >= 3 for kind in (*wanted.split(), "concurrent_communicators")), seen
