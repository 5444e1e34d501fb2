"""Builds the report: the sorted findings, the verdict, and what was not checked."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, TypedDict

import numpy as np

from runtime.checker.engine.context import CheckContext
from runtime.checker.examination import Examination, most_of
from runtime.checker.findings import Check, Finding, Method, NotChecked, Report, Verdict
from runtime.checker.rules.endings import is_unproved_ending
from runtime.checker.rules.sources import in_program
from runtime.errors import listing
from runtime.sink.calls import CallTaskInfo
from runtime.sink.channels import Channel
from runtime.sink.sink import Sink
from runtime.sink.wording import Note, joined, numbered, sentence
from runtime.text import counted

_SEVERITIES = ("error", "warning", "info")
_LOCAL: tuple[Check, ...] = ("races", "hangs", "memory")
_NOUNS = {"races": "race", "hangs": "hang", "memory": "memory fault", "collectives": "collective"}
_MOST_GAPS = 4
_DOUBTFUL = Note(
    None,
    "This takes branches on unknown values that have a common source, and may exclude each other.",
)


class _Limit(NamedTuple):
    """A reason why some checks were not made in full."""

    checks: tuple[Check, ...]
    reason: str
    # False if the other checks are still proved.
    prevents_proof: bool = True


class _Conclusion(TypedDict):
    verdict: Verdict
    headline: str
    checked: list[Check]
    not_checked: list[NotChecked]
    culprit_ranks: list[int]
    findings: list[Finding]


def report_of(
    sink: Sink,
    context: CheckContext,
    examination: Examination,
    static: list[Finding],
    notices: list[str],
) -> Report:
    """`static` has the findings that hold under any schedule."""
    findings = [*examination.findings.values()]
    is_doubtful = any(f.severity == "error" and not examination.is_certain(f) for f in findings)
    findings = [
        f
        if examination.is_certain(f)
        else replace(f, severity="warning", culprit_ranks=[], notes=[*f.notes, _DOUBTFUL])
        for f in findings
    ]
    findings += _doubts(context, examination)
    if capture := sink.capture:
        findings = [in_program(sink, capture, finding) for finding in findings]
    assumed = ""
    if suspects := [index for index, task in enumerate(context.sink.tasks) if task.is_suspect]:
        # They may give the very order whose lack looks like a fault.
        findings = [f for f in findings if f.cause != "missing_call"]
        findings = [
            *(replace(f, severity="warning", culprit_ranks=[]) for f in findings),
            _suspicion(sink, suspects),
        ]
        assumed += " The suspect tasks were taken to order nothing."
    if sink.capture:
        assumed += (
            " That is for the calls that were recorded, and kernels that pass the dispatcher."
        )
    if guessed := [name for name, group in sink.groups.items() if group.guessed]:
        assumed += (
            f" The members of {listing(guessed)} were guessed: one that never uses its group may "
            "have gone unseen."
        )
    for channel, _ in _host_observers(context, examination, is_slow=False):
        assumed += f" The host was taken to serve {channel} in no time, as the sink declares."
    findings = sorted((_with_ranks(sink, f) for f in (*findings, *static)), key=_precedence)
    method: Method = "partial"
    if examination.is_complete and not suspects and not is_doubtful:
        method = "one_pass" if examination.is_one_pass else "search"
    limits = [*_source_limits(sink), *_search_limits(examination, findings, is_doubtful)]
    calls = (task for task in context.sink.tasks if isinstance(task, CallTaskInfo))
    if examination.search and any(call.may_finish_early for call in calls):
        reason = "the search let no send, broadcast or reduce finish before its peers had joined"
        limits.append(_Limit(_LOCAL, reason))
    conclusion = _conclusion(findings, limits, has_calls="communicator" in sink.channel_users)
    coverage = _coverage(sink, examination, is_proof=bool(conclusion["checked"]))
    counts = Counter(finding.kind for finding in findings)
    capped = [kind for kind, count in sorted(counts.items()) if count >= most_of(kind)]
    return Report(
        **conclusion,
        unreached=np.flatnonzero(~examination.reached).tolist(),
        method=method,
        coverage=coverage + assumed,
        steps=examination.steps,
        states=examination.search.states if examination.search else 0,
        notices=[
            *notices,
            *(f"Only the first {most_of(k):,} findings of kind {k!r} are listed." for k in capped),
        ],
    )


def unexamined(why: str, static: list[Finding], notices: list[str]) -> Report:
    return Report(
        **_conclusion(sorted(static, key=_precedence), [_Limit(_LOCAL, why)]),
        unreached=[],
        method="partial",
        coverage=f"The check cannot be made: {why}.",
        steps=0,
        states=0,
        notices=notices,
    )


def _with_ranks(sink: Sink, finding: Finding) -> Finding:
    """Any error but a hang lies with the ranks of its own tasks."""
    if not sink.ranks or finding.culprit_ranks or finding.severity != "error":
        return finding
    tasks = [note.task for note in finding.notes if note.task is not None]
    tasks = tasks if finding.kind == "incomplete" else finding.tasks
    return replace(finding, culprit_ranks=sorted(set(map(sink.rank_of, tasks))))


def _precedence(finding: Finding) -> tuple[int, bool, str, list[int]]:
    leads = finding.kind in ("collective_mismatch", "deadlock", "suspect")
    return _SEVERITIES.index(finding.severity), not leads, finding.kind, finding.tasks


def _conclusion(
    findings: list[Finding], limits: list[_Limit], *, has_calls: bool = False
) -> _Conclusion:
    reasons: dict[Check, list[str]] = {}
    wanted: tuple[Check, ...] = (*_LOCAL, "collectives") if has_calls else _LOCAL
    for limit in limits:
        for check in wanted if limit.checks == _LOCAL else limit.checks:
            reasons.setdefault(check, []).append(f"{sentence(limit.reason)}.")
    checked = [check for check in wanted if check not in reasons]
    verdict: Verdict = "proved"
    if any(finding.severity == "error" for finding in findings):
        verdict = "faulty"
    elif not checked or any(limit.prevents_proof for limit in limits):
        verdict = "inconclusive"
    skipped: list[Check] = [check for check in (*_LOCAL, "collectives") if check in reasons]
    return _Conclusion(
        verdict=verdict,
        headline=_headline(verdict, checked, skipped),
        checked=checked,
        not_checked=[NotChecked(check, " ".join(reasons[check])) for check in skipped],
        culprit_ranks=sorted({rank for finding in findings for rank in finding.culprit_ranks}),
        findings=findings,
    )


def _headline(verdict: Verdict, checked: list[Check], skipped: list[Check]) -> str:
    if not checked:
        return "Nothing could be checked in full."
    nouns = [_NOUNS[check] for check in checked]
    headline = f"Checked for {joined([f'{noun}s' for noun in nouns])}."
    if verdict == "proved":
        faults = [f"{noun} fault" if noun == "collective" else noun for noun in nouns]
        headline = f"No {joined(faults, 'or')}."
    if skipped:
        headline += f" Not checked: {joined([f'{_NOUNS[check]}s' for check in skipped])}."
    return headline


def _source_limits(sink: Sink) -> Iterator[_Limit]:
    """What the sink itself does not say."""
    if "tensors" in sink.omits:
        yield _Limit(("memory",), "the file does not say which addresses are one tensor", False)
    if "workspaces" in sink.omits:
        reason = "the file leaves out the workspaces, so only inputs and outputs were examined"
        yield _Limit(("races", "memory") if sink.counts.streams > 1 else ("memory",), reason, False)
    for gap in sink.capture.gaps[:_MOST_GAPS] if sink.capture else ():
        yield _Limit(_LOCAL, gap)
    tasks = [
        (index, task)
        for index, task in enumerate(sink.tasks)
        if task.is_call or task.is_suspect or task.is_unsupported
    ]
    if calls := [index for index, task in tasks if task.is_collective]:
        reason = f"the collectives of {numbered('task', calls)} wait for devices that are not here"
        group = getattr(sink.tasks[calls[0]], "attrs", {}).get("group")
        if isinstance(group, str) and not sink.ranks:
            reason += f": they need {sink.files_of_group(group)}"
        yield _Limit(("hangs", "collectives"), reason)
    lacks = {sink.lack_of_peers(index): index for index, task in tasks[::-1] if task.is_call}
    for lack in filter(None, list(lacks)[:3]):
        yield _Limit(("hangs", "collectives"), f"task {lacks[lack]} cannot run: {lack}")
    if others := [index for index, task in tasks if task.is_suspect and not task.is_collective]:
        yield _Limit(_LOCAL, f"what {numbered('task', others)} may touch or wait for is not known")
    if stops := {task.op_type: index for index, task in reversed(tasks) if task.is_unsupported}:
        reason = (
            f"a run stops at an unsupported operator, such as that of task {min(stops.values())}; "
            f"the check went by the declared operands of {listing(sorted(stops))}"
        )
        yield _Limit(("hangs",), reason, False)


def _search_limits(
    examination: Examination, findings: list[Finding], is_doubtful: bool
) -> Iterator[_Limit]:
    kinds = {finding.kind for finding in findings}
    if not examination.is_complete:
        yield _Limit(_LOCAL, "not every schedule and branch was covered")
    if _has_unproved_ending(examination):
        yield _Limit(_LOCAL, "the run stopped short, on sizes or values that were made up for it")
    if is_doubtful:
        yield _Limit(_LOCAL, "it is not known whether real values take the branches of a fault")
    if "host_timing" in kinds:
        yield _Limit(_LOCAL, "tasks depend on the host's speed, and one speed was tried")
    if "concurrent_communicators" in kinds:
        reason = "real devices need not run the calls of two communicators side by side"
        yield _Limit(("hangs",), reason, False)
    if "may_not_end" in kinds:
        yield _Limit(("hangs",), "some schedule may never end")
    for kind in sorted({channel.kind for channel in examination.order_matters}):
        yield _Limit(("races",), f"the order of a {kind}'s entries depends on the schedule")


def _has_unproved_ending(examination: Examination) -> bool:
    return any(map(is_unproved_ending, examination.findings.values()))


def _coverage(sink: Sink, examination: Examination, *, is_proof: bool) -> str:
    if _has_unproved_ending(examination) and not examination.has_errors:
        return "The run did not finish with the sizes and values that were made up for it."
    search, steps = examination.search, counted(examination.steps, "step")
    has_outputs = bool(sink.outputs) and not examination.has_errors
    uncompared = " The outputs of different orders were not all compared." * has_outputs
    if locks := examination.locks:
        order = f"every order of taking {numbered('event', locks)} as a lock"
        return f"One pass of {steps} stands for {order}, with these inputs.{uncompared}"
    if search:
        states, ran = counted(search.states, "state"), counted(examination.schedules, "schedule")
        if search.is_complete:
            coverage = f"Every schedule was searched, through {states}, with these inputs."
            return coverage + uncompared * (not search.has_all_outputs)
        return (
            f"The search stopped after {states}, and {ran} ran in full. "
            "Others may have other faults."
        )
    given = "" if sink.capture else ", with these inputs"
    coverage = f"One pass of {steps} stands for every schedule{given}."
    if not (examination.is_complete and is_proof):
        coverage = f"One schedule of {steps} was examined. Others may have other faults."
    if examination.is_cut_short:
        coverage = f"The run had not ended after {steps}, so only its beginning was examined."
    if examination.path_count == 1 and examination.has_all_paths:
        return coverage
    paths = (
        f"{'all' if examination.has_all_paths else 'only'} {counted(examination.path_count, 'way')}"
    )
    return f"The check took {paths} through the switches on unknown values. {coverage}"


def _suspicion(sink: Sink, suspects: list[int]) -> Finding:
    message = (
        f"What {numbered('task', suspects)} may wait for or signal is not known: opaque "
        "collectives, unknown task types and missing targets are not modelled."
    )
    if all(sink.tasks[index].is_call for index in suspects):
        message = (
            f"What {numbered('task', suspects)} may wait for is not known without the other "
            "ranks. Give the file of each rank, or check copies with --ranks."
        )
    return Finding(kind="suspect", severity="warning", tasks=suspects, message=message)


def _doubts(context: CheckContext, examination: Examination) -> Iterator[Finding]:
    for channel, tasks in examination.shared_channels.items():
        yield Finding(
            kind=f"{channel.kind}_order",
            severity="warning",
            tasks=tasks,
            message=(
                f"Nothing orders the users of {channel}, so who gets which entry depends on "
                "the schedule."
            ),
            notes=[Note(task, f"competes for the {channel.kind}") for task in tasks],
        )
    # Simulated times are estimates, so no proof may rest on them.
    for channel, tasks in _host_observers(context, examination, is_slow=True):
        message = (
            f"What {numbered('task', tasks)} finds in {channel} depends on how fast the host is, "
            "and later tasks depend on that."
        )
        yield Finding(kind="host_timing", severity="warning", tasks=tasks, message=message)
    search = examination.search
    if search and (results := search.results) > 1:
        message = f"The outputs depend on the schedule: {results} different results were seen."
        yield Finding(kind="schedule_dependent", severity="warning", tasks=[], message=message)
    if search and search.repeats and not examination.has_errors:
        message = "Some schedule comes back to a state that it has been in, and so may never end."
        yield Finding(kind="may_not_end", severity="warning", tasks=[], message=message)


def _host_observers(
    context: CheckContext, examination: Examination, *, is_slow: bool
) -> Iterator[tuple[Channel, list[int]]]:
    """By channel: the tasks that ran, saw how far the host had got, and can affect other tasks."""
    sink, table = context.sink, context.table
    for channel, role in examination.host_roles.items():
        tasks = [task for task in role.observers if examination.reached[task]]
        if tasks and role.is_slow == is_slow:
            read = {operand.root for accesses in table.of for operand in accesses.reads}
            unread = {n for n in sink.tensors if sink.layout.root[n] not in read}
            if tasks := [t for t in tasks if not unread.intersection(sink.tasks[t].writes)]:
                yield channel, tasks
