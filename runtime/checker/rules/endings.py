"""Findings for a run that fails, never ends, or ends with work undone."""

from collections.abc import Iterator

import numpy as np

from runtime.checker.engine.cycles import Cycle
from runtime.checker.engine.trace import Trace
from runtime.checker.findings import Finding
from runtime.errors import listing
from runtime.graph.dims import defaults_advice
from runtime.graph.types import format_shape
from runtime.limits import max_history_steps
from runtime.run.state import Failure
from runtime.sink.wording import Note, numbered
from runtime.text import counted

_MOST_NOTES = 8


def ending_findings(trace: Trace, unwritten: list[str], bad_readers: set[int]) -> Iterator[Finding]:
    if failure := trace.run.failure:
        # A task that fails on a bad read is reported once, for that read.
        if failure.task not in bad_readers:
            yield _failure(trace, failure)
    elif trace.cycle:
        yield _endless(trace, trace.cycle)
    elif trace.status == "finished":
        yield from _incomplete(trace, unwritten)


def is_unproved_ending(finding: Finding) -> bool:
    """The run stopped short, perhaps only because of a default size or a generated input."""
    is_ending = finding.kind in ("task_failed", "out_of_range", "incomplete")
    return is_ending and finding.severity == "warning"


def _unreached(trace: Trace) -> list[int]:
    return list(np.flatnonzero(~trace.reached).tolist())


def _failure(trace: Trace, failure: Failure) -> Finding:
    kernel = trace.run.dynamic_kernel(failure.task)
    notes = [
        Note(
            failure.task,
            f"{operand.name!r} was planned as {_shape(operand.planned)} and is "
            f"{_shape(operand.actual)}",
        )
        for operand in (kernel.inputs + kernel.outputs if kernel else ())
        if operand.actual is not None
    ]
    return Finding(
        kind="out_of_range" if failure.out_of_range else "task_failed",
        severity="warning" if failure.may_be_spurious else "error",
        tasks=[failure.task],
        message=failure.message,
        notes=notes,
        witnesses=[trace.before(len(trace.tasks))],
    )


def _shape(dims: list[int | str | None] | None) -> str:
    return format_shape(None if dims is None else tuple(dims))


def _endless(trace: Trace, cycle: Cycle) -> Finding:
    repeated = sorted(set(cycle.tasks))
    turns = [i for i in repeated if trace.sink.tasks[i].labels or trace.sink.tasks[i].targets]
    verb = "repeat" if len(repeated) > 1 else "repeats"
    repetition = f"{numbered('task', repeated)} {verb} every {counted(len(cycle.tasks), 'step')}"
    notes = [Note(task, "goes the same way every time") for task in turns[:_MOST_NOTES]]
    witnesses = [trace.before(cycle.start + 1)]
    if not cycle.is_endless:
        limit = counted(min(trace.context.max_steps, max_history_steps()), "step")
        return Finding(
            kind="may_not_end",
            severity="warning",
            tasks=repeated,
            message=(
                f"A run may never end: {repetition}, and no counter ends that within the limit "
                f"of {limit}. If the loop is meant to be that long, raise --max-steps."
            ),
            notes=notes,
            witnesses=witnesses,
        )
    defaults = trace.run.inputs.default_dims
    return Finding(
        kind="incomplete",
        severity="warning" if defaults else "error",
        tasks=_unreached(trace),
        message=(
            f"A run never ends: {repetition}, and no switch ever leads out of that."
            + (f" The model may not be at fault. {defaults_advice(defaults)}" if defaults else "")
        ),
        notes=notes,
        witnesses=witnesses,
    )


def _incomplete(trace: Trace, unwritten: list[str]) -> Iterator[Finding]:
    sink = trace.sink
    ends = [index for index, task in enumerate(sink.tasks) if task.ends_graph]
    ended = {sink.rank_of(index) for index in ends if trace.reached[index]}
    missed_ends = [index for index in ends if sink.rank_of(index) not in ended]
    problems = [f"with the output {listing(unwritten)} unwritten"] * bool(unwritten)
    problems += ["without reaching its end_graph"] * bool(missed_ends)
    if not problems:
        return
    notes = [Note(task, "was not reached") for task in missed_ends]
    for name in unwritten:
        writers = sink.writers.of(sink.layout.backing(name)[0])[0]
        notes += [
            Note(task, f"would write {name!r}, but was not reached")
            for task in writers
            if not trace.reached[task]
        ]
    dormant = [
        stream
        for stream, tasks in sink.stream_tasks.items()
        if tasks and not trace.reached[tasks].any()
    ]
    yield Finding(
        kind="incomplete",
        tasks=_unreached(trace),
        message=f"The run ends {' and '.join(problems)}.",
        notes=notes[:_MOST_NOTES]
        + [Note(None, f"Nothing started {numbered('stream', dormant)}.") for _ in dormant[:1]],
        tensors=unwritten,
        witnesses=[trace.before(len(trace.tasks))],
    )
