"""Holds the checker to the brute-force oracle."""

from dataclasses import asdict

from runtime import Run
from runtime.checker.checker import Checker
from tests.support.brute_force import Walk
from tests.support.documents import read
from tests.support.probing import assert_shows

BAD_READS = ("clobbered", "uninitialized_read", "missing_clean")
WITH_WITNESSES = ("race", "deadlock", "lost_record", "lost_activation")


def assert_agrees(document, inputs, oracle=Walk):
    """No false alarm, no miss, and every witness shows its fault. Gives the report."""
    checker, faults = Checker(read(document), inputs), asdict(oracle(document, inputs).faults)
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
    return report
