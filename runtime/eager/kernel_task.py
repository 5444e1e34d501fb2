"""One launch in eager mode, and the context that gives it its addresses."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, cast

import numpy as np

from runtime.device.stream import Command, Stream
from runtime.eager.address import DeviceAddress, DeviceContext
from runtime.eager.async_queue import AsyncTask
from runtime.errors import OperandError
from runtime.graph.model import Node
from runtime.graph.types import Array, require_device_bytes
from runtime.limits import max_device_bytes
from runtime.ops.kernel import Buffers, ComputeDependentKernel, Kernel, RandomSource
from runtime.text import counted

Addresses = Sequence[DeviceAddress | None]
Observer = Callable[["KernelTask"], None]


@dataclass(frozen=True, slots=True)
class KernelTaskContext:
    """An absent optional operand has a null address."""

    device_context: DeviceContext
    input_addrs: Addresses
    output_addrs: Addresses
    stream: Stream

    def get_input_addr(self, index: int) -> DeviceAddress:
        return _address("input", index, self.input_addrs)

    def get_output_addr(self, index: int) -> DeviceAddress:
        return _address("output", index, self.output_addrs)


def _address(role: str, index: int, addresses: Addresses) -> DeviceAddress:
    if not 0 <= index < len(addresses):
        problem = f"there is no {role} {index}: the task has {counted(len(addresses), role)}"
        raise OperandError(problem, "Count from 0.")
    address = addresses[index]
    if address is None:
        raise OperandError(f"the address of {role} {index} is null", "Give the task that operand.")
    return address


def _array(address: DeviceAddress) -> Array:
    return cast(Array, address.value)


class KernelTask(AsyncTask):
    kind: ClassVar[Literal["kernel", "view", "contiguous", "copy", "queue"]]

    def __init__(self, node: Node, context: KernelTaskContext) -> None:
        self.node = node
        self.context = context
        # It is called in place of `launch`, which it must call.
        self.observer: Observer | None = None

    @property
    def is_node(self) -> bool:
        """It does its node's own work, rather than prepare an operand."""
        return True

    @property
    def sources(self) -> Addresses:
        return self.context.input_addrs

    @property
    def targets(self) -> Addresses:
        return self.context.output_addrs

    @property
    def results(self) -> tuple[str, ...]:
        """The tensors of the graph that it gives a value."""
        return tuple(filter(None, self.node.outputs)) if self.is_node else ()

    def run(self) -> None:
        with np.errstate(all="ignore"):
            if self.observer:
                self.observer(self)
            else:
                self.launch()

    @abstractmethod
    def launch(self) -> None: ...


class OpKernelTask(KernelTask):
    """Runs an operator. The host allocates its outputs, unless their size depends on the data."""

    kind = "kernel"

    def __init__(
        self,
        node: Node,
        context: KernelTaskContext,
        kernel: Kernel | ComputeDependentKernel,
        random: RandomSource,
    ) -> None:
        super().__init__(node, context)
        self._kernel = kernel
        self._random = random
        # As the host launches it: by the time that it runs, the host may be further on.
        self._used_bytes = context.device_context.memory.used_bytes

    def _require_room(self, nbytes: int) -> None:
        require_device_bytes(self._used_bytes + nbytes, max_device_bytes())

    def launch(self) -> None:
        kernel, context = self._kernel, self.context
        inputs = [address.value if address else None for address in context.input_addrs]
        if isinstance(kernel, Kernel):
            outputs = [address.value if address else None for address in context.output_addrs]
            workspaces = [np.zeros(w.type.dims, w.type.dtype) for w in kernel.workspaces]
            kernel.bind(Buffers(inputs, outputs, workspaces, self._random, self._require_room))()
            return
        results = kernel.compute(Buffers(inputs, (), (), self._random, self._require_room))
        for address, result in zip(context.output_addrs, results, strict=False):
            if address:
                address.value = result


class ViewKernelTask(KernelTask):
    """Makes output 0 another view of the bytes of input 0."""

    kind = "view"

    def __init__(
        self, node: Node, context: KernelTaskContext, view: Callable[[Array], Array]
    ) -> None:
        super().__init__(node, context)
        self._view = view

    def launch(self) -> None:
        self.context.get_output_addr(0).value = self._view(_array(self.context.get_input_addr(0)))


class ContiguousKernelTask(KernelTask):
    """Packs the strided input 0 into output 0."""

    kind = "contiguous"

    @property
    def is_node(self) -> bool:
        return False

    def launch(self) -> None:
        np.copyto(_array(self.context.get_output_addr(0)), _array(self.context.get_input_addr(0)))


class CopyKernelTask(KernelTask):
    """Writes input 1 into input 0."""

    kind = "copy"

    @property
    def is_node(self) -> bool:
        # Any other copy is of a jump's argument.
        return self.node.op == "Assign"

    @property
    def sources(self) -> Addresses:
        return self.context.input_addrs[1:]

    @property
    def targets(self) -> Addresses:
        return self.context.input_addrs[:1]

    def launch(self) -> None:
        np.copyto(_array(self.context.get_input_addr(0)), _array(self.context.get_input_addr(1)))


class QueueKernelTask(KernelTask):
    """Carries out a command that a `TensorsQueue` put on the stream."""

    kind = "queue"

    def __init__(self, node: Node, context: KernelTaskContext, command: Command) -> None:
        super().__init__(node, context)
        self.command = command
        self.end_us = 0.0

    def launch(self) -> None:
        self.command.apply(self.end_us)
