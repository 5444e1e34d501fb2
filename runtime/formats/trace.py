"""A run up to its position as a Chrome trace, which Perfetto opens. Its times are simulated."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from runtime.debug.causes import activations, releases
from runtime.debug.describe import task_summary
from runtime.debug.run import Run

# Viewers slow to a halt beyond this, and the original also stops its timeline early.
MOST_STEPS = 1_000_000


def chrome_trace(run: Run) -> bytes:
    return msgspec.json.encode({"traceEvents": list(_events(run)), "displayTimeUnit": "ns"})


def _events(run: Run) -> Iterator[dict[str, Any]]:
    sink, history = run.sink, run.history
    steps = min(run.position, MOST_STEPS)
    cut = f", first {steps:,} of {run.position:,} steps" if steps < run.position else ""
    yield _metadata("process_name", 0, name=f"{sink.name} (simulated time{cut})")
    for stream in sink.stream_tasks:
        yield _metadata("thread_name", stream, name=f"Stream #{stream}")
        yield _metadata("thread_sort_index", stream, sort_index=stream)

    def at(step: int) -> dict[str, Any]:
        return {"pid": 0, "tid": sink.tasks[history.tasks[step]].stream, "ts": history.starts[step]}

    for step in range(steps):
        index = history.tasks[step]
        task = sink.tasks[index]
        yield at(step) | {
            "name": sink.task_name(index),
            "cat": task.type,
            "ph": "X",
            "dur": history.ends[step] - history.starts[step],
            "args": {
                "type": task.op_type,
                "task": index,
                "step": step + 1,
                "does": task_summary(task),
            },
        }
    for number, (cause, step) in enumerate(chain(activations(run, steps), releases(run, steps))):
        flow = {"name": "releases", "cat": "order", "id": number}
        yield at(cause) | flow | {"ph": "s"}
        yield at(step) | flow | {"ph": "f", "bp": "e"}


def _metadata(kind: str, stream: int, **args: object) -> dict[str, Any]:
    return {
        "name": kind,
        "pid": 0,
        "tid": stream,
        "ts": 0,
        "ph": "M",
        "cat": "__metadata",
        "args": args,
    }
