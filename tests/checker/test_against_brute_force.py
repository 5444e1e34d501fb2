from collections import Counter
from dataclasses import asdict

import pytest

from runtime.checker.checker import Checker
from tests.support import random_sinks
from tests.support.agreement import assert_agrees
from tests.support.brute_force import Walk
from tests.support.documents import read

SEEDS = {"synchronising": 120, "touching": 300, "keeping": 60, "timed": 80, "unknown": 120}


@pytest.mark.parametrize("part", range(4))
@pytest.mark.parametrize("family", SEEDS)
def test_the_checker_agrees_with_brute_force(family, part):
    verdicts = Counter()
    for seed in range(part, SEEDS[family], 4):
        try:
            verdicts[assert_agrees(*getattr(random_sinks, family)(seed)).verdict] += 1
        except AssertionError as error:
            error.add_note(f"Seed {seed}")
            raise
    # A family that is always faulty, or never, would test half as much.
    assert 0 < verdicts["faulty"] < verdicts.total()


def test_sound_loops_of_handshakes_locks_and_queues_are_proved():
    for seed in range(25):
        document, inputs = random_sinks.balanced(seed, most_streams=3, most_passes=2)
        has_fault = any(asdict(Walk(document, inputs).faults).values())
        verdict = Checker(read(document), inputs).plain.verdict
        assert verdict == ("faulty" if has_fault else "proved"), seed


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
