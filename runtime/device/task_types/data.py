"""Tasks that compute, copy and clean."""

from functools import partial

import numpy as np

from runtime.device.binding import bind_kernel
from runtime.device.dynamic_kernel import DynamicKernel
from runtime.device.factory import TASK_FACTORY, Task
from runtime.device.memory import as_bytes
from runtime.device.stream import NO_OUTCOME, Command, do_nothing
from runtime.tasks.info import CleanTaskInfo, KernelTaskInfo, MemcpyAsyncTaskInfo


@TASK_FACTORY.register(KernelTaskInfo)
class KernelLaunchTask(Task[KernelTaskInfo]):
    """The original's TbeTask and AicpuTask: here the kernel, not the task, knows its engine."""

    dynamic_kernel: DynamicKernel | None = None

    def distribute(self) -> None:
        context = self.context
        random = context.random_source(self.index, self.info.attrs.get("seed"))
        if self.info.opaque:
            command = Command(launch=do_nothing)
        elif kernel := context.sink.kernels.static(self.index):
            launch = bind_kernel(kernel, self.info, context.sink.layout, context.memory, random)
            command = Command(launch=launch)
        else:
            dynamic = self.dynamic_kernel = DynamicKernel(
                context.sink, self.index, context.memory, random
            )
            dynamic.initialize()
            command = Command(effect=partial(self._drive, dynamic))
        self.stream.append(command)

    def _drive(self, kernel: DynamicKernel, time: float) -> int:
        try:
            kernel.infer_shape()
            kernel.update_args()
            kernel.execute()
            kernel.post_execute()
        finally:
            # Also after a failure, when the last phase reached is what the user needs to see.
            self.context.dynamic_launches[self.index] = kernel.launch
        if self.info.cost_us is None:
            spent = (
                kernel.launch.syncs * self.context.sink.profile.readback_us
                + kernel.launch.kernel_us
            )
            self.context.control.clocks[self.stream.lane] = time + spent
        return NO_OUTCOME


@TASK_FACTORY.register(MemcpyAsyncTaskInfo)
class MemcpyAsyncTask(Task[MemcpyAsyncTaskInfo]):
    def distribute(self) -> None:
        if self.context.sink.kernels.is_dynamic(self.index):
            self.stream.append(Command(launch=self._copy_pooled))
            return
        source = as_bytes(self.context.memory.view(self.info.src))
        destination = as_bytes(self.context.memory.view(self.info.dst))[: source.size]
        self.stream.append(Command(launch=partial(np.copyto, destination, source)))

    def _copy_pooled(self) -> None:
        memory = self.context.memory
        value = memory.load(self.info.src)
        # Pooled values never change in place, so two slots can share one.
        is_shared = (
            isinstance(value, tuple) or self.context.sink.layout.root[self.info.src] in memory.slots
        )
        memory.store(self.info.dst, value if is_shared else np.array(value))


@TASK_FACTORY.register(CleanTaskInfo)
class CleanTask(Task[CleanTaskInfo]):
    def distribute(self) -> None:
        buffers = [as_bytes(self.context.memory.view(name)) for name in self.info.tensors]

        def clean() -> None:
            for buffer in buffers:
                buffer.fill(0)

        self.stream.append(Command(launch=clean))
