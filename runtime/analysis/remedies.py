"""Edits that might cure a finding, the likeliest first. Only a new check can tell."""

from collections.abc import Iterator
from itertools import pairwise, permutations
from typing import TypeAlias

from runtime.analysis.findings import Finding
from runtime.errors import listing
from runtime.tasks.edits import Edit
from runtime.tasks.info import JumpTaskInfo
from runtime.tasks.sink import Sink

# A summary, and the edits.
Remedy: TypeAlias = tuple[str, list[Edit]]


def remedies(sink: Sink, finding: Finding, findings: list[Finding]) -> Iterator[Remedy]:
    if finding.kind == "missing_clean":
        task = finding.tasks[0]
        buffers = sink.tasks[task].accumulates
        yield (
            f"Clean {listing(buffers)} before task {task}.",
            [Edit(action="clean", task=task, tensors=buffers)],
        )
    elif finding.kind == "unjoined_stream":
        yield _ordered(sink, *finding.tasks)
    elif finding.kind == "race":
        edges = list(dict.fromkeys(_edges(sink, finding, findings)))
        yield from (_ordered(sink, *edge) for edge in edges)
        yield from (_handshake(sink, *edge) for edge in edges)
        for first, second in edges:
            _, _, after_first = _loop_around(sink, first)
            top, turn, _ = _loop_around(sink, second)
            # Outside the loops; or so that the next pass of the second waits for the first.
            further = dict.fromkeys([(after_first, top), (first, turn)])
            yield from (_ordered(sink, *edge) for edge in further if edge != (first, second))


def _edges(sink: Sink, race: Finding, findings: list[Finding]) -> Iterator[tuple[int, int]]:
    """Each way round: first an edge wide enough for all races over these tensors, then its own."""
    roots = {sink.layout.root[name] for name in race.tensors}
    kin = [
        f
        for f in findings
        if f.kind == "race" and {sink.layout.root[n] for n in f.tensors} == roots
    ]
    orders = list(permutations(race.tasks))
    # Data flows from its writer to its reader.
    if race.conflict == "write/read" and not set(race.tensors) & set(
        sink.tasks[race.tasks[0]].writes
    ):
        orders.reverse()
    for first, second in orders:
        streams = sink.tasks[first].stream, sink.tasks[second].stream
        pairs = [
            p
            for f in kin
            for p in permutations(f.tasks)
            if tuple(sink.tasks[t].stream for t in p) == streams
        ]
        yield max(before for before, _ in pairs), min(after for _, after in pairs)
        yield first, second


def _loop_around(sink: Sink, task: int) -> tuple[int, int, int]:
    """Of the outermost loop around `task`: its label, its jump back, and the task after that."""
    found = task, task, task
    for jump, following in pairwise(sink.stream_tasks[sink.tasks[task].stream]):
        if jump >= task and isinstance(turn := sink.tasks[jump], JumpTaskInfo):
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
    edits = [
        Edit(action="record", task=first, event=event),
        Edit(action="wait", task=second, event=event),
    ]
    return f"Record event {event} after task {first}, and wait for it before task {second}.", edits


def _handshake(sink: Sink, first: int, second: int) -> Remedy:
    """In a loop one event is not enough: the next pass must wait for an answer."""
    summary, edits = _ordered(sink, first, second)
    answer = _new_event(sink) + 1
    edits += [
        Edit(action="record", task=second, event=answer),
        Edit(action="await", task=first, event=answer),
    ]
    return (
        f"{summary} Answer with event {answer}, so that the next pass waits for task {second}.",
        edits,
    )
