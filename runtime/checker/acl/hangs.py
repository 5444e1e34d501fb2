"""The faults that a schedule of an ACL graph shows. A task's name has its ids in the dump."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from typing import TypeAlias

from runtime.checker.acl.schedule import Schedule
from runtime.checker.findings import Finding
from runtime.sink.info import EventResetTaskInfo, EventTaskInfo
from runtime.sink.sink import Sink
from runtime.sink.wording import Note, joined, numbered, sentence

# For each stream that has any: its tasks that may wait for something outside the dump.
Suspects: TypeAlias = list[list[int]]

_MOST_NAMED = 4
_TRIAL_STEPS = 200_000
_DOUBT = Note(None, "What the dump does not show may rule this out.")


def event_of(sink: Sink, index: int) -> int:
    task = sink.tasks[index]
    if not isinstance(task, EventTaskInfo):
        raise TypeError(f"task {index} uses no event")
    return task.event


def most_trials(sink: Sink) -> int:
    """How many further schedules a faulty dump is worth."""
    return max(3, _TRIAL_STEPS // max(len(sink.tasks), 1000))


def names(sink: Sink, tasks: list[int], most: int = _MOST_NAMED) -> str:
    more = [f"{len(tasks) - most:,} more"] * (len(tasks) > most)
    return joined([*map(sink.task_name, tasks[:most]), *more])


def deadlocks(schedule: Schedule, suspects: Suspects) -> Iterator[Finding]:
    """One for each cycle of the wait-for graph, and for each wait that has no record left."""
    sink = schedule.sink
    # By blocked wait: the records still to come, each with the blocked wait that it is behind.
    holders = {
        wait: {r: _holder(schedule, r) for r in sink.releasers(wait) if not schedule.has_run(r)}
        for wait in schedule.blocked
    }
    causes: dict[int, tuple[int, ...]] = {}
    for wait in holders:
        path: dict[int, None] = {}
        while wait not in path and wait not in causes:
            path[wait] = None
            wait = next(iter(holders[wait].values()), wait)
        cause = causes.get(wait) or tuple(path)[list(path).index(wait) :]
        causes |= dict.fromkeys(path, cause)
    blocked = defaultdict(list)
    for wait, cause in sorted(causes.items()):
        blocked[cause].append(wait)
    pairs = [(clear, wait) for wait in holders for clear in _last_clear(schedule, wait)]
    is_doubtful = any(
        _may_be_swapped(schedule, suspects, first, second)
        for first, second in (*pairs, *schedule.unordered)
        if not schedule.precedes(first, second)
    )
    for culprits, tasks in blocked.items():
        # No order helps a cycle that has all the records of its waits behind it.
        is_certain = not (is_doubtful or sink.uncheckable) or all(
            len(holders[wait]) == len(sink.releasers(wait))
            and set(holders[wait].values()) <= set(culprits)
            for wait in culprits
        )
        kind, message, notes = (
            _cycle(schedule, {wait: next(iter(holders[wait])) for wait in culprits})
            if holders[culprits[0]]
            else _starved(schedule, culprits[0])
        )
        if victims := [task for task in tasks if task not in culprits]:
            message += f" That also blocks {_streams(sink, victims)}."
        notes += [Note(victim, "a victim") for victim in victims]
        yield Finding(
            kind="deadlock",
            severity="error" if is_certain else "warning",
            tasks=tasks,
            message=message,
            notes=notes if is_certain else [*notes, _DOUBT],
            cause=kind,
            culprits=list(culprits),
            victims=victims,
            witnesses=[schedule.witness()],
        )


def stale_records(schedule: Schedule, suspects: Suspects) -> Iterator[Finding]:
    """The waits that can pass on a record of the replay before, one for each event."""
    sink = schedule.sink
    doubtful, trials = [], iter(range(most_trials(sink)))
    for event, left in schedule.set_by.items():
        start, first = schedule.epochs[event][:2]
        guards = [*start.clears, *first.records]
        early = (w for w in first.waits if not any(schedule.precedes(g, w) for g in guards))
        if (wait := next(early, None)) is None:
            continue
        record = first.records[0]
        if sink.uncheckable or _may_be_swapped(schedule, suspects, wait, record):
            doubtful.append(wait)
            continue
        notes = [Note(left, "leaves the event set"), Note(wait, "need not wait the next time")]
        notes += [Note(reset, "this reset does not prevent it") for reset in start.clears]
        if next(trials, None) is not None:
            second = Schedule(sink, {record: 2}, carried=schedule.set_by)
            notes += [Note(task, "can then hang in the second replay") for task in second.blocked]
        yield Finding(
            kind="stale_record",
            tasks=[wait, left],
            message=(
                f"From the second replay on, {sink.task_name(wait)} can pass too early, on "
                f"{sink.task_name(left)} of the replay before: no reset is sure to come between."
            ),
            notes=notes,
        )
    if doubtful:
        yield Finding(
            kind="stale_record",
            severity="warning",
            tasks=doubtful,
            message=(
                f"The dump shows no reset that keeps {names(sink, doubtful, 1)} from passing on a "
                "record of the replay before."
            ),
            notes=[_DOUBT],
        )


def _may_be_swapped(schedule: Schedule, suspects: Suspects, first: int, second: int) -> bool:
    """Whether a wait for the outside could hold `first` back until `second` has run."""
    records = schedule.sink.releasers(second)
    # What comes before a wait's only record comes before the wait's end too.
    ends = [second, *filter(schedule.has_run, records if len(records) == 1 else ())]
    for tasks in suspects:
        count = bisect(tasks, False, key=lambda task: not schedule.precedes(task, first))
        if count and not any(schedule.precedes(tasks[count - 1], end) for end in ends):
            return True
    return False


def _holder(schedule: Schedule, task: int) -> int:
    stream = schedule.sink.tasks[task].stream
    while stream not in schedule.heads:
        (start,) = schedule.sink.channel_tasks("stream")[stream]
        stream = schedule.sink.tasks[start].stream
    return schedule.heads[stream]


def _last_clear(schedule: Schedule, wait: int) -> list[int]:
    epoch = schedule.epochs[event_of(schedule.sink, wait)][-1]
    return epoch.clears[:1] if epoch.records else []


def _streams(sink: Sink, tasks: list[int]) -> str:
    return numbered("stream", sorted({sink.tasks[task].stream for task in tasks}))


def _cycle(schedule: Schedule, records: dict[int, int]) -> tuple[str, str, list[Note]]:
    sink, waits = schedule.sink, list(records)
    notes = []
    for wait, record in records.items():
        notes += [Note(clear, "cleared an earlier record") for clear in _last_clear(schedule, wait)]
        notes.append(Note(wait, "in the cycle"))
        notes.append(Note(record, "would release it, but is never reached"))
    if len(waits) > 1:
        message = f"{sentence(_streams(sink, waits))} wait for each other, at {names(sink, waits)}."
    else:
        message = (
            f"{sink.task_name(waits[0])} comes before its own {sink.task_name(records[waits[0]])}, "
            "which could serve only a later replay. The first never ends."
        )
    return "wait_cycle", message, notes


def _starved(schedule: Schedule, wait: int) -> tuple[str, str, list[Note]]:
    sink, name = schedule.sink, schedule.sink.task_name(wait)
    notes = [Note(wait, "is blocked for good")]
    if not (clears := _last_clear(schedule, wait)):
        return "missing_record", f"No task records the event of {name}.", notes
    (clear,), epochs = clears, schedule.epochs[event_of(sink, wait)]
    notes[:0] = [Note(epochs[-1].records[0], "sets the event"), Note(clear, "clears it")]
    if isinstance(sink.tasks[clear], EventResetTaskInfo):
        comes = "comes" if schedule.precedes(clear, wait) else "can come"
        message = f"{sink.task_name(clear)} {comes} before {name}, which then waits for ever."
        return "reset_record", message, notes
    if lost := [record for epoch in epochs for record in epoch.records[1:]][:1]:
        message = f"{names(sink, lost)} can find its notify still set, so {name} gets no record."
        return "lost_record", message, [Note(lost[0], "is lost"), *notes]
    return "taken_record", f"{sink.task_name(clear)} can take the record of {name}.", notes
