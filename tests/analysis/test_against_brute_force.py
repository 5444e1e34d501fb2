from dataclasses import asdict

import pytest

from runtime import Run
from runtime.analysis.checker import Checker
from runtime.analysis.findings import HANG_KINDS
from tests.support.brute_force import Walk, random_sink
from tests.support.documents import read
from tests.support.probing import assert_shows


@pytest.mark.parametrize("seed", range(200))
def test_no_false_alarm_no_miss_and_every_witness_shows_its_fault(seed):
    document = random_sink(seed)
    checker, expected = Checker(read(document)), asdict(Walk(document).faults)
    findings = checker.plain.findings
    assert checker.plain.method != "partial"
    assert {
        kind: {tuple(f.tasks) for f in findings if f.kind == kind} for kind in expected
    } == expected
    for index, finding in enumerate(findings):
        witnesses = checker.witnesses(index) if finding.kind in expected else ()
        assert len(witnesses) == (2 if finding.kind == "race" else finding.kind in expected)
        for witness in witnesses:
            assert_shows(Run(checker.sink, choices=witness.choices), finding, witness.step)


def test_a_fix_removes_its_race_and_never_makes_a_hang():
    fixed = 0
    for seed in range(1000, 1060):
        checker = Checker(read(random_sink(seed)))
        kinds = [finding.kind for finding in checker.plain.findings]
        if (
            "race" in kinds
            and not HANG_KINDS & set(kinds)
            and (fix := checker.fix(kinds.index("race")))
        ):
            after = [finding.kind for finding in checker.after(fix.edits).plain.findings]
            assert after.count("race") < kinds.count("race")
            assert not HANG_KINDS & set(after)
            fixed += 1
    assert fixed >= 5
