"""Warnings from a trace: NaNs, odd label indices, unjoined streams and redundant events."""

from collections.abc import Iterator
from itertools import chain, islice

from runtime.checker.engine.happens_before import HappensBefore
from runtime.checker.engine.trace import Trace
from runtime.checker.findings import MOST_OF_A_KIND, Finding, Witness
from runtime.sink.wording import Note, sentence, task_at


def warning_findings(trace: Trace, order: HappensBefore, has_races: bool) -> Iterator[Finding]:
    yield from _value_warnings(trace)
    if trace.status == "finished":
        yield from _unjoined(trace, order, has_races)
        # An event may order accesses that the source file leaves out.
        if not order.unordered and not trace.sink.omits:
            yield from _redundant_events(trace, order)


def _value_warnings(trace: Trace) -> Iterator[Finding]:
    sink, monitor = trace.sink, trace.monitor
    if (seen := monitor.non_finite) and (step := trace.step_of(seen)):
        name, has_nan = seen.detail
        yield Finding(
            kind="non_finite",
            severity="warning",
            tasks=[seen.task],
            message=(
                f"{sentence(task_at(sink, seen.task))} is the first to make "
                f"{'NaN' if has_nan else 'an infinity'} from finite inputs, in {name!r}."
            ),
            notes=[Note(seen.task, f"in its pass {seen.pass_number}", step)],
            tensors=[name],
            witnesses=[trace.before(step)],
        )
    for index, seen in monitor.odd_indices.items():
        task = sink.tasks[index]
        if step := trace.step_of(seen):
            yield Finding(
                kind="label_index_out_of_range",
                severity="warning",
                tasks=[index],
                message=(
                    f"{sentence(task_at(sink, index))} switches on {task.reads[0]!r} = "
                    f"{seen.detail}, outside "
                    f"0 to {len(task.labels) - 1}, so it takes its last label, {task.labels[-1]}."
                ),
                tensors=list(task.reads),
                witnesses=[trace.before(step)],
            )


def _unjoined(trace: Trace, order: HappensBefore, has_races: bool) -> Iterator[Finding]:
    sink = trace.sink
    kinds = trace.run.device.channels
    does_work = [bool(task.writes) for task in sink.tasks]
    for kind in kinds.values():
        for index in chain.from_iterable(kind.users.values()) if kind.carries_data else ():
            does_work[index] = True
    # Each rank has an end of its own.
    last_work, ends = {}, {}
    for step, index in enumerate(trace.tasks, 1):
        if does_work[index]:
            last_work[order.lanes[step]] = step
        elif sink.tasks[index].ends_graph:
            ends[sink.rank_of(index)] = step
    joins = ((step, ends.get(sink.rank_of(order.tasks[step]), step)) for step in last_work.values())
    for step, end in islice((j for j in joins if not order.precedes(*j)), MOST_OF_A_KIND):
        lane = order.lanes[step]
        work, end_graph = order.tasks[step], order.tasks[end]
        stream = sink.tasks[work].stream
        links = order.starters | {at: signals[-1] + 1 for at, signals in order.releasers.items()}
        forks = [links[at] for at in sorted(links) if order.lanes[at] == lane and at <= step]
        notes = [Note(order.tasks[fork], f"forks stream {stream}", fork) for fork in forks[-1:]]
        notes = notes or [Note(None, f"Stream {stream} starts with the model.")]
        notes += [
            Note(work, "its last work: the join's record belongs after it"),
            Note(end_graph, "the join's wait belongs before it"),
        ]
        lead = order.lanes_up_to([end], [order.schedulable.clocks[end]])
        witness = Witness(step=len(lead), choices=trace.reordered([*lead, order.lanes[end]]))
        # Holding the stream back may turn a race the other way, and so change what runs.
        is_shown = not has_races or trace.brings_up(lead, [end_graph])
        yield Finding(
            kind="unjoined_stream",
            severity="warning",
            tasks=[work, end_graph],
            message=(
                f"Stream {stream} is not joined: the host may read the outputs at task "
                f"{end_graph} before {task_at(sink, work)} has run."
            ),
            notes=notes,
            witnesses=[witness] if is_shown else [],
        )


def _redundant_events(trace: Trace, order: HappensBefore) -> Iterator[Finding]:
    """Events each of whose waits is implied by what came before it, or by the wait after it."""
    sink = trace.sink
    waits = {
        index
        for users in sink.event_tasks.values()
        for index in users
        if sink.tasks[index].waits_on
    }
    last_waits: dict[int, int] = {}
    needed: dict[int, int] = {}
    for step, index in enumerate(trace.tasks if waits else (), 1):
        earlier = last_waits.pop(order.lanes[step], None)
        if index not in waits:
            continue
        record, last_waits[order.lanes[step]] = order.releasers[step][0] + 1, step
        lane = order.lanes[record]
        if lane != order.lanes[step] and order.clocks_before_wait[step].at(lane) < record:
            needed[step] = index
            if earlier and order.precedes(order.releasers[earlier][0] + 1, record):
                needed.pop(earlier, None)
    needed_tasks = set(needed.values())
    for event, users in sink.event_tasks.items():
        # What a task that never ran would have needed is not known.
        if needed_tasks.isdisjoint(users) and trace.reached[users].all():
            has_wait = not waits.isdisjoint(users)
            reason = (
                "other tasks already give the same order" if has_wait else "no task waits for it"
            )
            yield Finding(
                kind="redundant_event",
                severity="warning",
                tasks=users,
                message=f"Event {event} is not needed: {reason}.",
            )
