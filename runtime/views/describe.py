"""A sink and its tasks as views."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from runtime.graph.groups import on_rank
from runtime.graph.types import ValueType
from runtime.run.statistics import HEAD_LENGTH, json_numbers
from runtime.sink import info
from runtime.sink.capture import Capture
from runtime.sink.channels import Channel
from runtime.sink.layout import Region
from runtime.sink.sink import Sink
from runtime.sink.wording import sentence
from runtime.views.counterparts import counterparts
from runtime.views.replays import folded_tasks, listed_tasks
from runtime.views.sink_views import (
    SinkSummary,
    StreamSummary,
    TaskKind,
    TaskPage,
    TaskView,
    TensorView,
)

_MOST_RELEASERS = 4
# A noun with its number, or else one word.
_TERM = re.compile(r"(?:(task|stream|event|label|rank)\s+#?|#)(\d{1,18})(?:,|(?!\S))|(\S+)")


def summarize(sink: Sink) -> SinkSummary:
    return SinkSummary(
        name=sink.name,
        graph_id=sink.graph_id,
        **asdict(sink.counts),
        dynamic_tasks=len(sink.kernels.dynamic_tasks),
        stream_list=[
            StreamSummary(
                id=stream,
                wait_active=stream in sink.wait_active,
                tasks=len(tasks),
                device=sink.devices[stream],
                name=sink.capture.stream_label(stream) if sink.capture else "",
            )
            for stream, tasks in sink.stream_tasks.items()
        ],
        inputs=[tensor_view(sink, name) for name in sink.inputs],
        outputs=[tensor_view(sink, name) for name in sink.outputs],
        memory={region.value: size for region, size in sink.layout.sizes.items()},
        ops=dict(Counter(task.op_type for task in sink.tasks).most_common()),
        notices=sink.all_notices,
        facts=dict(sink.facts),
        sink_size=sink.loop.size if sink.loop else 1,
        ranks=max(1, len(sink.ranks)),
        groups={group: list(sink.members(group)) for group in sink.channel_tasks("communicator")},
        is_runnable=not sink.recording,
        is_capture=sink.capture is not None,
        gaps=[f"{sentence(gap)}." for gap in sink.capture.gaps] if sink.capture else [],
    )


def tensor_view(sink: Sink, name: str) -> TensorView:
    tensor, placement = sink.tensors[name], sink.layout.placements.get(name)
    return TensorView(
        name=name,
        dtype=tensor.type.dtype.name,
        shape=None if tensor.type.shape is None else list(tensor.type.shape),
        sequence=tensor.type.sequence,
        region=(placement.region if placement else Region.POOL).value,
        address=placement.address if placement else None,
        size=placement.size if placement else None,
        alias_of=tensor.alias_of,
    )


def task_view(sink: Sink, index: int) -> TaskView:
    task = sink.require_task(index)
    kernel = task if isinstance(task, info.KernelTaskInfo) else None
    releasers = counterparts(sink, index) if task.is_call else sink.releasers(index)
    return TaskView(
        index=index,
        type=task.type,
        kind=task_kind(task),
        op=task.op_type,
        name=sink.task_name(index),
        stream=task.stream,
        device=sink.rank_of(index),
        position=bisect_left(sink.stream_tasks[task.stream], index),
        summary=task_summary(task, sink.capture),
        source=task.source,
        source_text=_source_text(sink, task),
        callers=list(task.callers),
        replay=task.replay,
        engine=sink.kernels.engine(index),
        dynamic=sink.kernels.is_dynamic(index),
        atomic=bool(task.accumulates),
        opaque=task.is_opaque,
        dump=task.dump,
        cost_us=sink.cost_us(index),
        event=getattr(task, "event", None),
        label=getattr(task, "label", None),
        labels=list(task.labels),
        target=getattr(task, "target", None),
        targets=list(task.targets),
        queue=getattr(task, "queue", None),
        group=getattr(task, "group", None),
        waits_on=list(map(_channel_name, task.waits_on)),
        signals=list(map(_channel_name, task.signals)),
        released_by=list(islice(releasers, _MOST_RELEASERS)),
        attrs={key: _shown(value) for key, value in kernel.attrs.items()} if kernel else {},
        inputs=[tensor_view(sink, name) for name in task.reads],
        outputs=[tensor_view(sink, name) for name in task.writes],
        workspaces=[tensor_view(sink, name) for name in task.scratch],
    )


def task_page(
    sink: Sink,
    *,
    offset: int,
    limit: int,
    query: str = "",
    stream: int | None = None,
    fold: bool = False,
    unfold: int | None = None,
) -> TaskPage:
    """Tasks in list order. A task must fit each term of `query`, or else its one `op:NAME`.

    A term is a word of its names or summary, or a noun with its number, as in `event 1`.
    """
    found = folded_tasks(sink, stream, unfold) if fold else listed_tasks(sink, stream)
    for fits in _tests(sink, query.strip()):
        found = list(filter(fits, found))
    items = [task_view(sink, index) for index in found[offset : offset + limit]]
    return TaskPage(total=len(found), items=items)


def task_kind(task: info.TaskInfo) -> TaskKind:
    """It follows from what the task declares, so a new task type needs no entry here."""
    tests: dict[TaskKind, object] = {
        "call": task.is_call,
        "queue": any(channel.kind == "queue" for channel in task.channels),
        "wait": task.waits_on,
        "record": task.signals,
        "clear": task.type == "event_reset",
        "label": task.sets_label,
        "jump": task.labels,
        "activate": task.targets,
        "end": task.ends_graph,
        "copy": task.type == "memcpy",
        "clean": task.type == "clean",
    }
    return next((kind for kind, holds in tests.items() if holds), "kernel")


def _channel_name(channel: Channel) -> str:
    return f"{channel.side} in {channel}" if channel.side else str(channel)


def _source_text(sink: Sink, task: info.TaskInfo) -> str:
    line = sink.capture.lines.get(task.source) if sink.capture else None
    return line.text if line else ""


def task_summary(task: info.TaskInfo, capture: Capture | None = None) -> str:
    fields = msgspec.structs.asdict(task) | {
        "op_type": task.op_type,
        "reads": ", ".join(task.reads),
        "writes": ", ".join(task.writes),
    }
    fields["plus"] = "+" if fields.get("atomic") else ""
    fields["take"] = "pop" if fields.get("pop") else "peek at"
    fields["kept"] = ", keep it set" if fields.get("keep") and not capture else ""
    if (current := getattr(task, "current", None)) is not None:
        fields["current"] = capture.stream_label(current) if capture else f"stream {current}"
    fields["choices"] = " or ".join(map(str, task.labels or task.targets))
    summary = (task.wording or task.type.replace("_", " ")).format_map(fields)
    return summary.removesuffix(" → ")


def _tests(sink: Sink, query: str) -> list[Callable[[int], bool]]:
    if query.startswith("op:"):
        op = query.removeprefix("op:").strip()
        ops = {task.op_type for task in sink.tasks}
        wanted = ops & {op} or {other for other in ops if other.casefold() == op.casefold()}
        return [lambda index: sink.tasks[index].op_type in wanted]
    tests: list[Callable[[int], bool]] = []
    words = []
    for noun, number, word in _TERM.findall(query.casefold()):
        if word:
            # 1 is not found in 12.
            words.append(
                re.compile(rf"(?<!\d){word}(?!\d)" if word.isdecimal() else re.escape(word))
            )
        else:
            tests.append(partial(_has_number, sink, noun or "task", int(number)))
    return [*tests, partial(_has_words, sink, words)] if words else tests


def _has_number(sink: Sink, noun: str, number: int, index: int) -> bool:
    task = sink.tasks[index]
    match noun:
        case "task":
            return index == number
        case "rank":
            return sink.rank_of(index) == number
        case "stream":
            return number in (task.stream, *task.targets)
        case _:
            return getattr(task, noun, None) == number or (
                noun == "label" and number in task.labels
            )


def _has_words(sink: Sink, words: list[re.Pattern[str]], index: int) -> bool:
    task = sink.tasks[index]
    parts = (f"#{index}", sink.task_name(index), task.type, task.op_type, task.source)
    rank = on_rank(sink.rank_of(index), "") if sink.ranks else ""
    said = task_summary(task, sink.capture), _source_text(sink, task)
    text = " ".join((*parts, *said, rank)).casefold()
    return all(word.search(text) for word in words)


def _shown(attr: Any) -> Any:
    if isinstance(attr, np.ndarray):
        head = json_numbers(attr.reshape(-1)[:HEAD_LENGTH])
        return f"{ValueType.of(attr)} {head}{'…' * (attr.size > HEAD_LENGTH)}"
    if isinstance(attr, list | tuple):
        return [_shown(item) for item in attr]
    return str(attr) if isinstance(attr, float) and not np.isfinite(attr) else attr
