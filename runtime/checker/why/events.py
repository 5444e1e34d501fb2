"""What would break without an event."""

from collections import Counter
from dataclasses import replace

from runtime.checker.checker import Checker
from runtime.checker.findings import MOST_OF_A_KIND, Finding, Report
from runtime.checker.why.answers import EventRole
from runtime.errors import InputError, listing
from runtime.sink.info import KernelTaskInfo
from runtime.text import counted

_MOST_ERRORS = 20


def role_of(checker: Checker, event: int) -> EventRole:
    sink = checker.sink
    if not (users := sink.event_tasks.get(event)):
        cure = f"Its events are: {listing(sink.event_tasks)}."
        raise InputError(f"Event {event}", "the sink has no such event", cure)
    # Tasks that do nothing take their places, so that every index stays as it is.
    tasks = list(sink.tasks)
    for index in users:
        stream, frees = tasks[index].stream, tasks[index].frees
        tasks[index] = KernelTaskInfo(
            stream=stream, frees=frees, op="Nop", inputs=(), outputs=(), opaque=True
        )
    without = checker.of(replace(sink, tasks=tuple(tasks))).plain
    gained = _counts(without) - _counts(checker.plain)
    errors = [f for f in without.findings if f.severity == "error" and _identity(f) in gained]
    # A report that is full may have left the new errors out.
    is_whole = without.method != "partial" and len(without.findings) < MOST_OF_A_KIND
    if errors:
        summary = (
            f"Without it the sink has {counted(len(errors), 'new error')}. {errors[0].message}"
        )
    elif without.verdict == "proved":
        summary = f"Nothing that is checked breaks without it. {without.headline}"
    elif is_whole and without.verdict == "faulty":
        summary = "It adds no error to those that the sink has."
    else:
        summary = "No new error was found without it, but that check is not complete."
    return EventRole(
        event=event,
        tasks=users,
        summary=summary,
        verdict=without.verdict,
        errors=[replace(error, witnesses=[]) for error in errors[:_MOST_ERRORS]],
    )


def _counts(report: Report) -> Counter[object]:
    """In a capture, one error stands for all at its lines."""
    counts = Counter[object]()
    for finding in report.findings:
        counts[_identity(finding)] += finding.count if finding.severity == "error" else 0
    return counts


def _identity(finding: Finding) -> object:
    return (finding.kind, frozenset(finding.sources)) if finding.sources else finding.key
