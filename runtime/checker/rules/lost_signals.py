"""Signals that had no effect: a record of a set event, or a start of a running stream."""

from collections.abc import Callable, Iterator

from runtime.checker.engine.trace import Trace
from runtime.checker.findings import Finding
from runtime.device.stream import LOST
from runtime.sink.wording import sentence, task_at


def loss_findings(
    trace: Trace, is_new: Callable[[str, tuple[int, ...]], bool]
) -> Iterator[Finding]:
    for step, index, outcome in trace.past.first_outcomes if LOST in trace.outcome_array else ():
        if outcome == LOST and is_new(
            (kind := trace.run.device.kind_of(index)).lost_kind, (index,)
        ):
            text, notes = kind.describe_loss(step - 1, trace.past)
            yield Finding(
                kind=kind.lost_kind,
                tasks=[index],
                message=f"{sentence(task_at(trace.sink, index))} {text}.",
                notes=notes,
                witnesses=[trace.before(step)],
            )
