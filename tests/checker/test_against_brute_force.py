from collections import Counter
from dataclasses import asdict

import pytest

from runtime import Run
from runtime.checker.checker import Checker
from tests.support import random_sinks
from tests.support.brute_force import Walk
from tests.support.documents import read
from tests.support.probing import assert_shows

SEEDS = {"synchronising": 120, "touching": 300, "timed": 80, "unknown": 120}
BAD_READS = ("clobbered", "uninitialized_read", "missing_clean")
WITH_WITNESSES = ("race", "deadlock", "lost_record", "lost_activation")


def assert_agrees(document, inputs):
    """No false alarm, no miss, and every witness shows its fault. Gives the verdict."""
    checker, faults = Checker(read(document), inputs), asdict(Walk(document, inputs).faults)
    report = checker.plain
    assert (report.verdict == "faulty") == any(faults.values())
    assert report.method != "partial"
    for kind in (*WITH_WITNESSES, "overlap"):
        assert {tuple(f.tasks) for f in report.findings if f.kind == kind} == faults[kind], kind
    # A bad read that a race explains is not listed.
    readers = {tuple(f.tasks[-1:]) for f in report.findings if f.kind in BAD_READS}
    assert faults["race"] or readers == faults["bad_read"]
    for index, finding in enumerate(report.findings):
        if finding.kind in WITH_WITNESSES:
            witnesses = checker.witnesses(index)
            assert len(witnesses) == 1 + (finding.kind == "race")
            for witness in witnesses:
                run = Run(checker.sink, inputs, choices=witness.choices)
                assert_shows(run, finding, witness.step)
    return report.verdict


@pytest.mark.parametrize("part", range(4))
@pytest.mark.parametrize("family", SEEDS)
def test_the_checker_agrees_with_brute_force(family, part):
    verdicts = Counter()
    for seed in range(part, SEEDS[family], 4):
        try:
            verdicts[assert_agrees(*getattr(random_sinks, family)(seed))] += 1
        except AssertionError as error:
            error.add_note(f"Seed {seed}")
            raise
    # A family that is always faulty, or never, would test half as much.
    assert 0 < verdicts["faulty"] < verdicts.total()


@pytest.mark.parametrize("family", ["synchronising", "touching"])
def test_a_fix_cures_what_it_says_and_adds_no_error(family, monkeypatch):
    monkeypatch.setenv("TASKSINK_MAX_SEARCH_EFFORT", "200000")
    fixed = 0
    for seed in range(1000, 1060):
        document, _ = getattr(random_sinks, family)(seed)
        checker = Checker(read(document))
        if fix := checker.best_fix():
            before = [f for f in checker.plain.findings if f.severity == "error"]
            after = [f for f in checker.after(fix.edits).plain.findings if f.severity == "error"]
            left = (f.kind for index, f in enumerate(before) if index not in fix.cures)
            assert Counter(f.kind for f in after) == Counter(left)
            assert len(after) == fix.errors_left < len(before)
            fixed += 1
    assert fixed >= 5
