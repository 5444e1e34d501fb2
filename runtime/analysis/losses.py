"""Records and starts that had no effect."""

from collections import Counter
from collections.abc import Iterator, Sequence

from runtime.analysis.findings import Finding, Note
from runtime.analysis.trace import Trace
from runtime.analysis.wording import numbered, sentence, task_at
from runtime.device.stream import LOST
from runtime.tasks import info
from runtime.tasks.sink import Sink

_MOST_HISTORY = 12


def loss_findings(trace: Trace) -> Iterator[Finding]:
    sink = trace.sink
    first_losses: dict[int, int] = {}
    for step, outcome in enumerate(trace.outcomes, 1):
        if outcome == LOST:
            first_losses.setdefault(trace.tasks[step - 1], step)
    for index, step in first_losses.items():
        task = sink.tasks[index]
        if isinstance(task, info.EventRecordTaskInfo):
            kind, notes = (
                "lost_record",
                event_history(sink, task.event, trace.tasks[:step], trace.outcomes),
            )
            message = (
                f"records event {task.event} while it is still set, so two records release one wait"
            )
        else:
            targets = start_targets(sink, task)
            kind, notes = "lost_activation", [Note(index, "this start is lost", step)]
            notes += _whereabouts(trace, step, targets)
            message = f"starts {numbered('stream', targets)} while it still runs, so that is lost"
        yield Finding(
            kind=kind,
            tasks=[index],
            message=f"{sentence(task_at(sink, index))} {message}.",
            notes=notes,
            witnesses=[trace.before(step)],
        )


def start_targets(sink: Sink, task: info.TaskInfo) -> list[int]:
    if isinstance(task, info.JumpTaskInfo):
        return sorted(
            {sink.tasks[sink.label_tasks[label]].stream for label in task.labels} - {task.stream}
        )
    return list(task.targets) if isinstance(task, info.StartTaskInfo) else []


def event_history(
    sink: Sink, event: int, tasks: Sequence[int], outcomes: Sequence[int]
) -> list[Note]:
    """The event's latest records and waits, by pass."""
    users, passes, notes = set(sink.event_tasks[event]), Counter[int](), []
    for step, index in enumerate(tasks, 1):
        if index in users:
            passes[index] += 1
            is_wait = isinstance(sink.tasks[index], info.EventWaitTaskInfo)
            act = (
                "takes"
                if is_wait
                else "loses its record of"
                if outcomes[step - 1] == LOST
                else "records"
            )
            notes.append(Note(index, f"pass {passes[index]} {act} event {event}", step))
    return notes[-_MOST_HISTORY:]


def _whereabouts(trace: Trace, step: int, streams: list[int]) -> Iterator[Note]:
    """The task that each stream had yet to complete at `step`."""
    for stream in streams:
        later = (
            task
            for task in (*trace.tasks[step:], *trace.blocked)
            if trace.sink.tasks[task].stream == stream
        )
        if (task := next(later, None)) is not None:
            yield Note(task, f"stream {stream} was still here")
