"""Turns the execution order into tasks, with one debug record for each node."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from runtime.arguments import require
from runtime.compiler.back.kernel_graph import KernelGraph, KernelNode
from runtime.graph.model import DEFAULT_OPSET
from runtime.graph.names import Names
from runtime.graph.op_traits import COLLECTIVE_OPS
from runtime.sink import calls, info
from runtime.sink.debug_info import TaskDebugInfo, debug_info, task_info_text
from runtime.sink.sink import NonTask, Sink, StreamInfo


def _collective_fields(node: KernelNode) -> dict[str, Any]:
    return {"op": COLLECTIVE_OPS[node.op], "inputs": node.inputs, "outputs": node.outputs}


# For each runtime node: its task's class, and the fields that come from its operands.
_Operands = Callable[[KernelNode], dict[str, Any]]
_RUNTIME_NODES: dict[str, tuple[type[info.TaskInfo], _Operands]] = {
    "AtomicAddrClean": (info.CleanTaskInfo, lambda node: {"tensors": node.outputs}),
    "EndGraph": (info.EndGraphTaskInfo, lambda _: {}),
    "GetNext": (info.QueueGetTaskInfo, lambda node: {"outputs": node.outputs}),
    "LabelGoto": (info.LabelGotoTaskInfo, lambda _: {}),
    "LabelSet": (info.LabelSetTaskInfo, lambda _: {}),
    "LabelSwitch": (info.LabelSwitchTaskInfo, lambda node: {"index": node.inputs[0]}),
    "MemCpyAsync": (
        info.MemcpyAsyncTaskInfo,
        lambda node: {"src": node.inputs[0], "dst": node.outputs[0]},
    ),
    "StreamActive": (info.StreamActiveTaskInfo, lambda _: {}),
    "StreamRecv": (info.EventWaitTaskInfo, lambda _: {}),
    "StreamSend": (info.EventRecordTaskInfo, lambda _: {}),
    "StreamSwitch": (
        info.StreamSwitchTaskInfo,
        lambda node: {"left": node.inputs[0], "right": node.inputs[1]},
    ),
    "TensorsQueueClear": (info.QueueClearTaskInfo, lambda _: {}),
    "TensorsQueueSize": (info.QueueSizeTaskInfo, lambda node: {"output": node.outputs[0]}),
    "TensorsQueueGet": (
        info.QueueGetTaskInfo,
        lambda node: {"outputs": node.outputs, "pop": bool(node.attrs.get("pop", True))},
    ),
    "TensorsQueuePut": (info.QueuePutTaskInfo, lambda node: {"inputs": node.inputs}),
    "Send": (calls.SendTaskInfo, lambda node: {"inputs": node.inputs}),
    "Receive": (calls.RecvTaskInfo, lambda node: {"outputs": node.outputs}),
    **dict.fromkeys(COLLECTIVE_OPS, (calls.CollectiveTaskInfo, _collective_fields)),
}


class TaskGenerator:
    """Keeps the debug records of the sink that it generated last."""

    def __init__(self) -> None:
        self._sink = Sink(tensors={}, tasks=())

    def gen_tasks(self, graph: KernelGraph, graph_id: int = 0) -> Sink:
        require("graph", graph, KernelGraph, "the result of plan_graph")
        order = graph.execution_order
        opsets = Counter(n.opset for n in order if n.op not in _RUNTIME_NODES and "." not in n.op)
        opset = max(opsets, key=opsets.__getitem__, default=DEFAULT_OPSET)
        names = Names(node.name for node in order)
        tasks: list[info.TaskInfo] = []
        non_tasks = []
        for node in order:
            if node.non_task:
                non_tasks.append(NonTask(node.name, before=len(tasks)))
            else:
                name = node.name or names.fresh(f"Default/{node.op}-op{len(tasks)}")
                tasks.append(_launch_kernel(node, name, opset))
        self._sink = Sink(
            name=graph.name,
            graph_id=graph_id,
            opset=opset,
            tensors=graph.tensors,
            inputs=graph.inputs,
            outputs=graph.outputs,
            queues=graph.queues,
            streams=tuple(StreamInfo(stream, True) for stream in sorted(graph.wait_active)),
            tasks=tuple(tasks),
            non_tasks=tuple(non_tasks),
            loop=graph.loop,
            profile=graph.profile,
            notices=tuple(graph.notices),
            default_dims=graph.default_dims,
            has_unread_arrays=graph.has_unread_arrays,
            groups=graph.groups,
            unlisted_groups=graph.unlisted_groups,
        )
        return self._sink

    def get_task_debug_info(self) -> list[TaskDebugInfo]:
        return debug_info(self._sink)

    def dump_task_info(self, path: str | Path) -> Path:
        """Write `task_info_graph_N.ir` into the folder `path`, or to the file `path`."""
        path = Path(path)
        if path.is_dir():
            path /= f"task_info_graph_{self._sink.graph_id}.ir"
        path.write_bytes(
            task_info_text(self.get_task_debug_info()).encode(errors="backslashreplace")
        )
        return path


@lru_cache(1024)
def _rounded(cost_us: float) -> float:
    return round(cost_us, 6)


def _launch_kernel(node: KernelNode, name: str, sink_opset: int) -> info.TaskInfo:
    common: dict[str, Any] = {
        "stream": node.stream,
        "name": name,
        "source": node.source,
        "cost_us": node.cost_us and _rounded(node.cost_us),
        "dump": node.dump,
        "frees": node.frees,
    }
    if node.op in _RUNTIME_NODES:
        task_class, operands = _RUNTIME_NODES[node.op]
        if task_class.is_call:
            # The job's sink prices it, from the ranks that take part.
            del common["cost_us"]
        common.update(node.attrs, **operands(node))
        return task_class(**common)
    return info.KernelTaskInfo(
        **common,
        op=node.op,
        inputs=node.inputs,
        outputs=node.outputs,
        attrs=dict(node.attrs),
        opset=None if node.opset == sink_opset else node.opset,
        workspaces=node.workspaces,
        opaque=node.unsupported,
        unsupported=node.unsupported,
        atomic=node.atomic,
        atomic_workspaces=node.atomic_workspaces,
    )
