"""A kernel whose shapes are known only at run time, which the host drives phase by phase."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, cast

import numpy as np

from runtime.device.growth import GrowingRows
from runtime.device.memory import DeviceMemory
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, Shape, Value, ValueType
from runtime.ops import dispatch
from runtime.ops.kernel import Buffers, ComputeDependentKernel, Engine, Kernel, RandomSource
from runtime.sink.footprint import footprint
from runtime.sink.info import KernelTaskInfo
from runtime.sink.layout import Placement
from runtime.sink.sink import Sink

Phase: TypeAlias = Literal["infer_shape", "update_args", "execute", "post_execute", "done"]


@dataclass(slots=True)
class DynamicLaunch:
    """What each phase of one launch found. `phase` is the one under way, or that failed."""

    phase: Phase = "infer_shape"
    engine: Engine | None = None
    inputs: list[ValueType] = field(default_factory=list)
    # The values that the shape rule had to read back from the device, by tensor name.
    read_back: dict[str, Array] = field(default_factory=dict)
    inferred: list[ValueType] = field(default_factory=list)
    # The bound on each output whose size depends on the data.
    largest: list[Shape | None] = field(default_factory=list)
    workspace_bytes: int = 0
    actual: list[ValueType] = field(default_factory=list)
    placements: list[Placement | None] = field(default_factory=list)
    # The times that the host waited for the device: to read a value, or an output's true shape.
    syncs: int = 0
    kernel_us: float = 0.0


class DynamicKernel:
    """`initialize` runs once at load. The other four phases run in order at every launch."""

    def __init__(self, sink: Sink, index: int, memory: DeviceMemory, random: RandomSource) -> None:
        self._sink = sink
        self._index = index
        self._task = cast(KernelTaskInfo, sink.tasks[index])
        self._memory = memory
        self._random = random
        self._rows = GrowingRows()
        self.launch = DynamicLaunch()

    def initialize(self) -> None:
        task, sink = self._task, self._sink
        self._call = sink.kernels.call(task)
        self.kernel_type = sink.kernels.engine(self._index)
        self.depend_list = sink.kernels.depend_list(task)
        self.is_input_dynamic_shape = not all(sink.tensors[n].type.is_static for n in task.reads)
        self.is_output_dynamic_shape = not all(sink.tensors[n].type.is_static for n in task.writes)
        self._read_back = sink.kernels.read_back(task)

    @property
    def have_depends(self) -> bool:
        return bool(self.depend_list)

    def infer_shape(self) -> None:
        launch = self.launch = DynamicLaunch()
        load = self._memory.load
        launch.read_back = {name: np.array(load(name)) for name in self._read_back}
        launch.syncs = len(self._read_back)
        self._inputs = [load(name) if name else None for name in self._task.inputs]
        call = dispatch.concrete_call(self._call, self._inputs)
        launch.inputs = list(filter(None, call.inputs))
        kernel = self._kernel = dispatch.prepare(call)
        launch.engine = kernel.engine
        launch.inferred = list(filter(None, kernel.outputs))
        launch.kernel_us = self._sink.profile.kernel_us(kernel, call.inputs)
        if isinstance(kernel, ComputeDependentKernel):
            bounds = zip(kernel.largest, kernel.outputs, strict=False)
            launch.largest = [bound for bound, output in bounds if output]

    def update_args(self) -> None:
        self.launch.phase = "update_args"
        outputs: list[Array | None] = []
        workspaces: list[Array] = []
        self._memory.require_room(footprint(self._kernel))
        if isinstance(kernel := self._kernel, Kernel):
            self.launch.workspace_bytes = sum(w.type.nbytes for w in kernel.workspaces)
            outputs = [self._allocate(made) if made else None for made in kernel.outputs]
            workspaces = [np.zeros(w.type.dims, w.type.dtype) for w in kernel.workspaces]
        self._buffers = Buffers(
            self._inputs, outputs, workspaces, self._random, self._memory.require_room
        )

    def execute(self) -> None:
        self.launch.phase = "execute"
        self._results: Sequence[Value | None] = self._buffers.outputs
        if isinstance(self._kernel, Kernel):
            self._kernel.bind(self._buffers)()
        else:
            self._results = [_detached(result) for result in self._kernel.compute(self._buffers)]

    def post_execute(self) -> None:
        launch, memory = self.launch, self._memory
        launch.phase = "post_execute"
        if isinstance(self._kernel, ComputeDependentKernel):
            launch.syncs += 1
        for name, result in zip(self._task.outputs, self._results, strict=False):
            if not name or result is None:
                continue
            planned = self._sink.tensors[name].type
            launch.actual.append(
                planned if isinstance(result, TensorSequence) else ValueType.of(result)
            )
            earlier = memory.view(name).copy() if self._task.atomic else None
            memory.store(name, result)
            if earlier is not None:
                memory.view(name)[...] += earlier
            launch.placements.append(memory.placement(name))
        # Holding on to these would keep freed tensors alive.
        del self._inputs, self._buffers, self._results
        launch.phase = "done"

    def _allocate(self, made: ValueType) -> Array:
        if cast(Kernel, self._kernel).appends_row:
            return self._rows.after(self._inputs[0], made)
        return np.empty(made.dims, made.dtype)


def _detached(result: Value | None) -> Value | None:
    """A result that shares no bytes with an arena, which later tasks would write over."""
    if result is None or isinstance(result, TensorSequence):
        return result
    return np.array(result, order="C")
