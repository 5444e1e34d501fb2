"""Each task's kernel, engine and simulated cost."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property

from runtime.graph.op_traits import TYPE_ONLY_INPUT
from runtime.graph.types import Array
from runtime.ops import dispatch
from runtime.ops.cost import Profile
from runtime.ops.kernel import Engine, Kernel, OpCall
from runtime.ops.registry import operators
from runtime.sink.info import (
    CleanTaskInfo,
    KernelTaskInfo,
    MemcpyAsyncTaskInfo,
    Names,
    QueueTaskInfo,
    TaskInfo,
)
from runtime.sink.layout import Layout
from runtime.sink.tensor import Tensor

DATA_SIZED_OPS = frozenset({"Compress", "NonMaxSuppression", "NonZero", "Unique"})


@cache
def _is_working(kind: type[TaskInfo]) -> bool:
    """Whether the cost of such a task follows from its operands."""
    return issubclass(kind, KernelTaskInfo | CleanTaskInfo | MemcpyAsyncTaskInfo | QueueTaskInfo)


class KernelTable:
    """Prepares each kernel once, when it is first asked for."""

    def __init__(
        self,
        tasks: Sequence[TaskInfo],
        tensors: Mapping[str, Tensor],
        layout: Layout,
        opset: int,
        profile: Profile,
    ) -> None:
        self._tasks, self._tensors, self._layout = tasks, tensors, layout
        self._opset, self._profile = opset, profile
        self._static: dict[int, Kernel | None] = {}
        # By operator and types, for tasks that have no attributes, constants or absent operands.
        self._plain: dict[tuple[object, ...], Kernel | None] = {}

    def call(self, task: KernelTaskInfo) -> OpCall:
        tensors = self._tensors
        return OpCall(
            op=task.op,
            opset=task.opset or self._opset,
            attrs=task.attrs,
            inputs=tuple(tensors[name].type if name else None for name in task.inputs),
            values=tuple(self.constant(name) if name else None for name in task.inputs),
            wanted=tuple(map(bool, task.outputs)),
        )

    def constant(self, name: str) -> Array | None:
        """The value of a tensor that nothing writes."""
        layout = self._layout
        if not layout.is_constant(name):
            return None
        root, tensor = layout.root[name], self._tensors[name]
        value = self._tensors[root].value
        if root == name or value is None:
            return value
        start = layout.placements[name].offset - layout.placements[root].offset
        part = value.reshape(-1).view("uint8")[start : start + tensor.type.nbytes]
        return part.view(tensor.type.dtype).reshape(tensor.type.dims)

    def data_reads(self, task: TaskInfo) -> Names:
        """The inputs whose bytes a task reads. A static shape is known without them."""
        if not isinstance(task, KernelTaskInfo) or task.opaque or task.op not in TYPE_ONLY_INPUT:
            return task.reads
        unread, placements = TYPE_ONLY_INPUT[task.op], self._layout.placements
        inputs = enumerate(task.inputs)
        return tuple(
            name for at, name in inputs if name and (at != unread or name not in placements)
        )

    def depend_list(self, task: KernelTaskInfo) -> tuple[int, ...]:
        """The inputs whose values the shape rule needs, and which must come from the device."""
        return tuple(
            position
            for position in dispatch.depend_list(task.op, task.opset or self._opset)
            if position < len(task.inputs)
            and task.inputs[position]
            and self.constant(task.inputs[position]) is None
        )

    def read_back(self, task: KernelTaskInfo) -> list[str]:
        """All that the host must fetch to infer the task's shapes, for its nop inputs too."""
        layout = self._layout
        names = [task.inputs[position] for position in self.depend_list(task)]
        for name in task.reads:
            names += (
                source for _, view in layout.view_chain(name) for source in view.inputs if source
            )
        return [name for name in dict.fromkeys(names) if self.constant(name) is None]

    def static(self, index: int) -> Kernel | None:
        """The task's kernel, if it has one that can be bound at load."""
        if index not in self._static:
            if not isinstance(task := self._tasks[index], KernelTaskInfo) or task.opaque:
                return None
            self._static[index] = self._shared(task) if self._has_fixed_operands(task) else None
        return self._static[index]

    def is_dynamic(self, index: int) -> bool:
        """Whether the host has to drive the task, since a shape is known only at run time."""
        task = self._tasks[index]
        if isinstance(task, KernelTaskInfo):
            return not task.opaque and self.static(index) is None
        return not self._has_fixed_operands(task)

    @cached_property
    def dynamic_tasks(self) -> list[int]:
        return list(filter(self.is_dynamic, range(len(self._tasks))))

    def engine(self, index: int) -> Engine | None:
        """The unit that runs a kernel task. A dynamic kernel's is settled at each launch."""
        task = self._tasks[index]
        if not isinstance(task, KernelTaskInfo):
            return None
        if task.opaque:
            return "aicpu" if task.on_cpu else "aicore"
        if kernel := self.static(index):
            return kernel.engine
        if any(self._tensors[name].type.sequence for name in task.reads + task.writes):
            return "aicpu"
        return "aicore" if task.op in operators() and task.op not in DATA_SIZED_OPS else "aicpu"

    def cost_us(self, index: int) -> float:
        """The task's simulated time. For a dynamic task this is the part known beforehand."""
        task, profile = self._tasks[index], self._profile
        if task.cost_us is not None:
            return task.cost_us
        if not (task.reads or task.writes or _is_working(type(task))):
            return profile.control_us
        if self.is_dynamic(index):
            return profile.host_launch_us
        tensors = self._tensors
        if kernel := self.static(index):
            return profile.kernel_us(kernel, (tensors[name].type for name in task.reads))
        if _is_working(type(task)):
            types = (tensors[name].type for name in task.reads + task.writes)
            return profile.copy_us(sum(operand.nbytes for operand in types if operand.is_static))
        return profile.control_us

    def _has_fixed_operands(self, task: TaskInfo) -> bool:
        return all(map(self._layout.placements.__contains__, task.reads + task.writes))

    def _shared(self, task: KernelTaskInfo) -> Kernel | None:
        has_constants = not self._layout.constants.isdisjoint(task.inputs)
        if task.attrs or has_constants or "" in task.inputs + task.outputs:
            return self._prepare(task)
        types = [self._tensors[name].type for name in task.inputs]
        if (key := (task.op, task.opset, len(task.outputs), *types)) not in self._plain:
            self._plain[key] = self._prepare(task)
        return self._plain[key]

    def _prepare(self, task: KernelTaskInfo) -> Kernel | None:
        kernel = None if self.depend_list(task) else dispatch.prepare(self.call(task))
        return kernel if isinstance(kernel, Kernel) else None
