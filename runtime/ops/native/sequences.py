"""The sequence operators that loops use, and SplitToSequence.

The reference kernels take time for every element, wrap a position around and ignore `keepdims`.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from runtime.errors import OperandError, OutOfRangeError
from runtime.graph.tensor_sequence import TensorSequence
from runtime.graph.types import Array, Value, ValueType
from runtime.ops.kernel import Buffers, ComputeDependentKernel, Kernel, Launch, OpCall
from runtime.ops.operands import (
    ARRAY_OVERHEAD_BYTES,
    INT64,
    axis_in,
    check_count,
    check_single,
    input_of_kind,
    shared_dtype,
)
from runtime.ops.registry import operator
from runtime.ops.steps import padded


def _check_position(call: OpCall, index: int) -> None:
    if call.optional_input(index):
        input_of_kind(call, index, "i")
    check_single(call, index)


def _position(buffers: Buffers, index: int, default: int, places: int) -> int:
    given = padded(buffers.inputs, 3)[index]
    position, length = default if given is None else given.item(), len(buffers.inputs[0])
    if not -length <= position < places:
        problem = f"position {position} is out of range for a sequence of {length}"
        cure = f"Keep it from {-length} to {places - 1}." if places else "Insert an element first."
        raise OutOfRangeError(problem, cure)
    return position + length if position < 0 else position


def _source(call: OpCall) -> ValueType:
    check_count("output", len(call.wanted), 1, 1)
    source = call.input(0)
    if source.sequence == (call.op == "SplitToSequence"):
        wanted = "a tensor" if source.sequence else "a sequence"
        raise OperandError(f"input 0 is {source}", f"Give {call.op} {wanted}.")
    return source


def _any_sequence(call: OpCall) -> tuple[ValueType, ...]:
    return (ValueType(_source(call).dtype, None, sequence=True),)


@operator("SequenceInsert", inputs=(2, 3), partial=_any_sequence)
def sequence_insert(call: OpCall) -> ComputeDependentKernel:
    if call.input(1).sequence:
        raise OperandError(f"input 1 is a {call.input(1)}", "Insert one tensor at a time.")
    shared_dtype(call, (0, 1))
    _check_position(call, 2)

    def compute(buffers: Buffers) -> Sequence[Value]:
        items, item = buffers.inputs[:2]
        position = _position(buffers, 2, len(items), len(items) + 1)
        buffers.require_room(item.nbytes)
        return [items.inserted(position, item.copy())]

    return ComputeDependentKernel(outputs=_any_sequence(call), compute=compute)


@operator("SequenceErase", inputs=(1, 2), partial=_any_sequence)
def sequence_erase(call: OpCall) -> ComputeDependentKernel:
    _check_position(call, 1)

    def compute(buffers: Buffers) -> Sequence[Value]:
        items = buffers.inputs[0]
        position = _position(buffers, 1, -1, len(items))
        return [items.erased(position)]

    return ComputeDependentKernel(outputs=_any_sequence(call), compute=compute)


@operator("SequenceLength", inputs=1)
def sequence_length(call: OpCall) -> Kernel | None:
    _source(call)
    if not call.wants(0):
        return None

    def bind(buffers: Buffers) -> Launch:
        return partial(buffers.outputs[0].fill, len(buffers.inputs[0]))

    return Kernel(outputs=(ValueType(INT64, ()),), bind=bind, flops=1, engine="aicpu")


@operator("SequenceAt", inputs=2)
def sequence_at(call: OpCall) -> Kernel | ComputeDependentKernel | None:
    items = _source(call)
    if not call.wants(0):
        return None
    _check_position(call, 1)
    # The elements may differ in a dimension, even one that has a name.
    shape = items.shape and tuple(size if isinstance(size, int) else None for size in items.shape)
    result = ValueType(items.dtype, shape)

    def pick(buffers: Buffers) -> Array:
        sequence: TensorSequence = buffers.inputs[0]
        return sequence[_position(buffers, 1, 0, len(sequence))]

    def compute(buffers: Buffers) -> Sequence[Value]:
        item = pick(buffers)
        buffers.require_room(item.nbytes)
        return [item.copy()]

    def bind(buffers: Buffers) -> Launch:
        return lambda: np.copyto(buffers.outputs[0], pick(buffers))

    if result.is_static:
        return Kernel(outputs=(result,), bind=bind, flops=1 + result.size, engine="aicpu")
    return ComputeDependentKernel(outputs=(result,), compute=compute, flops=1)


@operator("SplitToSequence", inputs=(1, 2), partial=_any_sequence)
def split_to_sequence(call: OpCall) -> ComputeDependentKernel:
    outputs = _any_sequence(call)
    axis = axis_in(call.attrs.get("axis", 0), len(call.input(0).dims))
    length = call.input(0).dims[axis]

    def compute(buffers: Buffers) -> Sequence[Value]:
        data, split = padded(buffers.inputs, 2)
        split = np.array(1) if split is None else split
        count = split.size if split.ndim else length // max(int(split), 1)
        buffers.require_room(data.nbytes + count * ARRAY_OVERHEAD_BYTES)
        parts = (
            np.split(data, np.cumsum(_sizes(split, length))[:-1], axis)
            if length or split.ndim
            else []
        )
        # As in onnxruntime, which PyTorch's export of `unbind` relies on.
        if not call.attrs.get("keepdims", 1) and split.tolist() == 1:
            parts = [part.squeeze(axis) for part in parts]
        return [TensorSequence(part.copy() for part in parts)]

    return ComputeDependentKernel(outputs=outputs, compute=compute)


def _sizes(split: Array, length: int) -> list[int]:
    if split.ndim == 0 and split > 0:
        return [min(int(split), length - start) for start in range(0, length, int(split))]
    if split.ndim != 1 or split.sum() != length or (split < 0).any():
        problem = f"the sizes {split.tolist()} do not divide an axis of {length}"
        raise OperandError(problem, "Give one positive size, or sizes that add up to it.")
    return list(split.tolist())
