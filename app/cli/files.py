"""`tasksink compile` and `tasksink inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from app.cli.output import FINE, print_json, require_writable, say, say_some, staged
from app.cli.source import A_PATH, Source, json_option, takes_source
from runtime.text import counted

if TYPE_CHECKING:
    from runtime.sink.sink import Sink
    from runtime.views.sink_views import TaskView, TensorView

_MOST_LINES_OF_JOB = 8


@click.command("compile")
@takes_source
@click.option("-o", "--output", required=True, type=A_PATH, help="The sink JSON to write.")
def compile_command(source: Source, output: Path) -> int:
    """Write a model as sink JSON. Large constants go in an .npz beside it."""
    from runtime.dumps.sink_json import write_sink

    require_writable(output, source.paths)
    sink = source.sink()
    with staged(output) as temporary:
        write_sink(sink, temporary)
    say(f"{output}: {_counts(sink)}")
    return FINE


@click.command("inspect")
@takes_source
@click.option("--tasks", "with_tasks", is_flag=True, help="Also list every task.")
@json_option
def inspect_command(source: Source, with_tasks: bool, as_json: bool) -> int:
    """Show a model's tasks, streams, events, labels and memory."""
    from dataclasses import asdict

    from runtime.sink.wording import numbered
    from runtime.views.describe import summarize, task_page

    sink = source.sink()
    summary = summarize(sink)
    tasks = task_page(sink, offset=0, limit=len(sink.tasks) * with_tasks).items
    if as_json:
        print_json(asdict(summary) | ({"task_list": tasks} if with_tasks else {}))
        return FINE
    say(f"{summary.name}: {_counts(sink)}")
    for fact, value in summary.facts.items():
        say(f"  {fact}: {value}")
    if "values" in sink.omits:
        say(f"  {summary.notices[-1]}")
    groups = [
        f"  group {group}: {numbered('rank', ranks)}, {sink.library(group)}"
        for group, ranks in summary.groups.items()
    ]
    streams = [
        f"  {sink.stream_place(stream.id)}: {counted(stream.tasks, 'task')}"
        + ", waits to be started" * stream.wait_active
        for stream in summary.stream_list
    ]
    inputs = [f"  input {tensor.name}: {_type(tensor)}" for tensor in summary.inputs]
    outputs = [f"  output {tensor.name}: {_type(tensor)}" for tensor in summary.outputs]
    for lines in groups, inputs, outputs, streams:
        say_some(lines, _MOST_LINES_OF_JOB if sink.ranks else None)
    if summary.dynamic_tasks:
        say(f"  driven by the host: {counted(summary.dynamic_tasks, 'task')}")
    if not sink.capture:
        say(
            "  bytes: " + ", ".join(f"{size:,} {region}" for region, size in summary.memory.items())
        )
    say("  ops: " + ", ".join(f"{op} {count}" for op, count in summary.ops.items()))
    for task in tasks:
        say(f"{task.index:>6}  {_task_line(sink, task)}")
    return FINE


def _task_line(sink: "Sink", task: "TaskView") -> str:
    if not sink.capture:
        return f"stream {task.stream:<3} {task.summary}  [{task.name}]"
    replay = f" (replay {task.replay})" * bool(task.replay)
    line = f"  [{task.source}: {task.source_text}]" * bool(task.source)
    return f"{sink.stream_place(task.stream):<20} {task.summary}{replay}{line}"


def _counts(sink: "Sink") -> str:
    counts = sink.counts
    nouns = ("task", "stream", "event", *["label"] * (not sink.capture))
    ranks = f"{counted(len(sink.ranks), 'rank')}, " if sink.ranks else ""
    return ranks + ", ".join(counted(getattr(counts, f"{noun}s"), noun) for noun in nouns)


def _type(tensor: "TensorView") -> str:
    from runtime.graph.types import format_shape

    return tensor.dtype + format_shape(None if tensor.shape is None else tuple(tensor.shape))
