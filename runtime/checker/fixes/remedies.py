"""Edits that might cure a finding, the likeliest first. Only a new check can tell."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from runtime.checker.engine.shadow_memory import ShadowMemory
from runtime.checker.findings import Finding
from runtime.checker.fixes.missing_edges import missing_waits, new_edges, writer_first
from runtime.checker.schedule import Schedule
from runtime.errors import listing
from runtime.sink.edits import Edit
from runtime.sink.sink import Sink
from runtime.sink.wording import task_at

_MOST_SCHEDULES, _MOST_WAITS, _MOST_EDGES = 8, 32, 2


@dataclass(frozen=True, slots=True)
class Remedy:
    summary: str
    edits: tuple[Edit, ...]
    # What is wrong, if this is its cure, and the tasks at that place.
    cause: str
    tasks: tuple[int, ...]


def restored_waits(sink: Sink, schedules: list[Schedule]) -> list[Remedy]:
    """Waits for records that have none. The lack of one can be behind errors of any kind."""
    edges = [edge for schedule in schedules[:_MOST_SCHEDULES] for edge in missing_waits(schedule)]
    ranked = dict.fromkeys(edge[:2] for edge in sorted(edges, key=lambda edge: -edge.weight))
    return [
        Remedy(
            f"Wait for event {event} before task {second}.",
            (Edit(action="wait", task=second, event=event),),
            f"{_no_edge(sink, first, second)}: the wait for event {event} is missing.",
            (first, second),
        )
        for first, second in list(ranked)[:_MOST_WAITS]
        for event in [int(channel.key) for channel in sink.tasks[first].signals]
    ]


def remedies(sink: Sink, finding: Finding, schedule: Schedule) -> Iterator[Remedy]:
    if finding.kind == "missing_clean" and (buffers := _uncleaned(schedule, finding.tasks[0])):
        task = finding.tasks[0]
        yield Remedy(
            f"Clean {listing(buffers)} before task {task}.",
            (Edit(action="clean", task=task, tensors=buffers),),
            f"Nothing cleans {listing(buffers)} before {task_at(sink, task)}.",
            (task,),
        )
    elif finding.kind == "unjoined_stream":
        yield _ordered(sink, *finding.tasks)
    elif finding.kind == "unordered_collectives":
        first, second = finding.tasks
        yield from _orderings(sink, [(first, second), (second, first)])
    elif finding.kind == "race":
        race = finding.tasks[0], finding.tasks[1]
        flow = writer_first(schedule, race)
        for sequence in [flow] if flow else [race, race[::-1]]:
            widest = (edge[:2] for edge in new_edges(schedule, *sequence)[:_MOST_EDGES])
            yield from _orderings(sink, list(dict.fromkeys([*widest, sequence])))


def _uncleaned(schedule: Schedule, task: int) -> tuple[str, ...]:
    """The buffers that lack their clean. None, if that would wipe a value that the task needs."""
    trace = schedule.trace
    shadow, workspaces = ShadowMemory(trace.context.table), trace.sink.tasks[task].scratch
    for step, index in enumerate(trace.tasks, 1):
        dirty = [
            read
            for read in shadow.apply(index, step, trace.outcomes[step - 1])
            if read.key == ("missing_clean", (task,))
        ]
        if dirty:
            starts = (read.wanted for read in dirty if read.operand.name not in workspaces)
            is_safe = all(not start or start.is_clean for start in starts)
            return tuple(read.operand.name for read in dirty) if is_safe else ()
    return ()


def _orderings(sink: Sink, edges: list[tuple[int, int]]) -> Iterator[Remedy]:
    yield from (_ordered(sink, *edge) for edge in edges)
    yield from (_handshake(sink, *edge) for edge in edges)
    for first, second in edges:
        _, _, after_first = _loop_around(sink, first)
        top, turn, _ = _loop_around(sink, second)
        # Outside the loops; or so that the next pass of the second waits for the first.
        further = dict.fromkeys([(after_first, top), (first, turn)])
        yield from (_ordered(sink, *edge) for edge in further if edge != (first, second))


def _no_edge(sink: Sink, first: int, second: int) -> str:
    return f"Nothing orders {task_at(sink, first)} before {task_at(sink, second)}"


def _loop_around(sink: Sink, task: int) -> tuple[int, int, int]:
    """Of the outermost loop around `task`: its label, its jump back, and the task after that."""
    found = task, task, task
    for jump, following in pairwise(sink.stream_tasks[sink.tasks[task].stream]):
        if jump >= task and (turn := sink.tasks[jump]).labels:
            # A label on another stream starts that stream, and makes no loop on this one.
            tops = (sink.label_tasks[label] for label in turn.labels)
            if own := [
                top for top in tops if top <= task and sink.tasks[top].stream == turn.stream
            ]:
                found = min(found[0], *own), jump, following
    return found


def _new_event(sink: Sink) -> int:
    return max(sink.event_tasks, default=-1) + 1


def _ordered(sink: Sink, first: int, second: int) -> Remedy:
    event = _new_event(sink)
    return Remedy(
        f"Record event {event} after task {first}, and wait for it before task {second}.",
        (
            Edit(action="record", task=first, event=event),
            Edit(action="wait", task=second, event=event),
        ),
        f"{_no_edge(sink, first, second)}.",
        (first, second),
    )


def _handshake(sink: Sink, first: int, second: int) -> Remedy:
    """In a loop one event is not enough: the next pass must wait for an answer."""
    remedy, answer = _ordered(sink, first, second), _new_event(sink) + 1
    reason = f"Answer with event {answer}, so that the next pass waits for task {second}."
    edits = (
        Edit(action="record", task=second, event=answer),
        Edit(action="await", task=first, event=answer),
    )
    return replace(remedy, summary=f"{remedy.summary} {reason}", edits=remedy.edits + edits)
