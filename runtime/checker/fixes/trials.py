"""Tries each remedy on a copy of the sink, and offers those that cure errors and add none."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import Literal, TypeAlias

from runtime.checker.examination import Examination, most_of
from runtime.checker.findings import Finding, Fix, Group, Report
from runtime.checker.fixes.program_lines import program_remedies
from runtime.checker.fixes.remedies import Remedy, remedies, restored_waits
from runtime.sink.edits import Edit, apply_edits
from runtime.sink.sink import Sink

_Identity: TypeAlias = tuple[str, Hashable]
_Outcome: TypeAlias = Fix | Literal["refused", "needs a search"]
_MOST_SEARCHED_WAITS = 2
_CURABLE_WARNINGS = ("unjoined_stream", "missing_record_stream")


class Fixer:
    """`recheck(sink, search)` gives the report on an edited sink, with or without the search."""

    def __init__(
        self,
        sink: Sink,
        examination: Examination,
        report: Report,
        recheck: Callable[[Sink, bool], Report],
    ) -> None:
        self._sink, self._examination, self._report = sink, examination, report
        self._recheck = recheck
        self._trials: dict[tuple[Edit, ...], _Outcome] = {}
        self._best: dict[int, tuple[Remedy, Fix] | None] = {}

    def fix(self, index: int) -> Fix | None:
        best = self._best_for(index)
        return best[1] if best else None

    def groups(self, can_go_on: Callable[[], bool]) -> list[Group]:
        """The fixes that cure several errors, the largest first. No error is in two groups."""
        errors = [i for i, f in enumerate(self._report.findings) if f.severity == "error"]
        found, cured = [], set[int]()
        for index in errors if len(errors) > 1 else ():
            if index not in cured and can_go_on() and (best := self._best_for(index)):
                found.append((index, *best))
                cured.update(best[1].cures)
        groups, left = [], set(errors)
        for index, remedy, fix in sorted(found, key=lambda entry: entry[2].errors_left):
            if index in left and (others := sorted(left.intersection(fix.cures) - {index})):
                left.difference_update(fix.cures)
                tasks, findings = list(remedy.tasks), [index, *others]
                groups.append(Group(message=remedy.cause, tasks=tasks, findings=findings, fix=fix))
        return groups

    def _best_for(self, index: int) -> tuple[Remedy, Fix] | None:
        if index not in self._best:
            cures = self._cures(index)
            self._best[index] = min(cures, key=lambda cure: cure[1].errors_left, default=None)
        return self._best[index]

    @cached_property
    def _waits(self) -> list[Remedy]:
        if self._sink.capture:
            return []
        schedules = {id(schedule): schedule for schedule in self._examination.origins.values()}
        return restored_waits(self._sink, list(schedules.values()))

    def _cures(self, index: int) -> Iterator[tuple[Remedy, Fix]]:
        finding = self._report.findings[index]
        schedule = self._examination.origins.get(finding.key)
        is_fault = finding.severity == "error" or finding.kind in _CURABLE_WARNINGS
        # Only a full check of the edited sink can promise anything.
        if schedule is None or not is_fault or any(task.is_suspect for task in self._sink.tasks):
            return
        # One pass is enough to confirm most good edits, and a search of a bad one is slow.
        for search in False, True:
            for remedy in self._waits if not search else self._waits[:_MOST_SEARCHED_WAITS]:
                if (fix := self._trial(remedy, search)) and index in fix.cures:
                    yield remedy, fix
                    if not fix.errors_left:
                        return
        sink = self._sink
        for remedy in (
            program_remedies(sink, sink.capture, finding)
            if sink.capture
            else remedies(sink, finding, schedule)
        ):
            if (fix := self._trial(remedy, search=True)) and index in fix.cures:
                yield remedy, fix
                return

    def _trial(self, remedy: Remedy, search: bool) -> Fix | None:
        if remedy.edits not in self._trials:
            self._trials[remedy.edits] = self._try(remedy, search=False)
        if search and self._trials[remedy.edits] == "needs a search":
            self._trials[remedy.edits] = self._try(remedy, search=True)
        outcome = self._trials[remedy.edits]
        return outcome if isinstance(outcome, Fix) else None

    def _try(self, remedy: Remedy, *, search: bool) -> _Outcome:
        edited, moved = apply_edits(self._sink, remedy.edits)
        keys = [_identity(finding, moved) for finding in self._report.findings]
        after = self._recheck(edited, search)
        if self._has_new_error(after, keys):
            return "refused"
        if after.method == "partial":
            return "refused" if search else "needs a search"
        left = set(map(_identity, after.findings))
        return Fix(
            summary=remedy.summary,
            edits=list(remedy.edits),
            verdict=after.verdict,
            errors_left=len(_errors(after)),
            cures=[index for index, key in enumerate(keys) if key not in left],
        )

    def _has_new_error(self, after: Report, known: list[_Identity]) -> bool:
        counts, keys = Counter(kind for kind, _ in known), set(known)
        # Beyond the end of a full list, an error may be old though it was not listed.
        return any(
            _identity(f) not in keys and counts[f.kind] < most_of(f.kind) for f in _errors(after)
        )


def _identity(finding: Finding, moved: dict[int, int] | None = None) -> _Identity:
    """In a capture, other tasks of the same lines may come to stand for a fault."""
    if finding.sources and not finding.cause:
        return finding.kind, frozenset(finding.sources)
    return finding.kind, tuple(moved.get(t) if moved else t for t in finding.tasks)


def _errors(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.severity == "error"]
