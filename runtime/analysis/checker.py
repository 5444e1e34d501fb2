"""Checks a sink under every schedule, and offers a witness and a fix for what it finds."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from numpy.typing import ArrayLike

from runtime.analysis.branching import ways_through
from runtime.analysis.budgets import budget_findings, range_findings
from runtime.analysis.effects import race_effect
from runtime.analysis.examination import Examination
from runtime.analysis.findings import HANG_KINDS, Finding, Fix, Report, Witness
from runtime.analysis.remedies import remedies
from runtime.analysis.subject import Subject
from runtime.analysis.verdicts import report_of, unexamined
from runtime.debug.execution import Progress, history_notice, step_limit
from runtime.debug.feed import complete_inputs
from runtime.errors import InputError
from runtime.limits import max_history_steps, max_search_effort
from runtime.tasks.edits import Edit, apply_edits
from runtime.tasks.sink import Sink

_MOST_PRINTED_CHOICES = 200
_MOST_ELABORATED = 20


def check(
    sink: Sink,
    inputs: Mapping[str, ArrayLike] | None = None,
    *,
    max_steps: int | None = None,
    progress: Progress | None = None,
) -> Report:
    """Find the races, hangs and memory faults that `sink` has under any schedule, with `inputs`."""
    return Checker(sink, inputs, max_steps=max_steps, progress=progress).report()


class Checker:
    """A finding is known by its index in the report, which is the same on every machine."""

    def __init__(
        self,
        sink: Sink,
        inputs: Mapping[str, ArrayLike] | None = None,
        *,
        max_steps: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.sink = sink
        self._given = inputs
        self.inputs, notices = complete_inputs(sink, inputs or {})
        self._subject = Subject(sink, self.inputs, step_limit(max_steps), progress)
        self._examinations: list[Examination] = []
        self._fixes: dict[int, Fix | None] = {}
        # A tensor out of range would also look like a plan that is over budget.
        static = [*range_findings(sink)] or [*budget_findings(sink)]
        # The report without the fixes and the effects of races, which take further runs.
        self.plain = self._examine(static, [*sink.notices, *notices])
        self._own_effort = self._subject.effort

    def _examine(self, static: list[Finding], notices: list[str]) -> Report:
        sink, subject = self.sink, self._subject
        if sink.uncheckable or any(finding.severity == "error" for finding in static):
            return unexamined(
                sink, sink.uncheckable or "the sink cannot be loaded", static, notices
            )
        ways, has_all_ways = ways_through(subject)
        budget = max_search_effort() // len(ways)
        self._examinations = [Examination(subject, picks, budget) for picks in ways]
        if any(e.is_cut_short and e.steps >= max_history_steps() for e in self._examinations):
            notices = [*notices, history_notice()]
        return report_of(sink, self._examinations, has_all_ways, static, notices)

    def report(self, progress: Progress | None = None) -> Report:
        """With fixes and effects for as many findings as a budget allows."""
        self._subject.progress = progress or self._subject.progress
        findings, limit = [], self._subject.effort + max_search_effort()
        for index, finding in enumerate(self.plain.findings):
            if index < _MOST_ELABORATED and self._subject.effort + self._own_effort < limit:
                finding = self.finding(index)
            elif finding.kind != "race":
                finding = replace(finding, witnesses=self.witnesses(index))
            findings.append(_printable(finding))
        return replace(self.plain, findings=findings)

    def finding(self, index: int) -> Finding:
        """One finding with its witnesses, its fix and, for a race, its effect."""
        witnesses = self.witnesses(index)
        finding = self.plain.findings[index]
        effect = None
        if finding.kind == "race" and witnesses:
            effect = race_effect(self._subject, finding, witnesses, self.plain.steps)
        return replace(finding, witnesses=witnesses, effect=effect, fix=self.fix(index))

    def witnesses(self, index: int) -> list[Witness]:
        finding = self._find(index)
        for examination in self._examinations:
            if finding.key in examination.findings:
                make = examination.race_witnesses.get(finding.key)
                found = make() if make else examination.findings[finding.key].witnesses
                return [replace(w, choices=[*examination.picks, *(w.choices or ())]) for w in found]
        return []

    def witness(self, index: int, order: int = 0) -> Witness:
        """For a race, `order` 0 lets its first task go first, and 1 its second."""
        witnesses = self.witnesses(index)
        if not 0 <= order < len(witnesses):
            problem = f"it has no witness {order}" if witnesses else "it needs no schedule to show"
            cure = "A race has orders 0 and 1; other faults have 0."
            if not witnesses and self._find(index).kind in ("race", "unjoined_stream"):
                problem = "no schedule was found that shows it"
                cure = "Other races decide what runs before it: fix those first."
            raise InputError(f"Finding {index}", problem, cure)
        return witnesses[order]

    def fix(self, index: int) -> Fix | None:
        """The remedy that leaves the fewest errors, of those that cure it and do no harm."""
        if index not in self._fixes:
            self._fixes[index] = min(
                self._cures(self._find(index)), key=lambda fix: fix.errors_left, default=None
            )
        return self._fixes[index]

    def after(self, edits: Sequence[Edit]) -> "Checker":
        """The check of the sink that `edits` give."""
        return self._check_alike(apply_edits(self.sink, edits)[0])

    def _check_alike(self, sink: Sink) -> "Checker":
        subject = self._subject
        return Checker(sink, self._given, max_steps=subject.max_steps, progress=subject.progress)

    def _cures(self, finding: Finding) -> Iterator[Fix]:
        before = _errors(self.plain)
        for summary, edits in remedies(self.sink, finding, self.plain.findings):
            edited, moved = apply_edits(self.sink, edits)
            trial = self._check_alike(edited)
            self._subject.effort += trial._subject.effort
            after = _errors(trial.plain)
            cured = finding.kind, tuple(map(moved.get, finding.tasks))
            is_safe = self._is_no_worse(trial.plain, moved)
            is_progress = finding.severity != "error" or after[finding.kind] < before[finding.kind]
            if is_safe and is_progress and cured not in {f.key for f in trial.plain.findings}:
                yield Fix(
                    summary=summary,
                    edits=edits,
                    verdict=trial.plain.verdict,
                    errors_left=after.total(),
                )
                if after <= before:
                    return

    def _is_no_worse(self, after: Report, moved: dict[int, int]) -> bool:
        """No new hang, and no task that can no longer run. Only a full check can promise that."""

        def hangs(report: Report, index_of: Callable[[int], int]) -> set[Hashable]:
            found = (f for f in report.findings if f.kind in HANG_KINDS)
            return {(f.kind, f.cause, *map(index_of, f.tasks)) for f in found}

        was_reached = {moved[task] for task in moved.keys() - set(self.plain.unreached)}
        has_no_new_hang = hangs(after, int) <= hangs(self.plain, moved.__getitem__)
        return (
            after.method != "partial"
            and has_no_new_hang
            and was_reached.isdisjoint(after.unreached)
        )

    def _find(self, index: int) -> Finding:
        if not 0 <= index < len(self.plain.findings):
            cure = f"The report has {len(self.plain.findings)} findings, counted from 0."
            raise InputError(f"Finding {index}", "there is no such finding", cure)
        return self.plain.findings[index]


def _errors(report: Report) -> Counter[str]:
    return Counter(finding.kind for finding in report.findings if finding.severity == "error")


def _printable(finding: Finding) -> Finding:
    witnesses = [
        replace(witness, choices=None)
        if len(witness.choices or ()) > _MOST_PRINTED_CHOICES
        else witness
        for witness in finding.witnesses
    ]
    return replace(finding, witnesses=witnesses)
