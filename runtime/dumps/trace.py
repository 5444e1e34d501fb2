"""A run up to its position as a Chrome trace, which Perfetto opens. Its times are simulated."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec

from runtime.device.channel import Link
from runtime.device.stream import POSTED
from runtime.run.run import Run
from runtime.views.describe import task_summary

# Viewers slow to a halt beyond this, and MindSpore also stops its timeline early.
MOST_STEPS = 1_000_000
# About 13 days. Far beyond this, a float of microseconds cannot tell nanoseconds apart.
_MOST_NANOSECONDS = 2**50


def chrome_trace(run: Run) -> bytes:
    return msgspec.json.encode({"traceEvents": list(_events(run)), "displayTimeUnit": "ns"})


def _events(run: Run) -> Iterator[dict[str, Any]]:
    sink, history = run.sink, run.history
    steps = min(run.position, MOST_STEPS)
    links = [*run.device.starts(run.past_until(steps)), *run.device.releases(run.past_until(steps))]
    divisor, end = 1, max(history.ends[:steps], default=0)
    while 1000 * end / divisor > _MOST_NANOSECONDS:
        divisor *= 1000
    starts, ends = _nanoseconds(run, steps, links, divisor)
    scaled = f" divided by {divisor:,}" if divisor > 1 else ""
    cut = f", first {steps:,} of {run.position:,} steps" if steps < run.position else ""
    # A process is named on one of its own threads, or else viewers would add one.
    for rank, stream in ({r: s for s, r in sink.devices.items() if sink.ranks} or {0: 0}).items():
        name = f"Rank {rank} of {sink.name}" if sink.ranks else sink.name
        yield _metadata("process_name", rank, stream, name=f"{name} (simulated time{scaled}{cut})")
    for stream, rank in sink.devices.items():
        yield _metadata("thread_name", rank, stream, name=f"Stream #{stream}")
        yield _metadata("thread_sort_index", rank, stream, sort_index=stream)

    def at(step: int) -> dict[str, Any]:
        stream = sink.tasks[history.tasks[step]].stream
        return {"pid": sink.devices[stream], "tid": stream, "ts": starts[step] / 1000}

    for step in range(steps):
        index = history.tasks[step]
        task = sink.tasks[index]
        yield at(step) | {
            "name": sink.task_name(index) + " (post)" * (history.outcomes[step] == POSTED),
            "cat": task.type,
            "ph": "X",
            "dur": (ends[step] - starts[step]) / 1000,
            "args": {
                "type": task.op_type,
                "task": index,
                "step": step + 1,
                "does": task_summary(task, sink.capture),
            },
        }
    for number, (cause, step) in enumerate(links):
        flow = {"name": "releases", "cat": "order", "id": number}
        yield at(cause) | flow | {"ph": "s"}
        yield at(step) | flow | {"ph": "f", "bp": "e"}


def _nanoseconds(
    run: Run, steps: int, links: list[Link], divisor: int
) -> tuple[list[int], list[int]]:
    """Each step's start and end, in the whole nanoseconds that Perfetto counts in.

    Perfetto drops a slice that overlaps the one before it, and binds an arrow to whichever slice
    covers its time. So each step lasts at least a nanosecond, and starts later than its causes.
    """
    history, tasks = run.history, run.sink.tasks
    causes = defaultdict(list)
    for cause, step in links:
        causes[step].append(cause)
    starts: list[int] = []
    ends: list[int] = []
    free_at: dict[int, int] = {}
    for step in range(steps):
        stream = tasks[history.tasks[step]].stream
        start = max(round(1000 * history.starts[step] / divisor), free_at.get(stream, 0))
        for cause in causes.get(step, ()):
            start = max(start, starts[cause] + 1)
        free_at[stream] = max(round(1000 * history.ends[step] / divisor), start + 1)
        starts.append(start)
        ends.append(free_at[stream])
    return starts, ends


def _metadata(kind: str, rank: int, stream: int, **args: object) -> dict[str, Any]:
    return {
        "name": kind,
        "pid": rank,
        "tid": stream,
        "ts": 0,
        "ph": "M",
        "cat": "__metadata",
        "args": args,
    }
