"""What the values that a task reads could bring about: a failure, or a first NaN."""

from runtime.graph.types import is_float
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
# Those of them whose results are finite if their inputs are.
FINITE_OPS = frozenset({
    "Abs", "And", "Ceil", "Clip", "Concat", "Cos", "Equal", "Erf", "Floor", "Greater",
    "GreaterOrEqual", "Identity", "Less", "LessOrEqual", "Max", "Min", "Neg", "Not", "Or", "Relu",
    "Round", "Sign", "Sin", "Tanh", "Transpose", "Where", "Xor",
})  # fmt: skip


def may_fail(sink: Sink, index: int) -> bool:
    """Whether the values that a task reads could make it fail. In doubt they could."""
    task = sink.tasks[index]
    if not task.reads or task.is_opaque:
        return False
    if sink.kernels.is_dynamic(index):
        return True
    if not isinstance(task, KernelTaskInfo):
        return task.copy_source is None and not isinstance(task, QueuePutTaskInfo)
    is_total = task.op in TOTAL_OPS or (
        task.op in TOTAL_FLOAT_OPS
        and all(is_float(sink.tensors[name].type.dtype) for name in task.reads)
    )
    return not is_total or sink.kernels.engine(index) != "aicore"


def is_harmless(sink: Sink, index: int) -> bool:
    """Whether it is a kernel that can neither fail nor be the first to make a NaN."""
    task = sink.tasks[index]
    if not isinstance(task, KernelTaskInfo) or task.opaque or task.atomic:
        return False
    return task.op in FINITE_OPS and not may_fail(sink, index)
