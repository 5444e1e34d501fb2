"""The downloads of a sink and of a run, by the names that the CLI and REST use."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeAlias, TypeVar

from runtime.debug.run import Run
from runtime.formats.exec_order import exec_order_csv, exec_order_log
from runtime.formats.trace import chrome_trace
from runtime.tasks.debug_info import debug_info, task_info_text
from runtime.tasks.sink import Sink

Subject = TypeVar("Subject")


@dataclass(frozen=True, slots=True)
class Dump(Generic[Subject]):
    title: str
    media_type: str
    file_name: Callable[[Subject], str]
    render: Callable[[Subject], bytes]


SinkDump: TypeAlias = Dump[Sink]
RunDump: TypeAlias = Dump[Run]


def _text_dump(title: str, media_type: str, name: str, text: Callable[[Sink], str]) -> SinkDump:
    return Dump(
        title,
        f"{media_type}; charset=utf-8",
        lambda sink: name.format(sink.graph_id),
        lambda sink: text(sink).encode(errors="backslashreplace"),
    )


SINK_DUMPS: dict[str, SinkDump] = {
    "task-info": _text_dump(
        "Task info",
        "text/plain",
        "task_info_graph_{}.ir",
        lambda sink: task_info_text(debug_info(sink)),
    ),
    "exec-order": _text_dump(
        "Execution order", "text/csv", "ms_execution_order_graph_{}.csv", exec_order_csv
    ),
    "exec-log": _text_dump(
        "Execution order log", "text/plain", "execution_order_graph_{}.log", exec_order_log
    ),
}

RUN_DUMPS: dict[str, RunDump] = {
    "trace": Dump(
        "Chrome trace (simulated time)",
        "application/json",
        lambda run: f"trace_graph_{run.sink.graph_id}.json",
        chrome_trace,
    ),
}
