"""MindSpore's two listings of the execution order: a CSV and a log."""

import re
from collections.abc import Iterable
from unicodedata import normalize

from runtime.sink import info
from runtime.sink.debug_info import execution_order
from runtime.sink.sink import NonTask, Sink
from runtime.text import one_line

_NO_LOGIC_ID = 2**32 - 1
# Spreadsheets may trim what is blank or invisible first.
_FORMULA_START = re.compile(r"[\s\u200b-\u200f\u2060\ufeff]*[-=+@]")


def exec_order_csv(sink: Sink) -> str:
    return _csv(sink, execution_order(sink))


def exec_order_csvs(sink: Sink) -> dict[int, str]:
    """By rank. A node with no task goes with the task that follows it."""
    nodes: dict[int, list[int | NonTask]] = {rank: [] for rank in sink.ranks or [0]}
    for node in execution_order(sink):
        index = min(node.before, len(sink.tasks) - 1) if isinstance(node, NonTask) else node
        nodes.setdefault(sink.rank_of(index) if sink.tasks else 0, []).append(node)
    return {rank: _csv(sink, own) for rank, own in nodes.items()}


def _csv(sink: Sink, nodes: Iterable[int | NonTask]) -> str:
    names = (_name(sink, node) for node in nodes)
    lines = ("NodeExecutionOrder-FullNameWithScope", *map(csv_cell, names))
    return "".join(f"{line}\n" for line in lines)


def csv_cell(name: str) -> str:
    """Escapes a name that would split the cell or run as a formula. MindSpore does not."""
    if _FORMULA_START.match(normalize("NFKC", name)):
        name = f"'{name}"
    return '"' + name.replace('"', '""') + '"' if re.search('[,;"]', name) else name


def exec_order_log(sink: Sink) -> str:
    lines = [f"Graph {sink.graph_id} execution order:"]
    for position, node in enumerate(execution_order(sink)):
        name = _name(sink, node)
        if isinstance(node, NonTask):
            stream, op, inputs, suffix = 0, "Split", [], ""
        else:
            task = sink.tasks[node]
            stream, op, inputs, suffix = task.stream, task.op_type, list(task.reads), _suffix(task)
            suffix += f", rank id[{sink.rank_of(node)}]" * bool(sink.ranks)
        operands = enumerate([f"ValueNode<Primitive> {op}", *inputs])
        debug_text = one_line(", ".join(f"[{slot}]: {operand}" for slot, operand in operands))
        lines.append(
            f"Index[{position}], node name[{name}], logic id[{_NO_LOGIC_ID}], stream id[{stream}], "
            f"node info[kernel_graph_{sink.graph_id}:{name}{{{debug_text}}}]{suffix}"
        )
    return "".join(f"{line}\n" for line in lines)


def _name(sink: Sink, node: int | NonTask) -> str:
    return one_line(node.name if isinstance(node, NonTask) else sink.task_name(node))


def _suffix(task: info.TaskInfo) -> str:
    if isinstance(task, info.EventTaskInfo):
        return f", event id[{task.event}]"
    if isinstance(task, info.LabelSetTaskInfo):
        return f", label id[{task.label}]"
    if isinstance(task, info.JumpTaskInfo):
        return f", label id[{', '.join(map(str, task.labels))}]"
    if isinstance(task, info.StreamActiveTaskInfo):
        return f", active stream id[{task.target}]"
    return ""
