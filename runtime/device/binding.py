"""Binds a static kernel to its task's bytes, keeping the rule that it reads before it writes."""

from functools import partial

import numpy as np

from runtime.device.memory import POISON, DeviceMemory, as_bytes
from runtime.graph.types import Array
from runtime.ops.kernel import Buffers, Kernel, Launch, RandomSource, Workspace
from runtime.ops.steps import chain
from runtime.tasks.info import KernelTaskInfo
from runtime.tasks.layout import Layout


def bind_kernel(
    kernel: Kernel, task: KernelTaskInfo, layout: Layout, memory: DeviceMemory, random: RandomSource
) -> Launch:
    before: list[Launch] = []
    after: list[Launch] = []
    written = [layout.placements[name] for name in task.writes + task.scratch]

    def input_buffer(name: str) -> Array:
        view, placement = memory.view(name), layout.placements[name]
        if kernel.overlap_safe or not any(map(placement.overlaps, written)):
            return view
        staged = np.empty_like(view)
        before.append(partial(np.copyto, staged, view))
        return staged

    def output_buffer(name: str) -> Array:
        view = memory.view(name)
        if not task.atomic:
            return view
        result = np.empty_like(view)
        after.append(partial(np.add, view, result, view))
        return result

    inputs = [input_buffer(name) if name else None for name in task.inputs]
    outputs = [output_buffer(name) if name else None for name in task.outputs]
    # A saved sink outlives the tuning of its kernels, so its workspaces may no longer suffice.
    named = dict(enumerate(as_bytes(memory.view(name)) for name in task.workspaces))
    workspaces = []
    for position, need in enumerate(kernel.workspaces):
        is_planned = position in named and named[position].size >= need.type.nbytes
        raw = named.pop(position)[: need.type.nbytes] if is_planned else _private(need, memory)
        if need.atomic and not (is_planned and position in task.atomic_workspaces):
            before.append(partial(raw.fill, 0))
        workspaces.append(raw.view(need.type.dtype).reshape(need.type.dims))
    # Whatever a kernel leaves in scratch memory is junk, even where ours has no use for it.
    after += (partial(unused.fill, POISON) for unused in named.values())
    launch = kernel.bind(Buffers(inputs, outputs, workspaces, random))
    return chain((*before, launch, *after))


def _private(need: Workspace, memory: DeviceMemory) -> Array:
    memory.require_room(need.type.nbytes)
    return np.empty(need.type.nbytes, np.uint8)
