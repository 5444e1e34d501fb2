"""The report on an ACL graph.

A replay differs from the first only if a wait can pass on a record that the one before left set.
So one schedule with no unordered pair and no such wait stands for every schedule of every replay.
"""

import re
from collections.abc import Iterator
from itertools import islice

from runtime.checker.acl.hangs import (
    Suspects,
    deadlocks,
    event_of,
    most_trials,
    names,
    stale_records,
)
from runtime.checker.acl.schedule import Schedule
from runtime.checker.findings import MOST_OF_A_KIND, Finding, NotChecked, Report, Verdict
from runtime.checker.report import unexamined
from runtime.sink.channels import START
from runtime.sink.info import EventTaskInfo, KernelTaskInfo, StreamActiveTaskInfo
from runtime.sink.sink import Sink
from runtime.sink.wording import Note, sentence
from runtime.text import counted

_NO_OPERANDS = "The dump does not say which bytes a task reads or writes."
_CAPPED = f"Only the first {MOST_OF_A_KIND} findings of each kind are listed."
_COLLECTIVE = re.compile(
    r"hccl|hcom|all_?(reduce|gather|to_?all)|reduce_?scatter|MoeDistribute|^aiv_|^FFTS_PLUS", re.I
)
_HEADLINES: dict[Verdict, str] = {
    "proved": "No hang among the dump's streams.",
    "faulty": "The dump's events have a fault.",
    "inconclusive": "The dump neither shows a hang nor rules one out.",
}


def acl_report(sink: Sink) -> Report:
    if not _is_straight(sink):
        why = "an ACL graph has only kernels, events, and streams that start once"
        return unexamined(why, [], list(sink.notices))
    kernels = {i: task for i, task in enumerate(sink.tasks) if isinstance(task, KernelTaskInfo)}
    unknown = {index: task for index, task in kernels.items() if task.suspect}
    by_stream = ([i for i in tasks if i in unknown] for tasks in sink.stream_tasks.values())
    suspects = list(filter(None, by_stream))
    schedule = Schedule(sink)
    # What nobody waits for cannot hang, and is awaited outside if at all.
    awaited = {channel.key for channel in sink.waiters}
    pairs = [pair for pair in schedule.unordered if event_of(sink, pair[0]) in awaited]
    if schedule.blocked:
        faults = list(islice(deadlocks(schedule, suspects), MOST_OF_A_KIND))
    else:
        faults = list(islice(_swapped_hangs(sink, pairs, suspects), MOST_OF_A_KIND))
        faults += islice(stale_records(schedule, suspects), MOST_OF_A_KIND)
    errors = [fault for fault in faults if fault.severity == "error"]
    gaps = [f"{sentence(sink.uncheckable)}."] * bool(sink.uncheckable)
    if suspects:
        gaps.append(f"The dump does not show what releases {counted(len(unknown), 'task')}.")
    if pairs and not errors:
        gaps.append(f"Nothing orders {names(sink, [*pairs[0]])}; not every order was tried.")
    if errors and pairs:
        gaps.append("These faults may hide others.")
    verdict: Verdict = "faulty" if errors else "inconclusive" if gaps or faults else "proved"
    skipped = [NotChecked("races", _NO_OPERANDS), NotChecked("memory", _NO_OPERANDS)]
    skipped += [NotChecked("hangs", " ".join(gaps))] * bool(gaps)
    if calls := [index for index, task in kernels.items() if _COLLECTIVE.search(task.name)]:
        reason = (
            f"By their names, {names(sink, calls, 1)} may call other devices. The dump has no "
            "group, count or peer for them, so each was taken to end: a rank that skips a call, "
            "or makes it in another order, would hang this one unseen."
        )
        skipped.append(NotChecked("collectives", reason))
    steps = counted(len(schedule.order), "step")
    coverage = f"One pass of {steps} stands for every schedule of two replays, and of any later."
    return Report(
        verdict=verdict,
        headline=f"{_HEADLINES[verdict]} Not checked: races, memory faults and other devices.",
        checked=[] if gaps else ["hangs"],
        not_checked=skipped,
        findings=[
            *errors,
            *_suspicion(unknown),
            *(fault for fault in faults if fault.severity != "error"),
        ],
        unreached=[],
        method="partial" if gaps else "one_pass",
        coverage=(f"One pass of {steps} was examined." if gaps or faults else coverage)
        + " Events were taken to start clear, and kernels to end.",
        steps=len(schedule.order),
        states=0,
        notices=[*sink.notices, *[_CAPPED] * (len(faults) >= MOST_OF_A_KIND)],
    )


def _is_straight(sink: Sink) -> bool:
    """Whether each task runs just once. An edit, or another rank's file, may have changed that."""
    kinds = KernelTaskInfo | EventTaskInfo | StreamActiveTaskInfo
    starts = sink.channel_tasks(START)
    if starts.keys() != sink.wait_active or any(len(tasks) > 1 for tasks in starts.values()):
        return False
    started = list(sink.stream_tasks.keys() - sink.wait_active)
    for stream in started:
        started += (target for i in sink.stream_tasks[stream] for target in sink.tasks[i].targets)
    is_plain = all(isinstance(task, kinds) for task in sink.tasks)
    return is_plain and len(started) == len(sink.stream_tasks)


def _swapped_hangs(
    sink: Sink, pairs: list[tuple[int, int]], suspects: Suspects
) -> Iterator[Finding]:
    """Tries each unordered pair the other way round, with the waits on its event held back."""
    seen: set[tuple[int, ...]] = set()
    # One missing join leaves many pairs between two streams, and one of them shows it.
    shown: set[tuple[int, int]] = set()
    untried = (pair for pair in pairs if (sink.lanes[pair[0]], sink.lanes[pair[1]]) not in shown)
    for first, second in islice(untried, most_trials(sink)):
        waits = (i for i in sink.event_tasks[event_of(sink, first)] if sink.tasks[i].waits_on)
        delays = dict.fromkeys(waits, 3) | {second: 2, first: 4}
        for finding in deadlocks(Schedule(sink, delays, {second: first}), suspects):
            if (culprits := tuple(sorted(finding.culprits))) not in seen:
                seen.add(culprits)
                yield finding
            if finding.severity == "error" or sink.uncheckable:
                shown.add((sink.lanes[first], sink.lanes[second]))


def _suspicion(suspects: dict[int, KernelTaskInfo]) -> Iterator[Finding]:
    if suspects:
        yield Finding(
            kind="suspect",
            severity="warning",
            tasks=list(suspects),
            message=(
                f"The dump does not show what releases {counted(len(suspects), 'task')}. That may "
                "come from outside it, so each was taken to pass."
            ),
            notes=[Note(i, str(task.attrs.get("doubt", ""))) for i, task in suspects.items()],
        )
