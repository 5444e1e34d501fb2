"""Turns an examination into a report that claims no more than was shown."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from runtime.analysis.examination import Examination, most_of
from runtime.analysis.findings import Finding, Note, Report, Verdict
from runtime.text import counted

_SEVERITIES = ("error", "warning", "info")


def report_of(examination: Examination, static: list[Finding], notices: list[str]) -> Report:
    search = examination.search
    findings = [*examination.findings.values(), *static, *_doubts(examination)]
    findings.sort(
        key=lambda f: (_SEVERITIES.index(f.severity), f.kind != "deadlock", f.kind, f.tasks)
    )
    method: Literal["one_pass", "search", "partial"] = "partial"
    steps = counted(examination.steps, "step")
    if examination.is_one_pass:
        method, coverage = (
            "one_pass",
            f"One pass of {steps} stands for every schedule, with these inputs.",
        )
    elif search is None:
        coverage = f"The run had not ended after {steps}, so only its beginning was examined."
    elif search.is_complete:
        method, coverage = (
            "search",
            f"Every schedule was searched, through {counted(search.states, 'state')}, with these "
            "inputs.",
        )
    else:
        coverage = (
            f"The search stopped after {counted(search.states, 'state')}, and "
            f"{counted(examination.schedules, 'schedule')} ran to the end. Other schedules may "
            "have other faults."
        )
    verdict: Verdict = "proved"
    if any(finding.severity == "error" for finding in findings):
        verdict = "faulty"
    elif method == "partial" or examination.shared_queues or (search and search.repeats):
        verdict = "inconclusive"
    caps = [
        f"Only the first {most_of(kind):,} findings of kind {kind!r} are listed."
        for kind in sorted(examination.capped)
    ]
    return Report(
        verdict=verdict,
        findings=findings,
        unreached=np.flatnonzero(~examination.reached).tolist(),
        method=method,
        coverage=coverage,
        steps=examination.steps,
        states=search.states if search else 0,
        notices=[*notices, *caps],
    )


def _doubts(examination: Examination) -> Iterator[Finding]:
    for queue, tasks in examination.shared_queues.items():
        yield Finding(
            kind="queue_order",
            severity="warning",
            tasks=tasks,
            message=(
                f"Nothing orders the users of queue {queue!r}, so who gets which entry depends on "
                "the schedule."
            ),
            notes=[Note(task, "competes for the queue") for task in tasks],
        )
    search = examination.search
    if search and len(search.outputs) > 1:
        message = (
            f"The outputs depend on the schedule: {len(search.outputs)} different results were "
            "seen."
        )
        yield Finding(kind="schedule_dependent", severity="warning", tasks=[], message=message)
    if search and search.repeats and not examination.has_errors:
        message = "Some schedule comes back to a state that it has been in, and so may never end."
        yield Finding(kind="may_not_end", severity="warning", tasks=[], message=message)
