"""Checks a sink under every schedule, and offers a witness and a fix for what it finds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from numpy.typing import ArrayLike

from runtime.arguments import require, require_named
from runtime.checker.acl.report import acl_report
from runtime.checker.engine.context import CheckContext
from runtime.checker.examination import Examination
from runtime.checker.findings import MOST_OF_A_KIND, Finding, Fix, Report, Witness
from runtime.checker.fixes.trials import Fixer
from runtime.checker.report import report_of, unexamined
from runtime.checker.rules.budgets import budget_findings, range_findings
from runtime.checker.rules.buffers import buffer_findings
from runtime.checker.rules.overlaps import overlap_findings
from runtime.checker.rules.race_effects import race_effect
from runtime.checker.rules.recorded.report import recorded_report
from runtime.errors import InputError
from runtime.gc_pause import gc_paused
from runtime.limits import max_history_steps, max_search_effort
from runtime.run.execution import Progress, history_notice, step_limit
from runtime.run.inputs import complete_inputs
from runtime.sink.edits import Edit, apply_edits
from runtime.sink.sink import Sink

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

    @gc_paused()
    def __init__(
        self,
        sink: Sink,
        inputs: Mapping[str, ArrayLike] | None = None,
        *,
        max_steps: int | None = None,
        progress: Progress | None = None,
        search: bool = True,
    ) -> None:
        require("sink", sink, Sink)
        require_named("inputs", inputs, "arrays")
        self.sink = sink
        self._given = inputs
        self.inputs, notices = complete_inputs(sink, inputs or {})
        self._context = CheckContext(sink, self.inputs, step_limit(max_steps), progress)
        self._examination: Examination | None = None
        self._fixer: Fixer | None = None
        # The report without the fixes and the effects of races, which take further runs.
        self.plain = self._examine([*sink.notices, *notices], search)

    def _examine(self, notices: list[str], search: bool) -> Report:
        sink, context = self.sink, self._context
        if "operands" in sink.omits:
            return acl_report(sink)
        if sink.recording:
            return recorded_report(sink, sink.recording)
        # PyTorch's allocator placed a capture's tensors, and no profile applies to it.
        out_of_range = [] if sink.capture else [*range_findings(sink)]
        static = [] if sink.capture else _plan_findings(sink, out_of_range)
        if sink.uncheckable or out_of_range:
            return unexamined(sink.uncheckable or "the sink cannot be loaded", static, notices)
        examination = self._examination = Examination(context, max_search_effort() * search)
        if examination.is_cut_short and examination.steps >= max_history_steps():
            notices = [*notices, history_notice()]
        report = report_of(sink, context, examination, static, notices)
        self._fixer = Fixer(sink, examination, report, self._recheck)
        return report

    def report(self, progress: Progress | None = None) -> Report:
        """With groups, fixes and effects for as many findings as a budget allows."""
        self._context.progress = progress or self._context.progress
        is_affordable = self._budget()
        groups, findings = self._fixer.groups(is_affordable) if self._fixer else [], []
        for index, finding in enumerate(self.plain.findings):
            # However long a capture is, it gets the line to add.
            if (index < _MOST_ELABORATED and is_affordable()) or (self.sink.capture and not index):
                finding = self.finding(index)
            elif finding.kind != "race":
                finding = replace(finding, witnesses=self.witnesses(index))
            findings.append(_printable(finding))
        return replace(self.plain, groups=groups, findings=findings)

    def finding(self, index: int) -> Finding:
        """One finding with its witnesses, its fix and, for a race, its effect."""
        witnesses = self.witnesses(index)
        finding = self.plain.findings[index]
        effect = None
        if finding.kind == "race" and witnesses and not self.sink.capture:
            effect = race_effect(self._context, finding, witnesses, self.plain.steps)
        return replace(finding, witnesses=witnesses, effect=effect, fix=self.fix(index))

    def witnesses(self, index: int) -> list[Witness]:
        finding = self._find(index)
        return self._examination.witnesses(finding.key) if self._examination else finding.witnesses

    def witness(self, index: int, order: int = 0) -> Witness:
        """For a race, `order` 0 lets its first task go first, and 1 its second."""
        witnesses = self.witnesses(index)
        if not 0 <= order < len(witnesses):
            problem = f"it has no witness {order}" if witnesses else "it needs no schedule to show"
            cure = "A race has orders 0 and 1; other faults have 0."
            if not witnesses and self._find(index).kind in ("race", "unjoined_stream"):
                problem = "no schedule was found that shows it"
                cure = "Other races decide what runs before it: fix those first."
                cure += " Or it needs a call to finish early." * bool(self.sink.ranks)
            raise InputError(f"Finding {index}", problem, cure)
        return witnesses[order]

    def fix(self, index: int) -> Fix | None:
        """The remedy that leaves the fewest errors, of those that cure it and add none."""
        self._find(index)
        return self._fixer.fix(index) if self._fixer else None

    def best_fix(self) -> Fix | None:
        """That of the largest group, or else of the first finding that has one."""
        if self._fixer and (groups := self._fixer.groups(self._budget())):
            return groups[0].fix
        return next(filter(None, map(self.fix, range(len(self.plain.findings)))), None)

    def _budget(self) -> Callable[[], bool]:
        """Tells whether one more pass fits a budget that begins now."""
        context, one_pass = self._context, self._examination.pass_effort if self._examination else 0
        limit = context.effort + max_search_effort()
        return lambda: context.effort + one_pass < limit

    def after(self, edits: Sequence[Edit]) -> "Checker":
        """The check of the sink that `edits` give."""
        return self.of(apply_edits(self.sink, edits)[0])

    def of(self, sink: Sink, *, search: bool = True) -> "Checker":
        """The check of another sink, with the same inputs and limits."""
        steps, progress = self._context.max_steps, self._context.progress
        return Checker(sink, self._given, max_steps=steps, progress=progress, search=search)

    def _recheck(self, sink: Sink, search: bool) -> Report:
        trial = self.of(sink, search=search)
        self._context.effort += trial._context.effort
        return trial.plain

    def _find(self, index: int) -> Finding:
        if not 0 <= index < len(self.plain.findings):
            cure = f"The report has {len(self.plain.findings)} findings, counted from 0."
            raise InputError(f"Finding {index}", "there is no such finding", cure)
        return self.plain.findings[index]


def _plan_findings(sink: Sink, out_of_range: list[Finding]) -> list[Finding]:
    # A tensor out of range would also look like a plan that is over budget.
    limits = out_of_range or budget_findings(sink)
    return [*limits, *islice(overlap_findings(sink), MOST_OF_A_KIND), *buffer_findings(sink)]


def _printable(finding: Finding) -> Finding:
    witnesses = [
        replace(witness, choices=None)
        if len(witness.choices or ()) > _MOST_PRINTED_CHOICES
        else witness
        for witness in finding.witnesses
    ]
    return replace(finding, witnesses=witnesses)
