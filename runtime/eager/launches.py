"""The host's side of one node: infer its shapes, allocate its outputs, and hand out its tasks."""

from collections import Counter, defaultdict
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias, cast

import numpy as np

from runtime.device.growth import GrowingRows
from runtime.device.queues import DeviceQueue
from runtime.device.stream import Stream
from runtime.eager import kernel_task as tasks
from runtime.eager.address import DeviceAddress, DeviceContext
from runtime.graph.model import QUEUE_SIZE_TYPE, Node
from runtime.graph.op_traits import ASSIGN_OPS, NOP_OPS, QUEUE_OPS
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, ValueType
from runtime.ops import dispatch
from runtime.ops.cost import Profile
from runtime.ops.kernel import ComputeDependentKernel, Kernel, OpCall
from runtime.ops.randomness import generator_for
from runtime.sink.footprint import footprint


@dataclass(frozen=True, slots=True)
class Launch:
    task: tasks.KernelTask
    device_us: float


@dataclass(frozen=True, slots=True)
class Sync:
    """The host can go on only once the device has caught up."""


Request: TypeAlias = Launch | Sync
Operands: TypeAlias = Sequence[DeviceAddress | None]
# Yields what the host asks of the device, and returns the node's outputs, each retained once.
Launching: TypeAlias = Generator[Request, None, Operands]


