"""Binds a static kernel to its task's bytes, keeping the rule that it reads before it writes."""

from functools import partial

import numpy as np

from runtime.device.memory import POISON, DeviceMemory, as_bytes, as_tensor
from runtime.graph.types import Array, ValueType
from runtime.ops.kernel import Buffers, Kernel, Launch, RandomSource
from runtime.ops.steps import chain
from runtime.sink.info import KernelTaskInfo
from runtime.sink.layout import Layout, padded_size


def bind_kernel(
    kernel: Kernel, task: KernelTaskInfo, layout: Layout, memory: DeviceMemory, random: RandomSource
) -> Launch:
    is_direct = not (task.atomic or task.workspaces or kernel.workspaces)
    if is_direct and (kernel.overlap_safe or not layout.may_overlap_itself(task)):
        inputs = [memory.view(name) if name else None for name in task.inputs]
        outputs = [memory.view(name) if name else None for name in task.outputs]
        return kernel.bind(Buffers(inputs, outputs, (), random, memory.require_room))
    binding = _Binding(kernel, task, layout, memory)
    inputs = [binding.input(name) if name else None for name in task.inputs]
    outputs = [binding.output(name) if name else None for name in task.outputs]
    launch = kernel.bind(
        Buffers(inputs, outputs, binding.workspaces(), random, memory.require_room)
    )
    return chain((*binding.before, launch, *binding.after))


class _Binding:
    """Chooses each buffer, and collects the work that it needs around every launch."""

    def __init__(
        self, kernel: Kernel, task: KernelTaskInfo, layout: Layout, memory: DeviceMemory
    ) -> None:
        self.before: list[Launch] = []
        self.after: list[Launch] = []
        self._kernel, self._task, self._memory = kernel, task, memory
        self._placements = layout.placements
        self._written = [layout.placements[name] for name in task.writes + task.scratch]
        self._staged_bytes = 0

    def input(self, name: str) -> Array:
        view, placement = self._memory.view(name), self._placements[name]
        if self._kernel.overlap_safe or not any(map(placement.overlaps, self._written)):
            return view
        staged = self._staged(ValueType.of(view))
        self.before.append(partial(np.copyto, staged, view))
        return staged

    def output(self, name: str) -> Array:
        view = self._memory.view(name)
        if not self._task.atomic:
            return view
        result = self._staged(ValueType.of(view))
        self.after.append(partial(np.add, view, result, view))
        return result

    def workspaces(self) -> list[Array]:
        task, buffers = self._task, []
        named = dict(enumerate(as_bytes(self._memory.view(name)) for name in task.workspaces))
        for position, need in enumerate(self._kernel.workspaces):
            need.type.check_size()
            # A saved sink outlives the tuning of its kernels, so its workspaces may not suffice.
            is_planned = position in named and named[position].size >= need.type.nbytes
            buffer = (
                as_tensor(named.pop(position), need.type) if is_planned else self._staged(need.type)
            )
            if need.atomic and not (is_planned and position in task.atomic_workspaces):
                self.before.append(partial(as_bytes(buffer).fill, 0))
            buffers.append(buffer)
        # Whatever a kernel leaves in scratch memory is junk, even where ours has no use for it.
        self.after += (partial(unused.fill, POISON) for unused in named.values())
        return buffers

    def _staged(self, planned: ValueType) -> Array:
        start = self._staged_bytes
        self._staged_bytes += padded_size(planned.nbytes)
        return as_tensor(self._memory.staging(self._staged_bytes)[start:], planned)
