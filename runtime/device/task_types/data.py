"""Tasks that compute, copy and clean."""

from functools import partial

import numpy as np

from runtime.device.binding import bind_kernel
from runtime.device.dynamic_kernel import DynamicKernel
from runtime.device.factory import TASK_FACTORY, Task
from runtime.device.memory import as_bytes
from runtime.device.stream import NO_OUTCOME, Command, do_nothing
from runtime.graph.tensor_sequence import TensorSequence
from runtime.ops.kernel import Launch
from runtime.sink.info import CleanTaskInfo, KernelTaskInfo, MemcpyAsyncTaskInfo


@TASK_FACTORY.register(KernelTaskInfo)
class KernelLaunchTask(Task[KernelTaskInfo]):
    """MindSpore's TbeTask and AicpuTask: here the kernel, not the task, knows its engine."""

    def distribute(self) -> None:
        context = self.context
        random = context.random_source(self.index, self.info.attrs.get("seed"))
        if self.info.opaque:
            command = Command(launch=do_nothing)
        elif kernel := context.sink.kernels.static(self.index):
            launch = bind_kernel(kernel, self.info, context.sink.layout, context.memory, random)
            command = Command(launch=launch)
        else:
            dynamic = DynamicKernel(context.sink, self.index, context.memory, random)
            context.dynamic_kernels[self.index] = dynamic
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
            launch, profile = kernel.launch, self.context.sink.profile
            spent = launch.syncs * profile.readback_us + launch.kernel_us
            self.context.control.clocks[self.stream.lane] = time + spent
        return NO_OUTCOME


@TASK_FACTORY.register(MemcpyAsyncTaskInfo)
class MemcpyAsyncTask(Task[MemcpyAsyncTaskInfo]):
    def distribute(self) -> None:
        self.stream.append(Command(launch=self._launch()))

    def _launch(self) -> Launch:
        sink, memory = self.context.sink, self.context.memory
        if sink.kernels.is_dynamic(self.index):
            return self._copy_pooled
        source = as_bytes(memory.view(self.info.src))
        return partial(np.copyto, as_bytes(memory.view(self.info.dst))[: source.size], source)

    def _copy_pooled(self) -> None:
        memory = self.context.memory
        value = memory.load(self.info.src)
        # Pooled values never change in place, so two slots can share one.
        root = self.context.sink.layout.root[self.info.src]
        is_shared = isinstance(value, TensorSequence) or root in memory.slots
        memory.store(self.info.dst, value if is_shared else np.array(value))


@TASK_FACTORY.register(CleanTaskInfo)
class CleanTask(Task[CleanTaskInfo]):
    def distribute(self) -> None:
        buffers = [as_bytes(self.context.memory.view(name)) for name in self.info.tensors]

        def clean() -> None:
            for buffer in buffers:
                buffer.fill(0)

        self.stream.append(Command(launch=clean))
