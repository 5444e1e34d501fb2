"""The report on a recorded job, which speaks of that one run and of nothing else."""

from collections.abc import Iterator

from runtime.checker.findings import Check, NotChecked, Report, Verdict
from runtime.checker.rules.recorded.blame import blame_of
from runtime.checker.rules.recorded.hang import call_words, hang_finding
from runtime.checker.rules.recorded.waits import Waits
from runtime.sink.recording import Recording
from runtime.sink.sink import Sink
from runtime.sink.wording import numbered
from runtime.text import counted

_LOCAL: tuple[Check, ...] = ("races", "memory")
_NO_MEMORY = "A flight recorder sees no streams, kernels or addresses."
_HEADLINES: dict[Verdict, str] = {
    "proved": "The recorded collectives agree in kind, count and dtype, and no rank waits in one.",
    "faulty": "The dumps show a fault in the recorded run.",
    "inconclusive": "The dumps neither show a culprit nor rule one out.",
}


def recorded_report(sink: Sink, recording: Recording) -> Report:
    waits = Waits(recording, sink.ranks)
    blame = blame_of(waits)
    has_fault = bool(blame.culprits or blame.mismatches)
    findings = [hang_finding(waits, blame)] if has_fault or blame.suspects else []
    gaps = list(_gaps(waits))
    reasons: dict[Check, list[str]] = {"hangs": gaps, "collectives": gaps}
    if not has_fault:
        reasons["hangs"] = [*gaps, *_open_calls(waits)]
    verdict: Verdict = "faulty" if has_fault else "inconclusive" if reasons["hangs"] else "proved"
    unseen = "reductions, roots" + ", sends, receives" * recording.hides_failures
    return Report(
        verdict=verdict,
        headline=f"{_HEADLINES[verdict]} Not checked: races and memory faults.",
        checked=[check for check, why in reasons.items() if not why],
        not_checked=[
            *(NotChecked(check, _NO_MEMORY) for check in _LOCAL),
            *(NotChecked(check, " ".join(why)) for check, why in reasons.items() if why),
        ],
        culprit_ranks=blame.culprits,
        findings=findings,
        unreached=[],
        method="partial",
        coverage=(
            f"This covers one real run: {counted(recording.entries, 'entry', 'entries')} of "
            f"{counted(len(sink.ranks), 'rank')}, taken to be dumped after the job had stopped. "
            f"Dumps show no {unseen} or other schedules."
        ),
        steps=0,
        states=0,
        notices=list(sink.notices),
    )


def _gaps(waits: Waits) -> Iterator[str]:
    if absent := waits.recording.absent:
        yield f"No dump of {numbered('rank', absent)} could be read: collect one from every rank."
    elif len(waits.ranks) == 1:
        yield "There is one rank's dump alone: give those of all ranks together."
    if waits.outdated:
        yield (
            f"Peers finished calls that the dump of {numbered('rank', sorted(waits.outdated))} "
            "does not reach, so it is older than theirs: dump again, once the job stands still."
        )
    if not waits.recording.entries:
        yield "No dump has an entry: dump all calls, and not only the unfinished."


def _open_calls(waits: Waits) -> Iterator[str]:
    """What stands in the way of saying that nobody waits."""
    stuck = [
        task for tasks in waits.pending.values() for task in tasks if not _is_ending(waits, task)
    ]
    if stuck:
        ranks = numbered("rank", sorted({waits.calls[task].rank for task in stuck}))
        yield f"Calls are unfinished on {ranks}, such as {call_words(waits, stuck[0])}."
        yield (
            "They may be in flight, or held by a device, the network or a rank that is not known "
            "to take part: dump again a minute later, and read the ranks' logs."
        )
        return
    if lost := waits.recording.lost_calls:
        yield f"The counters of {numbered('rank', lost)} may show unfinished calls: dump all calls."
    for route in waits.routes:
        if len({counters.issued for counters in route.counters.values()}) > 1 and not waits.unknown:
            yield f"The members of group {route.group!r} made different numbers of calls."
            return


def _is_ending(waits: Waits, task: int) -> bool:
    """gloo returns from a call a moment before it retires the entry."""
    number, route = waits.calls[task].number, waits.route(task)
    is_done = any(counters.finished >= number for counters in route.counters.values())
    return waits.recording.hides_failures and is_done and not waits.holders(task).lacking
