"""Binds a static kernel to its task's bytes, keeping the rule that it reads before it writes."""

from collections.abc import Callable
from functools import partial

import numpy as np

from runtime.device.memory import POISON, DeviceMemory, as_bytes
from runtime.graph.types import Array
from runtime.ops.kernel import Buffers, Kernel, Launch, RandomSource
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
    workspaces = _workspaces(kernel, task, memory, before.append)
    # Whatever a kernel leaves in scratch memory is junk, even where ours has no use for it.
    for name in task.workspaces[len(kernel.workspaces) :]:
        after.append(partial(as_bytes(memory.view(name)).fill, POISON))
    launch = kernel.bind(Buffers(inputs, outputs, workspaces, random))
    return partial(_launch_all, (*before, launch, *after)) if before or after else launch


def _workspaces(
    kernel: Kernel, task: KernelTaskInfo, memory: DeviceMemory, do_first: Callable[[Launch], None]
) -> list[Array]:
    """The task's workspaces, and private ones where a hand-written task names too few."""
    buffers = []
    for position, need in enumerate(kernel.workspaces):
        if position < len(task.workspaces):
            raw = as_bytes(memory.view(task.workspaces[position]))[: need.type.nbytes]
        else:
            memory.require_room(need.type.nbytes)
            raw = np.empty(need.type.nbytes, np.uint8)
        if need.atomic and position not in task.atomic_workspaces:
            do_first(partial(raw.fill, 0))
        buffers.append(raw.view(need.type.dtype).reshape(need.type.dims))
    return buffers


def _launch_all(launches: tuple[Launch, ...]) -> None:
    for launch in launches:
        launch()
