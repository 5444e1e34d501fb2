"""MindSpore's `TaskDebugInfo` records, and their text in `task_info_graph_N.ir`."""

from collections.abc import Iterator
from dataclasses import dataclass

from runtime.sink.info import CleanTaskInfo
from runtime.sink.sink import NonTask, Sink
from runtime.text import one_line

AICPU_TYPE_NUMBER = 2


@dataclass(frozen=True, slots=True)
class Address:
    addr: int
    size: int

    def __str__(self) -> str:
        # C++ prints a null pointer, which a pooled tensor has until it is made, as a bare 0.
        return f"{self.addr:#x}({self.size})" if self.addr else f"0({self.size})"


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskDebugInfo:
    op_name: str
    task_num: int
    stream_id: int = 0
    type: int = 0
    dump_flag: bool = False
    input_addrs: tuple[Address, ...] = ()
    output_addrs: tuple[Address, ...] = ()
    workspace_addrs: tuple[Address, ...] = ()


def execution_order(sink: Sink) -> Iterator[int | NonTask]:
    """Every node: the index of its task, or its `NonTask`."""
    tasks = ((index, 1, index) for index in range(len(sink.tasks)))
    others = ((node.before, 0, node) for node in sink.non_tasks)
    nodes: list[tuple[int, int, int | NonTask]] = [*tasks, *others]
    return (node for _, _, node in sorted(nodes, key=lambda entry: entry[:2]))


def debug_info(sink: Sink) -> list[TaskDebugInfo]:
    return [
        TaskDebugInfo(op_name=f"{node.name}-NonTask", task_num=0)
        if isinstance(node, NonTask)
        else _task_record(sink, node)
        for node in execution_order(sink)
    ]


def _task_record(sink: Sink, index: int) -> TaskDebugInfo:
    def addresses(names: tuple[str, ...]) -> tuple[Address, ...]:
        placements = map(sink.layout.placements.get, names)
        return tuple(Address(p.address, p.size) if p else Address(0, 0) for p in placements)

    task = sink.tasks[index]
    # The original lists the buffers of a clean as its inputs.
    is_clean = isinstance(task, CleanTaskInfo)
    inputs, outputs = (task.writes, ()) if is_clean else (task.reads, task.writes)
    return TaskDebugInfo(
        op_name=sink.task_name(index),
        task_num=1,
        stream_id=task.stream,
        type=AICPU_TYPE_NUMBER if sink.kernels.engine(index) == "aicpu" else task.type_number,
        dump_flag=task.dump,
        input_addrs=addresses(inputs),
        output_addrs=addresses(outputs),
        workspace_addrs=addresses(task.scratch),
    )


def task_info_text(records: list[TaskDebugInfo]) -> str:
    lines = []
    for index, record in enumerate(records):
        lines.append(f"op_name:{one_line(record.op_name)}")
        lines.append(
            f"task_index:{index}\ttask_num:{record.task_num}\ttask0_stream_id:{record.stream_id}"
            f"\ttask0_type:{record.type}\ttask0_dump_flag:{record.dump_flag:d}"
        )
        for role, addresses in (
            ("input", record.input_addrs),
            ("output", record.output_addrs),
            ("workspace", record.workspace_addrs),
        ):
            if addresses:
                lines.append(f"{role} address:" + "".join(f"{entry}\t" for entry in addresses))
        lines.append("")
    return "".join(f"{line}\n" for line in lines)