@dataclass(slots=True)
class Launcher:
    device: DeviceContext
    stream: Stream
    profile: Profile
    queues: Mapping[str, DeviceQueue]
    draws: Counter[str]
    _rows: defaultdict[str, GrowingRows] = field(default_factory=lambda: defaultdict(GrowingRows))

    def node(self, node: Node, given: Operands, *, may_view: bool) -> Launching:
        """`may_view` is false if the first input is a variable, which changes under a view."""
        source = given[0] if given else None
        if node.op == "Transpose" and may_view and source:
            kernel = yield from self._prepare(node, given)
            return (yield from self._view(node, given, source, kernel))
        inputs: list[DeviceAddress | None] = []
        for address in given:
            inputs.append((yield from self._packed(node, address)) if address else None)
        if node.op in QUEUE_OPS:
            outputs = yield from self._queue(node, inputs)
        else:
            kernel = yield from self._prepare(node, inputs)
            if node.op in NOP_OPS and may_view and inputs[0] and isinstance(kernel, Kernel):
                outputs = yield from self._view(node, inputs, inputs[0], kernel)
            else:
                outputs = yield from self._kernel(node, inputs, kernel)
        for address in filter(None, inputs):
            self.device.release(address)
        return outputs

    def copy(self, node: Node, name: str, source: DeviceAddress) -> Launching:
        target = self.device.allocate(name, source.type)
        yield self._copy(node, target, source)
        return [target]

    def _context(self, inputs: Operands, outputs: Operands) -> tasks.KernelTaskContext:
        return tasks.KernelTaskContext(self.device, inputs, outputs, self.stream)

    def _copy(self, node: Node, target: DeviceAddress, source: DeviceAddress) -> Launch:
        task = tasks.CopyKernelTask(node, self._context([target, source], []))
        return Launch(task, self.profile.copy_us(2 * source.type.nbytes))

    def _packed(
        self, node: Node, address: DeviceAddress
    ) -> Generator[Request, None, DeviceAddress]:
        if address.contiguous:
            return self.device.retain(address)
        packed = self.device.allocate(address.name, address.type)
        task = tasks.ContiguousKernelTask(node, self._context([address], [packed]))
        yield Launch(task, self.profile.copy_us(2 * address.type.nbytes))
        return packed

    def _prepare(
        self, node: Node, inputs: Operands
    ) -> Generator[Request, None, Kernel | ComputeDependentKernel]:
        values: list[Array | None] = []
        depends = dispatch.depend_list(node.op, node.opset)
        for position, address in enumerate(inputs):
            if address and not address.constant and position in depends:
                yield Sync()
                values.append(np.array(address.value))
            else:
                values.append(cast(Array, address.value) if address and address.constant else None)
        call = OpCall(
            op=node.op,
            opset=node.opset,
            attrs=node.attrs,
            inputs=tuple(address.type if address else None for address in inputs),
            values=tuple(values),
            wanted=tuple(map(bool, node.outputs)),
        )
        return dispatch.prepare(call)

    def _view(
        self,
        node: Node,
        inputs: Operands,
        source: DeviceAddress,
        kernel: Kernel | ComputeDependentKernel,
    ) -> Launching:
        made = cast(ValueType, kernel.outputs[0])
        made.check_size()
        is_transpose = node.op == "Transpose"
        view = DeviceAddress(
            node.outputs[0], made, storage=source.storage, contiguous=not is_transpose
        )
        self.device.retain(view)

        def arrange(array: Array) -> Array:
            if is_transpose:
                return array.transpose(node.attrs.get("perm"))
            return array.reshape(made.dims)

        yield Launch(tasks.ViewKernelTask(node, self._context(inputs, [view]), arrange), 0.0)
        return [view]

    def _kernel(
        self, node: Node, inputs: Operands, kernel: Kernel | ComputeDependentKernel
    ) -> Launching:
        if node.op == "Assign":
            yield self._copy(node, *filter(None, inputs))
            return []
        outputs = self._outputs(node, inputs, kernel)
        scratch = sum(w.type.nbytes for w in kernel.workspaces) if isinstance(kernel, Kernel) else 0
        workspace = self.device.storage(scratch) if scratch else None
        self.draws[node.name] += 1
        random = partial(generator_for, node.name, node.attrs.get("seed"), self.draws[node.name])
        task = tasks.OpKernelTask(node, self._context(inputs, outputs), kernel, random)
        yield Launch(task, self.profile.kernel_us(kernel, (a.type for a in inputs if a)))
        if workspace:
            self.device.memory.pool.free(workspace.placement)
        if not isinstance(kernel, Kernel):
            yield Sync()
            for address in filter(None, outputs):
                self._adopt(address)
        return [] if node.op in ASSIGN_OPS else outputs

    def _outputs(
        self, node: Node, inputs: Operands, kernel: Kernel | ComputeDependentKernel
    ) -> Operands:
        if node.op in ASSIGN_OPS:
            return inputs[:1]
        self.device.memory.require_room(footprint(kernel))
        outputs: list[DeviceAddress | None] = []
        for name, made in zip(node.outputs, kernel.outputs, strict=False):
            if made is None or not isinstance(kernel, Kernel):
                outputs.append(DeviceAddress(name, made) if made else None)
            elif kernel.appends_row and inputs[0]:
                rows = self._rows[node.name].after(inputs[0].value, made)
                outputs.append(self.device.hold(name, rows))
            else:
                outputs.append(self.device.allocate(name, made))
        return outputs

    def _adopt(self, address: DeviceAddress) -> None:
        """Learn the true shape of a result whose size depends on the data."""
        if not isinstance(address.value, TensorSequence):
            address.value = np.array(address.value, order="C")
        address.type = dispatch.type_of(address.value, address.type)
        address.storage = self.device.storage(address.value.nbytes)
        self.device.retain(address)

    def _queue(self, node: Node, inputs: Operands) -> Launching:
        name = node.attrs["queue"]
        queue = self.queues[name]
        made = [QUEUE_SIZE_TYPE] if node.op == "TensorsQueueSize" else queue.spec.entry
        outputs = [self.device.allocate(*pair) for pair in zip(node.outputs, made, strict=False)]
        # The host has to know whether the task would block.
        yield Sync()
        operands = [*filter(None, inputs), *outputs]
        arrays = [cast(Array, address.value) for address in operands]
        if node.op == "TensorsQueuePut":
            queue.spec.check_entry(name, [address.type for address in operands])
            queue.put(arrays, self.stream)
        elif node.op == "TensorsQueueSize":
            queue.enqueue(self.stream, lambda: arrays[0].fill(queue.available_size()))
        elif node.op == "TensorsQueueClear":
            queue.enqueue(self.stream, queue.clear)
        else:
            queue.get(arrays, bool(node.attrs.get("pop", True)), self.stream)
        task = tasks.QueueKernelTask(
            node, self._context(inputs, outputs), self.stream.commands.pop()
        )
        yield Launch(task, self.profile.copy_us(sum(address.type.nbytes for address in operands)))
        return outputs
