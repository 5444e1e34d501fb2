"""Records and starts that had no effect."""

from collections.abc import Callable, Iterator

import numpy as np

from runtime.checker.engine.control_flow import start_targets
from runtime.checker.engine.trace import Trace
from runtime.checker.findings import Finding, Note
from runtime.checker.wording import numbered, sentence, task_at
from runtime.device.stream import LOST
from runtime.graph.types import Array
from runtime.run.past import pass_numbers
from runtime.sink import info
from runtime.sink.sink import Sink

_MOST_HISTORY = 12


def loss_findings(
    trace: Trace, is_new: Callable[[str, tuple[int, ...]], bool]
) -> Iterator[Finding]:
    sink = trace.sink
    first_losses: dict[int, int] = {}
    for entry in np.flatnonzero(trace.outcome_array == LOST).tolist():
        first_losses.setdefault(trace.tasks[entry], entry + 1)
    for index, step in first_losses.items():
        task = sink.tasks[index]
        if not is_new(loss_kind(task), (index,)):
            continue
        if isinstance(task, info.EventRecordTaskInfo):
            notes = event_history(sink, task.event, trace.task_array[:step], trace.outcome_array)
            message = (
                f"records event {task.event} while it is still set, so two records release one wait"
            )
        else:
            targets = start_targets(sink, task)
            notes = [Note(index, "this start is lost", step), *_whereabouts(trace, step, targets)]
            message = f"starts {numbered('stream', targets)} while it still runs, so that is lost"
        yield Finding(
            kind=loss_kind(task),
            tasks=[index],
            message=f"{sentence(task_at(sink, index))} {message}.",
            notes=notes,
            witnesses=[trace.before(step)],
        )


def loss_kind(task: info.TaskInfo) -> str:
    return "lost_record" if isinstance(task, info.EventRecordTaskInfo) else "lost_activation"


def event_history(sink: Sink, event: int, tasks: Array, outcomes: Array) -> list[Note]:
    """The event's latest records and waits among the steps `tasks`, by pass."""
    entries = np.flatnonzero(np.isin(tasks, sink.event_tasks[event]))
    passes, notes = pass_numbers(tasks[entries]), []
    for entry, number in zip(entries[-_MOST_HISTORY:], passes[-_MOST_HISTORY:], strict=True):
        index = int(tasks[entry])
        act = "loses its record of" if outcomes[entry] == LOST else "records"
        if isinstance(sink.tasks[index], info.EventWaitTaskInfo):
            act = "takes"
        notes.append(Note(index, f"pass {number} {act} event {event}", int(entry) + 1))
    return notes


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
