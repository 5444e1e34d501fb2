"""The backward slice of all switch conditions, and the fingerprint of a device's state."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from runtime.checker.engine.accesses import AccessTable
from runtime.device.model import RuntimeModel
from runtime.device.snapshots import Role, digest
from runtime.graph.types import is_float
from runtime.sink.channels import Channel
from runtime.sink.info import KernelTaskInfo, QueuePutTaskInfo
from runtime.sink.sink import Sink

# Once bound, their native kernels take any values.
TOTAL_OPS = frozenset({
    "Abs", "Add", "And", "Assign", "AssignAdd", "AssignSub", "AveragePool", "Cast", "Ceil", "Clip",
    "Concat", "Conv", "Cos", "Equal", "Erf", "Exp", "Floor", "Gelu", "Gemm", "Greater",
    "GreaterOrEqual", "Identity", "LayerNormalization", "LeakyRelu", "Less", "LessOrEqual", "Log",
    "MatMul", "Max", "MaxPool", "Mean", "Min", "Mul", "Neg", "Not", "Or", "Reciprocal",
    "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum", "Relu", "Round", "Sigmoid", "Sign", "Sin",
    "Softmax", "Sqrt", "Sub", "Sum", "Tanh", "Transpose", "Where", "Xor",
})  # fmt: skip
TOTAL_FLOAT_OPS = frozenset({"Div", "Mod", "Pow"})


def may_fail(sink: Sink, index: int) -> bool:
    """Whether the values that a task reads could make it fail. In doubt they could."""
    task = sink.tasks[index]
    if not task.reads or task.is_opaque:
        return False
    if sink.kernels.is_dynamic(index):
        return True
    if not isinstance(task, KernelTaskInfo):
        return task.copy_source is None and not isinstance(task, QueuePutTaskInfo)
    has_floats = all(is_float(sink.tensors[name].type.dtype) for name in task.reads)
    is_total = task.op in TOTAL_OPS or (has_floats and task.op in TOTAL_FLOAT_OPS)
    return not is_total or sink.kernels.engine(index) != "aicore"


class ControlSlice:
    """The tasks, tensors and channels whose values decide which tasks run, or reach `also`."""

    def __init__(self, table: AccessTable, also: Iterable[int] = ()) -> None:
        sink = table.sink
        pending = [index for index, task in enumerate(sink.tasks) if task.branches]
        pending += also
        writers: defaultdict[int, list[int]] = defaultdict(list)
        for index, accesses in enumerate(table.of if pending else ()):
            for operand in accesses.changes:
                for segment in operand.segments:
                    writers[segment].append(index)
        self.tasks = set(pending)
        self.tensors: dict[str, None] = {}
        self.channels: set[Channel] = set()
        while pending:
            index = pending.pop()
            sources: list[int] = []
            for operand in table.of[index].reads + table.of[index].accumulates:
                self.tensors[operand.name] = None
                sources += (writer for s in operand.segments for writer in writers.pop(s, ()))
            for channel in set(sink.tasks[index].waits_on) - self.channels:
                self.channels.add(channel)
                sources += (s for s in sink.signallers.get(channel, ()) if sink.tasks[s].reads)
            pending += set(sources) - self.tasks
            self.tasks.update(sources)

    def fingerprint(self, model: RuntimeModel, *, time: bool = False) -> bytes:
        """Equal for two states whose futures run the same tasks."""
        roles: list[Role] = ["control", "time"] if time else ["control"]
        device = model.state
        held = () if "values" in device.sink.omits else self.tensors
        values: dict[str, Any] = {
            name: (device.value(name), device.unknown_bytes(name))
            for name in held
            if device.placement(name)
        }
        pooled = [device.is_unknown(name) for name in held if name not in values]
        draws = {task: count for task, count in device.draws.items() if task in self.tasks}
        return digest([*model.state_keys(roles, self.channels), values, pooled, draws])
