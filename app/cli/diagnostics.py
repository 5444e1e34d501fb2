"""Findings, printed as a compiler prints its diagnostics."""

from collections import Counter

import click

from runtime.checker.findings import Finding, Fix, Group, Report
from runtime.sink.sink import Sink
from runtime.sink.wording import Note, numbered
from runtime.text import counted, one_line
from runtime.views.describe import task_summary

_COLOURS = {"error": "red", "warning": "yellow", "info": "blue"}
_VERDICT_COLOURS = {"proved": "green", "faulty": "red", "inconclusive": "yellow"}
_MOST_FINDINGS = 20
_MOST_CULPRITS = 16
_MOST_NOTES = 24
_WIDEST_TASK = 44


def show_report(sink: Sink, report: Report) -> None:
    if report.culprit_ranks:
        heading = click.style("culprit", "red", bold=True)
        click.echo(f"{heading}: {numbered('rank', report.culprit_ranks, _MOST_CULPRITS)}\n")
    for group in report.groups:
        _show_group(sink, report, group)
    # Of each group, one error is enough to show what its cause does.
    folded = {index for group in report.groups for index in group.findings[1:]}
    shown = [index for index in range(len(report.findings)) if index not in folded]
    # What blames a rank comes before the rest.
    shown.sort(key=lambda index: not report.findings[index].culprit_ranks)
    for number in shown[:_MOST_FINDINGS]:
        show_finding(sink, report.findings[number])
        if report.findings[number].witnesses:
            _show_note("see it", f"tasksink run FILE --witness {number}")
        click.echo()
    if others := len(report.findings) - len(shown[:_MOST_FINDINGS]):
        click.echo(f"{counted(others, 'more finding')}; --json lists them all.")
    if report.unreached:
        click.echo(f"Never reached with these inputs: {numbered('task', report.unreached, 20)}.")
    reasons: dict[str, list[str]] = {}
    for skipped in report.not_checked:
        reasons.setdefault(skipped.reason, []).append(skipped.check)
    for reason, checks in reasons.items():
        click.echo(
            f"{click.style('not checked', bold=True)}: {', '.join(checks)}. {one_line(reason)}"
        )
    severities = Counter(finding.severity for finding in report.findings)
    tally = ", ".join(counted(count, severity) for severity, count in severities.items())
    verdict = click.style(report.verdict, _VERDICT_COLOURS[report.verdict], bold=True)
    click.echo(f"{verdict}: {tally or 'no findings'}. {report.headline} {report.coverage}")


def _show_group(sink: Sink, report: Report, group: Group) -> None:
    heading = click.style(f"cause of {len(group.findings):,} errors", "red", bold=True)
    click.echo(f"{heading}: {one_line(group.message)}")
    kinds = Counter(report.findings[index].kind for index in group.findings)
    _show_note("errors", ", ".join(f"{kind} ({count:,})" for kind, count in kinds.items()))
    _show_fix(sink, group.fix)
    click.echo()


def _show_fix(sink: Sink, fix: Fix) -> None:
    left = f", with {counted(fix.errors_left, 'error')} left" if fix.errors_left else ""
    fixed = "capture" if sink.capture else "sink"
    _show_note("fix", f"{fix.summary} The {fixed} is then {fix.verdict}{left}.")


def show_finding(sink: Sink, finding: Finding) -> None:
    heading = click.style(
        f"{finding.severity}[{finding.kind}]", _COLOURS[finding.severity], bold=True
    )
    click.echo(f"{heading}: {one_line(finding.message)}")
    notes = finding.notes
    if not any(note.task is not None for note in notes):
        notes = [*(Note(task, "") for task in finding.tasks), *notes]
    rows = [
        (_place(sink, n.task), _summary(sink, n.task), n.text)
        for n in notes[:_MOST_NOTES]
        if n.task is not None
    ]
    widths = [max((len(row[column]) for row in rows), default=0) for column in (0, 1)]
    for place, summary, text in rows:
        remark = f"  <- {one_line(text)}" if text else ""
        click.echo(f"  {place:<{widths[0]}} | {summary:<{widths[1]}}{remark}".rstrip())
    for note in [note for note in notes if note.task is None][:_MOST_NOTES]:
        _show_note("note", note.text)
    if finding.effect:
        _show_note("effect", finding.effect.summary)
    if finding.fix:
        _show_fix(sink, finding.fix)


def _place(sink: Sink, index: int) -> str:
    return f"task {index}, {sink.stream_place(sink.tasks[index].stream)}"


def _summary(sink: Sink, index: int) -> str:
    task = sink.tasks[index]
    text = one_line(task_summary(task, sink.capture)).replace("→", "->")
    text = text if len(text) <= _WIDEST_TASK else text[: _WIDEST_TASK - 3] + "..."
    return f"{text} [{one_line(task.name)}]" if task.name else text


def _show_note(label: str, text: str) -> None:
    click.echo(f"  = {click.style(label, bold=True)}: {one_line(text)}")
