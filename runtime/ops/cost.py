"""Simulated time: launch cost plus a roofline. No figure here was measured on a real chip."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

from runtime.graph.types import ValueType
from runtime.ops.kernel import ComputeDependentKernel, Kernel

Duration = Annotated[float, Meta(ge=0, le=1e15)]
Rate = Annotated[float, Meta(ge=1e-6)]
Count = Annotated[int, Meta(ge=0)]


class Profile(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A device's speeds and budgets."""

    name: str = "training"
    launch_us: Duration = 2.0
    aicpu_launch_us: Duration = 10.0
    # An event, label, activation or switch.
    control_us: Duration = 0.25
    # What the host adds to each task that it has to drive itself.
    host_launch_us: Duration = 15.0
    # One synchronisation and copy back to the host.
    readback_us: Duration = 25.0
    aicore_flops_per_us: Rate = 8e6
    aicpu_flops_per_us: Rate = 2e4
    bytes_per_us: Rate = 4e5
    # One link between two devices.
    link_latency_us: Duration = 5.0
    link_bytes_per_us: Rate = 2.5e4
    streams: Count = 1024
    events: Count = 65535
    labels: Count = 1024
    tasks_per_stream: Count = 2042
    memory_bytes: Count = 30 * 2**30
    # What the offset of each block in the dynamic region should be a multiple of.
    alignment: Annotated[int, Meta(ge=1)] = 512

    def copy_us(self, nbytes: int) -> float:
        return self.launch_us + nbytes / self.bytes_per_us

    def kernel_us(
        self, kernel: Kernel | ComputeDependentKernel, inputs: Iterable[ValueType | None]
    ) -> float:
        moved = kernel.bytes_moved if isinstance(kernel, Kernel) else None
        if moved is None:
            operands = (*inputs, *kernel.outputs)
            moved = sum(operand.nbytes for operand in operands if operand and operand.is_static)
        if kernel.engine == "aicore":
            launch, speed = self.launch_us, self.aicore_flops_per_us
        else:
            launch, speed = self.aicpu_launch_us, self.aicpu_flops_per_us
        return launch + max(kernel.flops / speed, moved / self.bytes_per_us)


# For a sink that names no profile. Its offsets are often written by hand, so any will do.
DEFAULT_PROFILE = Profile(alignment=1)
# Budgets follow the published limits of Ascend's training and inference chips.
PROFILES = {
    "training": Profile(),
    "inference": Profile(
        name="inference",
        aicore_flops_per_us=1e6,
        bytes_per_us=5e4,
        events=1023,
        memory_bytes=8 * 2**30,
    ),
}
