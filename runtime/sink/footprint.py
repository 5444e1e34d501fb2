"""The memory that one launch of a kernel asks for, so that it can be refused beforehand."""

from runtime.graph.types import ValueType
from runtime.ops.kernel import ComputeDependentKernel, Kernel


def footprint(kernel: Kernel | ComputeDependentKernel) -> int:
    """The bytes of its outputs and workspaces. A size that depends on data counts at its bound."""
    if isinstance(kernel, Kernel):
        buffers = [*filter(None, kernel.outputs), *(need.type for need in kernel.workspaces)]
    else:
        bounds = zip(kernel.outputs, kernel.largest, strict=False)
        buffers = [ValueType(made.dtype, bound) for made, bound in bounds if made and bound]
    for buffer in buffers:
        buffer.check_size()
    return sum(buffer.nbytes for buffer in buffers)
