"""The dumps of a sink, by the names that the CLI and REST use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from runtime.diagram.views import MEDIA_TYPES, graph_text, whole_graph_dot
from runtime.dumps.exec_order import exec_order_csv, exec_order_log
from runtime.sink.debug_info import debug_info, task_info_text
from runtime.sink.sink import Sink


@dataclass(frozen=True, slots=True)
class SinkDump:
    title: str
    media_type: str
    # With {} for the graph id.
    name_pattern: str
    text: Callable[[Sink], str]

    def file_name(self, sink: Sink) -> str:
        return self.name_pattern.format(sink.graph_id)

    def render(self, sink: Sink) -> bytes:
        return self.text(sink).encode(errors="backslashreplace")


_TEXT = "text/plain; charset=utf-8"

SINK_DUMPS = {
    "task-info": SinkDump(
        "Task info", _TEXT, "task_info_graph_{}.ir", lambda sink: task_info_text(debug_info(sink))
    ),
    "exec-order": SinkDump(
        "Execution order",
        "text/csv; charset=utf-8",
        "ms_execution_order_graph_{}.csv",
        exec_order_csv,
    ),
    "exec-log": SinkDump(
        "Execution order log", _TEXT, "execution_order_graph_{}.log", exec_order_log
    ),
    "svg": SinkDump(
        "Graph as SVG", MEDIA_TYPES["svg"], "graph_{}.svg", partial(graph_text, kind="svg")
    ),
    "dot": SinkDump("Every task as DOT", MEDIA_TYPES["dot"], "graph_{}.dot", whole_graph_dot),
}
