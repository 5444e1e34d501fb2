"""Warnings from a trace: things that are legal, but seldom meant."""

from collections.abc import Iterator

from runtime.checker.engine.happens_before import HappensBefore
from runtime.checker.engine.trace import Trace
from runtime.checker.findings import Finding, Note, Witness
from runtime.checker.wording import sentence, task_at
from runtime.sink import info


def warning_findings(trace: Trace, order: HappensBefore, has_races: bool) -> Iterator[Finding]:
    yield from _value_warnings(trace)
    if trace.status == "finished":
        yield from _unjoined(trace, order, has_races)
        # An event may order accesses that the source file leaves out.
        if not order.unordered and not trace.sink.omits:
            yield from _redundant_events(trace, order)


def _value_warnings(trace: Trace) -> Iterator[Finding]:
    sink, run = trace.sink, trace.run
    if (seen := run.non_finite) and (step := trace.step_of(seen)):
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
    for index, seen in run.odd_indices.items():
        if isinstance(task := sink.tasks[index], info.LabelSwitchTaskInfo) and (
            step := trace.step_of(seen)
        ):
            yield Finding(
                kind="label_index_out_of_range",
                severity="warning",
                tasks=[index],
                message=(
                    f"{sentence(task_at(sink, index))} switches on {task.index!r} = "
                    f"{seen.detail}, outside "
                    f"0 to {len(task.labels) - 1}, so it takes its last label, {task.labels[-1]}."
                ),
                tensors=[task.index],
                witnesses=[trace.before(step)],
            )


def _unjoined(trace: Trace, order: HappensBefore, has_races: bool) -> Iterator[Finding]:
    sink = trace.sink
    does_work = [bool(task.writes) or isinstance(task, info.QueueTaskInfo) for task in sink.tasks]
    last_work, end = {}, 0
    for step, index in enumerate(trace.tasks, 1):
        if does_work[index]:
            last_work[order.lanes[step]] = step
        elif isinstance(sink.tasks[index], info.EndGraphTaskInfo):
            end = step
    for lane, step in last_work.items() if end else ():
        if order.precedes(step, end):
            continue
        work, end_graph = order.tasks[step], order.tasks[end]
        stream = sink.tasks[work].stream
        forks = [
            source
            for at, source in order.releasers.items()
            if order.lanes[at] == lane and at <= step
        ]
        notes = [Note(order.tasks[fork], f"forks stream {stream}", fork) for fork in forks[-1:]]
        notes = notes or [Note(None, f"Stream {stream} starts with the model.")]
        notes += [
            Note(work, "its last work: the join's record belongs after it"),
            Note(end_graph, "the join's wait belongs before it"),
        ]
        lead = order.lanes_up_to([end], [order.clocks[end]])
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
    last_waits: dict[int, int] = {}
    implied: set[int] = set()
    for step in range(1, len(order.tasks)):
        task, lane = sink.tasks[order.tasks[step]], order.lanes[step]
        earlier = last_waits.pop(lane, None)
        if isinstance(task, info.EventWaitTaskInfo):
            record, last_waits[lane] = order.releasers[step], step
            if (
                order.lanes[record] == lane
                or order.clocks_before_wait[step][order.lanes[record]] >= record
            ):
                implied.add(step)
            elif earlier and order.precedes(order.releasers[earlier], record):
                implied.add(earlier)
    needed = {order.tasks[step] for step in order.clocks_before_wait.keys() - implied}
    for event, users in sink.event_tasks.items():
        # What a task that never ran would have needed is not known.
        if needed.isdisjoint(users) and trace.reached[users].all():
            has_wait = any(isinstance(sink.tasks[user], info.EventWaitTaskInfo) for user in users)
            reason = (
                "other tasks already give the same order" if has_wait else "no task waits for it"
            )
            yield Finding(
                kind="redundant_event",
                severity="warning",
                tasks=users,
                message=f"Event {event} is not needed: {reason}.",
            )
