"""Turns an examination into a report that claims no more than was shown."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from runtime.analysis.endings import is_unproved_ending
from runtime.analysis.examination import Examination, most_of
from runtime.analysis.findings import Finding, Method, Note, Report, Verdict
from runtime.analysis.wording import numbered
from runtime.tasks.sink import Sink
from runtime.text import counted

_SEVERITIES = ("error", "warning", "info")


def report_of(
    sink: Sink,
    examinations: list[Examination],
    has_all_ways: bool,
    static: list[Finding],
    notices: list[str],
) -> Report:
    """There is one examination for each way through the switches on unknown values."""
    found = {f.key: f for e in reversed(examinations) for f in (*e.findings.values(), *_doubts(e))}
    findings = [*found.values(), *static]
    if suspects := [index for index, task in enumerate(sink.tasks) if task.is_suspect]:
        # They may give the very order whose lack looks like a fault.
        findings = [
            *(replace(finding, severity="warning") for finding in findings),
            _suspicion(suspects),
        ]
    findings.sort(
        key=lambda f: (
            _SEVERITIES.index(f.severity),
            f.kind not in ("deadlock", "suspect"),
            f.kind,
            f.tasks,
        )
    )
    weakest = min(examinations, key=lambda e: (e.is_complete, e.is_one_pass))
    method: Method = "partial"
    if weakest.is_complete and has_all_ways and not suspects:
        method = "one_pass" if weakest.is_one_pass else "search"
    verdict: Verdict = "proved"
    if any(finding.severity == "error" for finding in findings):
        verdict = "faulty"
    elif method == "partial" or any(
        e.shared_queues or (e.search and e.search.repeats) for e in examinations
    ):
        verdict = "inconclusive"
    coverage = _coverage(weakest)
    if verdict == "proved" and any(map(is_unproved_ending, findings)):
        verdict = "inconclusive"
        coverage = "The run did not finish with the sizes and values that were made up for it."
    if len(examinations) > 1 or not has_all_ways:
        ways = f"{'all' if has_all_ways else 'only'} {counted(len(examinations), 'way')}"
        coverage = f"The check took {ways} through the switches on unknown values. {coverage}"
    capped = sorted(set().union(*(e.capped for e in examinations)))
    return Report(
        verdict=verdict,
        findings=findings,
        unreached=np.flatnonzero(~np.any([e.reached for e in examinations], axis=0)).tolist(),
        method=method,
        coverage=coverage + " The suspect tasks were taken to order nothing." * bool(suspects),
        steps=max(e.steps for e in examinations),
        states=sum(e.search.states for e in examinations if e.search),
        notices=[
            *notices,
            *(f"Only the first {most_of(k):,} findings of kind {k!r} are listed." for k in capped),
        ],
    )


def unexamined(sink: Sink, why: str, static: list[Finding], notices: list[str]) -> Report:
    return Report(
        verdict="faulty" if any(f.severity == "error" for f in static) else "inconclusive",
        findings=static,
        unreached=list(range(len(sink.tasks))),
        method="partial",
        coverage=f"The check cannot be made: {why}.",
        steps=0,
        states=0,
        notices=notices,
    )


def _coverage(examination: Examination) -> str:
    search, steps = examination.search, counted(examination.steps, "step")
    if examination.is_one_pass:
        return f"One pass of {steps} stands for every schedule, with these inputs."
    if search is None:
        return f"The run had not ended after {steps}, so only its beginning was examined."
    states = counted(search.states, "state")
    if examination.is_complete:
        return f"Every schedule was searched, through {states}, with these inputs."
    ran = counted(examination.schedules, "schedule")
    return (
        f"The search stopped after {states}, and {ran} ran in full. Others may have other faults."
    )


def _suspicion(suspects: list[int]) -> Finding:
    return Finding(
        kind="suspect",
        severity="warning",
        tasks=suspects,
        message=(
            f"What {numbered('task', suspects)} may wait for or signal is not known: collectives, "
            "unknown task types and missing targets are not modelled."
        ),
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
