"""Records a sequence of operators, and joins their kernels into one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from runtime.errors import OperandError
from runtime.graph.types import Array, Dim, DType, Shape, ValueType
from runtime.ops import dispatch
from runtime.ops.kernel import Buffers, Kernel, Launch, OpCall, Workspace
from runtime.ops.onnx_types import elem_type_of
from runtime.ops.steps import chain

_OPSET = 23


@dataclass(frozen=True, slots=True, eq=False)
class Tensor:
    """An input, a constant or a step's result. Tensors with the same `slot` share their bytes."""

    trace: "Trace"
    type: ValueType
    slot: int

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def dims(self) -> Shape:
        return self.type.dims

    def dim(self, axis: int) -> Dim:
        """A size that may be unknown."""
        shape = self.type.shape or ()
        return shape[axis] if -len(shape) <= axis < len(shape) else None

    def reshape(self, *dims: int) -> "Tensor":
        shaped = ValueType(self.dtype, dims)
        assert shaped.size == self.type.size
        return replace(self, type=shaped)

    def transpose(self, *perm: int) -> "Tensor":
        return self.trace.op("Transpose", self, perm=list(perm))

    def astype(self, dtype: DType) -> "Tensor":
        return self if dtype == self.dtype else self.trace.op("Cast", self, to=elem_type_of(dtype))

    def split(self, sizes: Sequence[int], axis: int) -> list["Tensor"]:
        lengths = self.trace.constant(sizes, np.int64)
        return self.trace.ops("Split", len(sizes), self, lengths, axis=axis)

    def __add__(self, other: "Tensor | None") -> "Tensor":
        """An absent term adds nothing."""
        return self if other is None else self.trace.op("Add", self, other)

    def __mul__(self, other: "Tensor | float") -> "Tensor":
        if isinstance(other, Tensor):
            return self.trace.op("Mul", self, other)
        return self if other == 1 else self * self.trace.constant(other, self.dtype)


class _Step(NamedTuple):
    kernel: Kernel
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]


class Trace:
    """The steps of one call. If the call is not concrete, only their types are followed."""

    def __init__(self, call: OpCall) -> None:
        self.call, self.is_concrete = call, dispatch.is_concrete(call)
        # Set where the operator touches far less than its operands.
        self.bytes_moved: int | None = None
        self._slots = 0
        self._constants: dict[int, Array] = {}
        self._steps: list[_Step] = []
        self.inputs = [self.tensor(t.dtype, t.shape) if t else None for t in call.inputs]

    def tensor(self, dtype: DType, shape: tuple[Dim, ...] | None) -> Tensor:
        self._slots += 1
        return Tensor(self, ValueType(dtype, shape), self._slots)

    def constant(self, value: Any, dtype: Any) -> Tensor:
        array = np.array(value, dtype)
        made = self.tensor(array.dtype, array.shape)
        self._constants[made.slot] = array
        return made

    def op(self, name: str, *inputs: Tensor | None, **attrs: Any) -> Tensor:
        return self.ops(name, 1, *inputs, **attrs)[0]

    def ops(self, name: str, count: int, *inputs: Tensor | None, **attrs: Any) -> list[Tensor]:
        """The first `count` outputs of a standard operator. An attribute of None is left out."""
        call = self.call_of(name, count, inputs, attrs)
        try:
            if not self.is_concrete:
                return [self.tensor(t.dtype, t.shape) for t in dispatch.infer(call) if t]
            kernel = dispatch.prepare(call)
        except OperandError as error:
            raise OperandError(f"in its {name} step, {error.problem}", error.cure) from None
        assert isinstance(kernel, Kernel)
        return self.step(kernel, *inputs)

    def call_of(
        self, name: str, count: int, inputs: Sequence[Tensor | None], attrs: dict[str, Any]
    ) -> OpCall:
        return OpCall(
            op=name,
            opset=_OPSET,
            attrs={key: value for key, value in attrs.items() if value is not None},
            inputs=tuple(given.type if given else None for given in inputs),
            values=tuple(self._constants.get(given.slot) if given else None for given in inputs),
            wanted=(True,) * count,
        )

    def step(self, kernel: Kernel, *inputs: Tensor | None) -> list[Tensor]:
        outputs = [self.tensor(made.dtype, made.shape) for made in kernel.outputs if made]
        self._steps.append(_Step(kernel, inputs, outputs))
        return outputs

    def fill(
        self, function: Callable[..., object], dtype: DType, dims: Shape, *inputs: Tensor | None
    ) -> Tensor:
        """The tensor that `function(out, *inputs)` writes at each launch."""

        def bind(buffers: Buffers) -> Launch:
            return partial(function, *buffers.outputs, *buffers.inputs)

        return self.step(Kernel(outputs=(ValueType(dtype, dims),), bind=bind), *inputs)[0]

    def kernel(self, results: Sequence[Tensor | None]) -> Kernel:
        """Launches the steps that `results` need. What passes between them is in workspaces."""
        written = {made.slot for step in self._steps for made in step.outputs}
        outputs: list[Tensor | None] = []
        for result in results:
            # Each output needs a step that writes it and no other.
            is_own = result is None or result.slot in written
            outputs.append(result if is_own else self.op("Identity", result))
            written.discard(result.slot if result else 0)
        placed = {output.slot for output in outputs if output}
        steps = self._needed_for(placed)
        between = [made for step in steps for made in step.outputs if made.slot not in placed]

        def bind(buffers: Buffers) -> Launch:
            workspaces = iter(buffers.workspaces)
            operands = (*self.inputs, *outputs, *between)
            views = (*buffers.inputs, *buffers.outputs, *islice(workspaces, len(between)))
            arrays = self._constants | {
                tensor.slot: view for tensor, view in zip(operands, views, strict=True) if tensor
            }

            def bound(step: _Step) -> Launch:
                read, made = (
                    [arrays[t.slot].reshape(t.dims) if t else None for t in side]
                    for side in (step.inputs, step.outputs)
                )
                scratch = list(islice(workspaces, len(step.kernel.workspaces)))
                return step.kernel.bind(
                    replace(buffers, inputs=read, outputs=made, workspaces=scratch)
                )

            return chain(map(bound, steps))

        return Kernel(
            outputs=tuple(output.type if output else None for output in outputs),
            bind=bind,
            flops=sum(step.kernel.flops for step in steps),
            bytes_moved=self.bytes_moved,
            workspaces=(
                *(Workspace(tensor.type) for tensor in between),
                *(workspace for step in steps for workspace in step.kernel.workspaces),
            ),
        )

    def _needed_for(self, slots: set[int]) -> list[_Step]:
        live, needed = set(slots), []
        for step in reversed(self._steps):
            if any(made.slot in live for made in step.outputs):
                live.update(given.slot for given in step.inputs if given)
                needed.append(step)
        return needed[::-1]
